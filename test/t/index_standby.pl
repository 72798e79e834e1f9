# A standby answers as its primary does while it replays, keeps images of its own, and can take over.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashWorkload;
use Test::More;

# Replay waits for the standby's queries, instead of cancelling them.
my $plan = { seed => $ENV{FLASH_SEED} // 1, rows => 1500, max_pause => 20 };
my $primary = start_workload_node('primary', $plan->{rows}, <<'END', allows_streaming => 1);
wal_consistency_checking = generic
max_standby_streaming_delay = -1
wal_keep_size = 1GB
END

# The large one has too many pages for a query to wait for its image.
run($primary, <<'END');
CREATE UNLOGGED TABLE unlogged (id int, v real[]);
CREATE INDEX unlogged_v ON unlogged USING flash (v);
CREATE TABLE large AS SELECT id, ARRAY[id, id + 1] AS members FROM generate_series(1, 5000) AS id;
CREATE INDEX large_members ON large USING flash (members);
END

my $writers = start_clients($primary, $plan, qw(writers vacuum));
wait_for_events($primary, 'write', 'vacuum');
$primary->backup('backup');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
is(scalar image_files($standby), 0, 'a backup has no image');
$standby->start;
is_sound($standby, 'a backup that was taken among writers');

sub agrees
{
	my ($name) = @_;
	my $answers = 'SELECT answers(); SELECT rows, null_rows, page_bytes FROM indexes, flash_info(index)';

	catch_up($primary, $standby);
	is(run($standby, $answers), run($primary, $answers), "$name: the same answers");
	is_sound($standby, $name);
}

my $readers = start_clients($standby, $plan, 'readers');
wait_for_events($standby, searches($standby));
stop_clients($writers);
agrees('inserts, updates and VACUUM');

run($primary, "SET wal_consistency_checking = ''; BEGIN; TRUNCATE items; CALL put_items(1, 1500, 1); COMMIT");
agrees('TRUNCATE');
run($primary, 'REINDEX TABLE items; CALL put_items(1401, 1520, 2)');
agrees('REINDEX');
stop_clients($readers);

my $tallies = tallies($standby);
is_deeply([ grep { $tallies->{$_}{wrong} || $tallies->{$_}{lost} } sort keys %$tallies ],
	[], 'no search had a wrong row or lost one meanwhile');

run($primary, 'VACUUM (INDEX_CLEANUP ON) items');
cursors_outlast_reuse($primary, $standby);
agrees('slots that were reused under its images');
is(join("\n", map { complaints($_) } $primary, $standby), '', 'no error');

my (undef, undef, $error) = $standby->psql('postgres', "SELECT flash_info('unlogged_v')");
like($error, qr/cannot access temporary or unlogged relations during recovery/, 'an unlogged index is refused');
is(run($standby, "SELECT indexrelname, state FROM flash_stat_indexes WHERE relname IN ('large', 'unlogged') ORDER BY 1"),
	"large_members|valid\nunlogged_v|inaccessible", 'and flash_stat_indexes says so');

sub large_index_gets_image
{
	my ($name) = @_;

	is( run($standby, "SELECT segments FROM flash_info('large_members');
			SET enable_sort = off; SELECT id FROM large ORDER BY members <%> '{42, 43}' LIMIT 1"),
		"0\n42", "$name: the first query is right without an image");
	ok($standby->poll_query_until('postgres', "SELECT segments > 0 FROM flash_info('large_members')"),
		"$name: and has one made, with no further query");
}
large_index_gets_image('in recovery');

# The worst case of a failover: the standby has never been asked anything.
my $answers = run($primary, 'SELECT answers()');
$primary->stop('immediate');
$standby->restart;
$standby->promote;
is(run($standby, 'SELECT answers()'), $answers, 'after a failover: the same answers');
large_index_gets_image('after a failover');

is( run($standby, <<'END'), "0\nt", 'after a failover: smaller indexes are right at once, and have images within 30 queries');
SELECT sum((verdict).wrong + (verdict).lost) FROM (SELECT audit(kind, form, query_id) AS verdict
	FROM kinds AS kind, forms AS form, generate_series(1, 30) AS query_id WHERE form.name = 'limit' OFFSET 0) AS audits;
SELECT every(unfolded_rows < rows / 10) FROM indexes, flash_info(index);
END

run($standby, 'DELETE FROM items WHERE id % 9 = 1; VACUUM items; CALL put_items(1, 100, 3);' . add_rows('unlogged', 1, 1500));
is_sound($standby, 'rows that came after the failover');
searches_work($standby, 'unlogged_v', 'an unlogged index after it');

done_testing();
