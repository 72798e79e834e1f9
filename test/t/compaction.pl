# What workers compact and when: after a load, for searches, and while a long merge is under way.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use PostgreSQL::Test::Utils ();
use Test::More;

# pg_locks.objsubid of the lock that any merge holds, and of the permit for a long one.
my ($MERGE_LOCK, $PERMIT) = unpack('s2', pack('S2', 0xF1A7, 0xF1A9));

my $node = start_node('main', "enable_sort = off\nflash.threads = 1");

sub run { return $node->safe_psql('postgres', $_[0]) }

# A page takes 14 of these rows.
sub add_sets
{
	my ($table, $first, $last) = @_;

	return "INSERT INTO $table SELECT id, ARRAY[id, id + 1] FROM generate_series($first, $last) AS id;";
}

sub search
{
	my ($table, $times) = @_;

	return run("SELECT count(*) FILTER (WHERE i = (SELECT id FROM $table ORDER BY v <%> ARRAY[i, i + 1] LIMIT 1))
		FROM generate_series(101, 100 + $times) AS i");
}

# flash_info() changes no image, and asks for none.
sub comes_to
{
	my ($index, $condition, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	ok(eventually(sub { run("SELECT $condition FROM flash_info('$index')") eq 't' }), $name);
}

sub first_segment
{
	my ($index) = @_;

	return run("SELECT file FROM image_files(pg_relation_filenode('$index')) AS file WHERE file ~ '[/.]0-.*segment'");
}

sub wait_for_idle_workers
{
	wait_until('the workers are idle', sub {
		run("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'flash upkeep' AND state = 'active'") == 0;
	});
}

run(<<END);
CREATE TABLE loaded (id int, v int[]);
CREATE INDEX loaded_v ON loaded USING flash (v) WITH (tables = 8);
@{[ add_sets('loaded', 1, 4000) ]}
END
comes_to('loaded_v', 'segments > 0', 'a load is followed by an image, with no search');

my $first = first_segment('loaded_v');
for my $part (1, 2)
{
	run(add_sets('loaded', 4000 * $part + 1, 4000 * $part + 4000));
	comes_to('loaded_v', 'unfolded_rows < 4000', "part $part of the load is covered");
}
wait_for_idle_workers();
is(first_segment('loaded_v'), $first, 'segments that nobody searches are not merged');
ok( eventually(sub {
		search('loaded', 200);
		run("SELECT segments = 1 AND unfolded_rows < 120 FROM flash_info('loaded_v')") eq 't';
	}), 'those that are searched are');

wait_for_idle_workers();
is( run("UPDATE loaded SET v = v || 0 WHERE id % 10 = 0; VACUUM loaded;
		SELECT dead_slots FROM flash_info('loaded_v')"),
	0, 'a VACUUM that has removed a tenth of the rows returns with an image that lacks them');

# Two indexes in which a third of the rows are deleted, and whose merges are long.
run(<<END);
CREATE TABLE large (id int, v int[]);
@{[ add_sets('large', 1, 48000) ]}
CREATE INDEX large_v ON large USING flash (v) WITH (tables = 64, insert_probes = 8);
CREATE TABLE other AS TABLE large;
CREATE INDEX other_v ON other USING flash (v) WITH (tables = 1);
DELETE FROM large WHERE id > 32000;
DELETE FROM other WHERE id > 32000;
CREATE VIEW long_merges AS SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = $PERMIT;
END

# The worker is stopped once it has had time to read the pages, so that it has no buffer locked.
my $worker = run(<<END);
SET vacuum_cost_delay = '10us';
VACUUM large;
SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s';
DO 'BEGIN WHILE NOT EXISTS (TABLE long_merges) LOOP PERFORM pg_sleep(0.001); END LOOP; END';
SELECT pid FROM long_merges, pg_sleep(0.03);
END
kill('STOP', $worker) or die "could not stop the worker: $!";
END { kill('CONT', $worker) if $worker }

is(run("SELECT count(*) FROM pg_locks WHERE pid = $worker AND objsubid = $MERGE_LOCK"),
	1, 'a throttled VACUUM has a worker replace a segment that has lost many rows');
cmp_ok(getpriority(0, $worker), '>=', 10, 'at a low priority');
is(search('large', 100), 100, 'searches do not wait for that');

run(add_sets('large', 50001, 54000));
comes_to('large_v', 'segments > 1', 'new pages get a segment meanwhile');
run(add_sets('large', 54001, 55000));
is( run("SELECT count(*) FROM flash_knn_graph('large_v', 1, key => 'id', sources => 'id <= 10');
		SELECT unfolded_rows < 15, dead_slots > 15000 FROM flash_info('large_v')"),
	"10\nt|t", 'a whole-table function completes the image, and leaves the merge alone');

$first = first_segment('other_v');
run("SET vacuum_cost_delay = '10us'; VACUUM other;" . add_sets('other', 50001, 54000));
comes_to('other_v', 'segments > 1', 'the new pages of another index get a segment');
is(search('other', 300), 300, 'whose searches are right');
is(first_segment('other_v'), $first, 'but neither they nor the last worker do a second long merge');

kill('CONT', $worker);
comes_to('large_v', 'dead_slots = 0 AND unfolded_rows < 15', 'the merge ends, and keeps the later segments');
comes_to('other_v', 'dead_slots = 0', 'the other follows, unasked');
is( run("SET flash.recall = 1; SELECT count(*), count(DISTINCT id)
		FROM (SELECT id FROM large ORDER BY v <%> '{1, 2}' LIMIT 50000) AS found"),
	'37000|37000', 'a search has each row once');

# One page of results is read before a VACUUM and a merge.  Then searches have the image extended.
$node->append_conf('postgresql.conf', 'flash.max_workers = 0');
$node->restart;
run(<<END);
DROP TABLE large, other;
TRUNCATE loaded;
@{[ add_sets('loaded', 1, 8000) ]}
REINDEX INDEX loaded_v;
@{[ add_sets('loaded', 20001, 20200) ]}
DELETE FROM loaded WHERE id BETWEEN 1001 AND 4000;
END
search('loaded', 1);
run('VACUUM loaded');
my ($kept) = first_segment('loaded_v') =~ m{([^/]*)\.segment$} or die 'the index has no segment';
$node->append_conf('postgresql.conf', 'flash.max_workers = 2');
$node->reload;
comes_to('loaded_v', 'dead_slots = 0 AND unfolded_rows > 100', 'a merge leaves a few new pages alone');
wait_until('they are covered', sub {
	search('loaded', 50);
	run("SELECT unfolded_rows < 100 FROM flash_info('loaded_v')") eq 't';
});
wait_for_idle_workers();
ok((grep {/\Q$kept\E\.replaced$/} image_files($node)),
	'the replaced segment is still kept for the next page, since the table has not changed');

done_testing();
