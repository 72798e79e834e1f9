# After a crash during a build, an insert, VACUUM or compaction, every kind of index has every
# committed row, and no file of an image has to be discarded.  Recovery compares each page that it
# makes with the original.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashFaults;
use FlashNode;
use FlashWorkload;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

# WAL that is not flushed on purpose stays in memory.
my $node = start_workload_node('main', 2000, <<'END', allows_streaming => 1);
wal_consistency_checking = generic
wal_buffers = 16MB
wal_writer_delay = 10s
max_worker_processes = 20
max_parallel_workers = 16
END
my @kinds = values_of($node, 'SELECT name FROM kinds');
my $flush = "SELECT pg_logical_emit_message(true, 'flush', '')";
my $vacuum = 'VACUUM (INDEX_CLEANUP ON) items';
my $dead_records = 'SELECT rows - (SELECT count(*) FROM items) AS dead FROM indexes, flash_info(index)';

# The sessions that a crash is to end.
my @sessions;

sub in_background
{
	push @sessions, start_psql($node, @_);
}

# Each function starts an operation, and returns a process that is performing it and a check for afterwards.

# A concurrent build leaves its index behind: one half written, and one that inserts already keep up.
sub build
{
	my $keeper = close_gates($node, 1900);

	push @sessions, $keeper->{run};
	run($node, join('', map { "CREATE TABLE $_ (id int, v real[]);" . add_rows($_, 1, 2000) } qw(unready ready)));
	in_background('SET flash.threads = 1', "CREATE INDEX twin_$_->[0] ON items USING flash $_->[1] WHERE gate(id)")
	  for map { [ split(/\|/) ] } values_of($node, 'SELECT name, definition FROM kinds');
	in_background('CREATE INDEX CONCURRENTLY unready_v ON unready USING flash (v) WHERE gate(id)');
	wait_at_gate($node, 1900, @kinds + 1);
	in_background('CREATE INDEX CONCURRENTLY ready_v ON ready USING flash (v)');
	wait_until('it waits for the others', sub {
		run($node, "SELECT pid FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'");
	});

	my $pid = run($node, 'SELECT min(pid) FROM pg_stat_progress_create_index WHERE tuples_done BETWEEN 1 AND 1900');
	run($node, $flush);
	return $pid, sub {
		is(run($node, 'SELECT indexrelid::regclass, indisready FROM pg_index WHERE NOT indisvalid ORDER BY 2'),
			"unready_v|f\nready_v|t", 'the builds did not finish');
		run($node, add_rows($_, 2001, 2050) . "DELETE FROM $_ WHERE id < 50; VACUUM $_; REINDEX INDEX ${_}_v")
		  for qw(unready ready);
		searches_work($node, 'ready_v', 'REINDEX completes what a build left');
		run($node, 'DROP TABLE unready, ready');
	};
}

# The rows up to the first gate reach the disk.  Those after it have only added blocks to the files.
sub insert
{
	run($node, $vacuum);
	my $keeper = close_gates($node, 10100, 10200);

	push @sessions, $keeper->{run};
	in_background('INSERT INTO items (id, seed) SELECT id, id FROM generate_series(10051, 10200) AS id WHERE gate(id)');
	wait_at_gate($node, 10100, 1);
	$keeper->query_safe("$flush; SELECT pg_advisory_unlock(10100)");
	return wait_at_gate($node, 10200, 1), sub {
		is(run($node, "SELECT every(dead >= 49) FROM ($dead_records) AS i"), 't', 'records of the insert came back, dead');
	};
}

# Each index has a worker, which sleeps 0.4 s for each page that it changes.  The table is pruned beforehand.
sub vacuum
{
	my $dead = run($node, "$vacuum; DELETE FROM items WHERE id % 10 = (SELECT min(id) FROM items) % 10;
		\\echo :ROW_COUNT
		VACUUM (INDEX_CLEANUP OFF) items; CHECKPOINT");
	my $half_done = "SELECT every(dead BETWEEN 1 AND $dead - 1) FROM ($dead_records) AS i";

	in_background('SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 1; SET vacuum_cost_page_dirty = 10000;
		SET vacuum_cost_page_hit = 0; SET vacuum_cost_page_miss = 0;
		SET min_parallel_index_scan_size = 0; SET max_parallel_maintenance_workers = 16',
		'VACUUM (INDEX_CLEANUP ON, PARALLEL 16) items');
	wait_until('VACUUM is in every index', sub { run($node, $half_done) eq 't' }, 0.1);
	run($node, $flush);
	return run($node, 'SELECT pid FROM pg_stat_progress_vacuum'), sub {
		is(run($node, $half_done), 't', 'each index has lost some of its dead records, and not all');
	};
}

# A new connection has no segments mapped, so each of these finds work to do.
sub build_image
{
	my $script = $node->basedir . '/prewarm';

	append_to_file($script, 'SELECT flash_prewarm(index) FROM indexes;');
	push @sessions, IPC::Run::start(
		[ qw(pgbench --no-vacuum --connect --time=86400), "--file=$script", $node->connstr('postgres') ]);
	return catch_segment_build($node, sub { unlink(grep {/\.segment$/} image_files($node)) }), sub { };
}

my $round = 0;
for my $fault ('immediate shutdown', 'SIGKILL')
{
	for ([ build => \&build ], [ insert => \&insert ], [ VACUUM => \&vacuum ], [ 'image building' => \&build_image ])
	{
		my ($name, $begin) = ("$fault during $_->[0]", $_->[1]);
		my $first = 100 * ++$round;

		run($node, "DELETE FROM items WHERE id BETWEEN $first AND $first + 30; $vacuum;
			CALL put_items($first + 20, $first + 60, $round); SELECT flash_prewarm(index) FROM indexes");
		my ($pid, $check) = $begin->();
		my $rows = 'SELECT count(*), sum(seed) FROM items';
		my $committed = run($node, $rows);

		inflict($node, $fault, $pid);
		$_->kill_kill for splice(@sessions);

		is(run($node, $rows), $committed, "$name: the table has the committed rows");
		$check->();
		is_sound($node, $name);
	}
}
is(recoveries($node), $round, 'each fault was a crash, and there was no other');
unlike(slurp_file($node->logfile), qr/discarded file/, 'every file that a crash left was sound');

run($node, <<END);
CREATE TABLE built (id int, v real[]);
CREATE TABLE filled (LIKE built);
CREATE UNLOGGED TABLE unlogged (LIKE built);
CHECKPOINT;

@{[ add_rows('built', 1, 3000) ]}
CREATE INDEX built_v ON built USING flash (v);
DELETE FROM built WHERE id % 3 = 0;
VACUUM built;
@{[ add_rows('built', 3001, 3500) ]}

CREATE INDEX unlogged_v ON unlogged USING flash (v);
@{[ add_rows('unlogged', 1, 2000) ]}
SELECT flash_prewarm('unlogged_v');

CREATE INDEX filled_v ON filled USING flash (v);
@{[ add_rows('filled', 1, 1500) ]}
END

$node->stop('immediate');
$node->start;
is( run($node, "SELECT rows
		FROM unnest('{built_v,filled_v,unlogged_v}'::regclass[]) AS index, flash_info(index)"),
	"2500\n1500\n0",
	'indexes that no checkpoint has seen have their records, but an unlogged one is empty');

searches_work($node, 'built_v', 'an index that was built, vacuumed and added to');
searches_work($node, 'filled_v', 'an index that was filled by inserts');

# The free space map is not logged, so VACUUM has to find the room again.
my $size = run($node, "SELECT pg_relation_size('built_v')");
run($node, 'VACUUM built;' . add_rows('built', 4001, 4300) . add_rows('unlogged', 5001, 7000));
is(run($node, "SELECT pg_relation_size('built_v')"), $size, 'space that was freed before the crash is reused');
searches_work($node, 'built_v', 'rows that came after the crash');
searches_work($node, 'unlogged_v', 'an unlogged index that was filled again');

is(join("\n", complaints($node)), '', 'no error');
done_testing();
