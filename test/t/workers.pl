# The background workers keep to their limit, lose no request, and give way to everyone.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use IPC::Run;
use List::Util qw(max);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(time);

# The slots are for the launcher, two workers and a parallel query.  At debug1, the postmaster logs
# each slot that is taken or freed.
my $node = start_node('main', <<'END');
max_worker_processes = 5
max_logical_replication_workers = 0
max_prepared_transactions = 1
max_parallel_maintenance_workers = 0
log_min_messages = debug1
deadlock_timeout = 1h
restart_after_crash = on
END

sub run { return $node->safe_psql('postgres', $_[0]) }

sub slot_changes
{
	my ($name, $offset) = @_;
	my @words = slurp_file($node->logfile, $offset) =~ /DEBUG:  (\w*registering) background worker "$name"/g;

	return map { $_ eq 'registering' ? 1 : -1 } @words;
}

sub most_workers
{
	my $taken = 0;

	return max(map { $taken += $_ } slot_changes('flash upkeep'));
}

sub processes
{
	my ($type) = @_;

	return run("SELECT count(*) FROM pg_stat_activity WHERE backend_type = '$type'");
}

# flash_info() changes no image, and asks for none.
sub gets_image
{
	my ($index, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	ok( eventually(sub {
			$node->safe_psql($database // 'postgres', "SELECT every(segments > 0) FROM flash_info('$index')") eq 't';
		}), $name);
}

# A new worker reads pg_proc when it opens its first index.  So this session's lock keeps it busy, with
# the index locked.
sub hold_workers
{
	my ($database) = @_;
	my $session = $node->background_psql($database);

	$session->query_safe('BEGIN; LOCK pg_proc');
	return $session;
}

sub wait_for_held_workers
{
	my ($session, $count) = @_;

	wait_until("$count workers are held", sub {
		$session->query_safe("DO 'BEGIN PERFORM pg_stat_clear_snapshot(); END';
			SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'flash upkeep' AND wait_event = 'relation'") == $count;
	});
}

sub set_max_workers
{
	my ($count) = @_;

	$node->append_conf('postgresql.conf', "flash.max_workers = $count");
	$node->reload;
}

# An insert asks for a worker after 256 pages, which the hashes of this many sets fill.
sub add_sets
{
	my ($table, $count) = (@_, 5000);

	return "INSERT INTO $table SELECT id, ARRAY[id, id + 1] FROM generate_series(1, $count) AS id;";
}

sub create_sets
{
	my ($table, $clause) = (@_, '');

	return "CREATE TABLE $table (id int, members int[]) $clause;
		CREATE INDEX ${table}_members ON $table USING flash (members) WITH (buckets = lsh);";
}

ok(eventually(sub { slot_changes('flash sweeper') == 2 }), 'loading the library starts a launcher, which finds no work');
run("LOAD 'flash'");
is(run("SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'flash%'") . ' ' . slot_changes('flash sweeper'),
	'0 2', 'it leaves no process, and the next load starts none');

run(create_sets('parts', 'PARTITION BY LIST ((id % 20))') . <<'END');
SELECT format('CREATE TABLE parts_%s PARTITION OF parts FOR VALUES IN (%1$s)', n) FROM generate_series(0, 19) AS n \gexec
CREATE TABLE plain AS SELECT generate_series(1, 1000) AS id;
END
my $session = hold_workers('postgres');
$session->query_safe(add_sets('parts', 20 * 1100) . "SET enable_sort = off;
	SELECT id FROM parts ORDER BY members <%> '{42, 43}' LIMIT 1");
wait_for_held_workers($session, 2);
like( $session->query_safe('SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		SET min_parallel_table_scan_size = 0; EXPLAIN ANALYZE SELECT count(*) FROM plain'),
	qr/Workers Launched: 2/, 'after a load into 20 partitions, a parallel query gets its workers');
is(most_workers(), 2, 'because flash takes two');

set_max_workers(1);
wait_for_held_workers($session, 1);
$session->query_safe('COMMIT');
$session->quit;
gets_image('parts_members', 'with a lower limit, the worker that is left serves all partitions');

run('DROP TABLE parts; BEGIN;' . create_sets('created') . add_sets('created') . "PREPARE TRANSACTION 'load'");
run(create_sets('items') . add_sets('items'));
gets_image('items_members', 'an index that is not committed keeps no other waiting');
run("COMMIT PREPARED 'load'");
gets_image('created_members', 'and is served after the commit');
run('BEGIN; TRUNCATE items;' . add_sets('items') . 'COMMIT');
gets_image('items_members', 'and so is one that was truncated');

set_max_workers(2);
run('CREATE DATABASE other');
$node->safe_psql('other', 'CREATE EXTENSION flash;' . create_sets('items'));
$session = hold_workers('other');
$session->query_safe(add_sets('items'));
wait_for_held_workers($session, 1);
run('TRUNCATE items;' . add_sets('items'));
gets_image('items_members', 'a long job keeps no other database waiting');
$session->query_safe(add_sets('items'));
wait_for_held_workers($session, 2);
is(processes('flash upkeep'), 2, 'nor the later rows of its index, for which the idle worker makes room');

$session->query_safe('TRUNCATE items;' . add_sets('items') . 'COMMIT');
gets_image('items_members', 'a busy worker gives way to TRUNCATE, and another takes over', 'other');
$session->quit;

# On a slow machine the worker may have left by itself before the command comes.
ok(eventually(sub {
		my $offset = -s $node->logfile;

		run('DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE other');
		return 1 if slurp_file($node->logfile, $offset) =~ /flash worker gives way to a command on database/;
		$node->safe_psql('other', 'TRUNCATE items;' . add_sets('items'));
		return 0;
	}), 'an idle worker gives way to CREATE DATABASE');

run('CREATE ROLE tenant; ALTER DATABASE copy OWNER TO tenant');
wait_until('a worker is alone in a database', sub {
	$node->safe_psql('copy', 'TRUNCATE items;' . add_sets('items'));
	run("SELECT backend_type FROM pg_stat_activity WHERE datname = 'copy'") eq 'flash upkeep';
});
is(($node->psql('postgres', 'SET ROLE tenant; DROP DATABASE copy WITH (FORCE)'))[2],
	'', 'an owner who is no superuser can drop it by force');
is(most_workers(), 2, 'there were never more workers than allowed');

sub segments_of
{
	my $number = shift;

	return grep { m{\.$number\.[^/]*/[^/]*\.segment$} && !/pgsql_tmp/ } image_files($node);
}

# No session loads the library after this crash.
my $launcher = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'flash sweeper'";
my $crashed = run($launcher);
my $before_crash = -s $node->logfile;
kill('KILL', run("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"));
$node->wait_for_log(qr/ready to accept connections/, $before_crash);
ok(eventually(sub { my $pid = ($node->psql('postgres', $launcher))[1]; $pid && $pid != $crashed }),
	'the launcher returns after a crash');

# One index has lost its pages, one its image, and one has a wrong byte that only a full read finds.
run('DROP DATABASE other; CREATE INDEX lost ON items USING flash (members);
	CREATE INDEX damaged ON items USING flash (members)');
my ($file, $lost, $damaged) = split(/\|/,
	run("SELECT pg_relation_filepath('created_members'), pg_relation_filenode('lost'), pg_relation_filenode('damaged')"));
ok($node->stop('smart'), 'a smart shutdown does not wait for the launcher or a worker');
truncate($node->data_dir . "/$file", 1) or die "could not truncate $file: $!";
unlink(segments_of($lost)) or die "could not remove an image: $!";

my ($segment) = segments_of($damaged);
my $middle = int((-s $segment) / 2);
my $byte = substr(slurp_file($segment), $middle, 1);
open(my $handle, '+<:raw', $segment) or die "could not open $segment: $!";
seek($handle, $middle, 0);
print $handle ~$byte;
close($handle);

$node->append_conf('postgresql.conf', 'shared_preload_libraries = flash');

my ($offset, $started) = (-s $node->logfile, time);
my $failures = sub { scalar(() = slurp_file($node->logfile, $offset) =~ /ERROR: .*\n.*CONTEXT: .* index "created_members"/g) };

$node->start;
ok(eventually(sub { segments_of($lost) }), 'if flash is preloaded, a lost image is made before anyone connects');
ok(eventually(sub { !-e $segment && segments_of($damaged) }), 'and a damaged one is replaced');
ok(eventually(sub { $failures->() >= 2 }), 'an index that raises an error is tried again');
cmp_ok($failures->(), '<=', 1 + time - $started, 'after a pause');
is(processes('flash sweeper'), 1, 'the launcher stays while there is an image');

run('DROP TABLE created; DROP INDEX lost, damaged');
set_max_workers(0);
wait_until('no worker is left', sub { !processes('flash upkeep') });
$offset = -s $node->logfile;
run('TRUNCATE items;' . add_sets('items'));
ok(eventually(sub {
		run("SET enable_sort = off; SELECT FROM generate_series(1, 20) AS i,
				LATERAL (SELECT FROM items ORDER BY members <%> ARRAY[i] LIMIT 1) AS nearest \\g /dev/null
			SELECT segments FROM flash_info('items_members')");
	}), 'if no worker is allowed, searches make the image');
is(scalar slot_changes('flash upkeep', $offset), 0, 'and none is started');

$node->append_conf('postgresql.conf', 'flash.max_workers = 2');
$node->stop;
my $output;
IPC::Run::run([ $node->installed_command('postgres'), '--single', '-D', $node->data_dir, 'postgres' ],
	'<', \(add_sets('items') . "\nSELECT flash_prewarm('items_members') > 0 AS is_built\n"), '>&', \$output);
like($output, qr/is_built = "t"/, 'single-user mode does without workers');

done_testing();
