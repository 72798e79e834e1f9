# A server with the indexes of workload.sql, seeded clients that use them, and what those found.
package FlashWorkload;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use FlashNode;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

our @EXPORT = qw(start_workload_node run values_of close_gates wait_at_gate start_clients stop_clients
  tallies wait_for_events catch_up searches complaints is_sound wear works_as_before cursors_outlast_reuse);

my $workload = slurp_file(dirname(__FILE__) . '/workload.sql');

sub run
{
	my ($node, $statements) = @_;

	return $node->safe_psql('postgres', $statements);
}

# Neither VACUUM nor a rollback flushes its WAL, and a standby is sent only what has been flushed.
sub catch_up
{
	my ($primary, $standby) = @_;

	return if $standby == $primary;
	run($primary, "SELECT pg_logical_emit_message(true, 'flush', '')");
	$primary->wait_for_catchup($standby);
}

sub values_of
{
	return split(/\n/, run(@_));
}

# start_workload_node(NAME, ROWS, SETTINGS, arguments of init...)
sub start_workload_node
{
	my ($name, $rows, $settings, @arguments) = @_;
	my $node = start_node($name, <<~END, @arguments);
		max_connections = 30
		shared_buffers = 32MB
		restart_after_crash = on
		deadlock_timeout = 100ms
		$settings
		END

	run($node, "\\set rows $rows\n$workload");
	note('indexes: ', run($node, "SELECT string_agg(name, ', ') FROM kinds"));
	return $node;
}

# A gate is an advisory lock at which statements wait.  Returns the session that holds the given gates.
sub close_gates
{
	my ($node, @numbers) = @_;
	my $keeper = $node->background_psql('postgres');

	$keeper->query_safe("SELECT pg_advisory_lock($_)") for @numbers;
	return $keeper;
}

# Waits until so many processes are at a gate, and returns one of them.
sub wait_at_gate
{
	my ($node, $number, $count) = @_;

	return wait_until("$count are at gate $number", sub {
		run($node, "SELECT min(pid) FROM pg_locks
			WHERE locktype = 'advisory' AND objid = $number AND NOT granted HAVING count(*) = $count");
	});
}

my $choices = <<'END';
\set first random(1, :rows - 9)
\set last :first + 9
\set version random(1, 1000000)
\set kind random(1, :kinds)
\set form random(1, :forms)
\set query_id random(1, 100)
\set pause random(0, :max_pause)
END
my $put = 'CALL put_items(:first, :last, :version);';
my $delete = 'DELETE FROM items WHERE id BETWEEN :first AND :last;';
my $audit = 'SELECT audit(kind, form, :query_id, :pause / 1000.0) FROM kinds AS kind, forms AS form
	WHERE kind.number = :kind AND form.number = :form;';
my $vacuum = "VACUUM (INDEX_CLEANUP ON) items; SELECT tally('vacuum');\n\\sleep :max_pause ms";

# Each role has a number of connections, which choose among its scripts.
my %roles = (
	writers => [
		2,
		("$put SELECT tally('write');\n\\sleep :pause ms") x 4,
		$delete,
		'UPDATE items SET note = :version WHERE id BETWEEN :first AND :last;',
		"BEGIN; $put $audit ROLLBACK;",
		"BEGIN; SAVEPOINT before; $delete $audit ROLLBACK TO before; $put COMMIT; $audit" ],
	readers => [
		3, $audit,
		"BEGIN ISOLATION LEVEL REPEATABLE READ; $audit\n\\sleep :max_pause ms\n$audit COMMIT;" ],
	claimants => [
		2, "BEGIN ISOLATION LEVEL SERIALIZABLE;
			SELECT claim(kind, :pause / 1000.0) FROM kinds AS kind WHERE number = :kind; COMMIT;
			\\sleep :max_pause ms",
		"BEGIN ISOLATION LEVEL SERIALIZABLE; $audit COMMIT;" ],
	vacuum => [ 1, $vacuum ],

	# A second VACUUM would deadlock with REINDEX, so one connection does both.
	reindex => [
		1, "\\set turn :turn % :kinds + 1
			SELECT name FROM kinds WHERE number = :turn \\gset
			REINDEX INDEX CONCURRENTLY items_:name;
			SELECT tally(':name reindex');
			$vacuum" ]);

# start_clients(NODE, {seed, rows, max_pause}, ROLE...).  The longest pause is in milliseconds.
sub start_clients
{
	my ($node, $plan, @names) = @_;
	my %variables = (%$plan, turn => $plan->{seed});
	my @clients;

	@variables{qw(kinds forms)} = values_of($node, 'SELECT count(*) FROM kinds; SELECT count(*) FROM forms');
	for my $name (@names)
	{
		my ($connections, @scripts) = @{ $roles{$name} };
		my @files = map { $node->basedir . "/$name.$_" } 0 .. $#scripts;

		-e $files[$_] or append_to_file($files[$_], $choices . $scripts[$_]) for 0 .. $#scripts;
		push @clients, IPC::Run::start(
			[   'pgbench', '--no-vacuum', '--time=86400', "--client=$connections",
				'--random-seed=' . ($plan->{seed} * 10 + @clients),
				(map {"--define=$_=$variables{$_}"} keys %variables),
				(map {"--file=$_"} @files), $node->connstr('postgres') . " application_name=client_$name" ],
			'<', '/dev/null');
	}
	return { node => $node, clients => \@clients };
}

# Returns when their last statements have ended.
sub stop_clients
{
	my ($group) = @_;

	$_->signal('TERM') for @{ $group->{clients} };
	$_->finish for @{ $group->{clients} };
	wait_until('the clients have left', sub {
		!run($group->{node}, "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'client%'");
	});
}

# The sums of the verdicts in the log, by event.  A search counts only if it read an index.
sub tallies
{
	my ($node, $offset) = @_;
	my $log = slurp_file($node->logfile, $offset);
	my %tallies;

	while ($log =~ /LOG:  tally: (.*) \((\d+),(\d+),(\d+),(\d+),([tf])\)$/mg)
	{
		my ($event, %verdict) = ($1, wrong => $2, lost => $3, found => $4, wanted => $5, count => $6 eq 't');

		$tallies{$event}{$_} += $verdict{$_} for keys %verdict;
	}
	return \%tallies;
}

# The events of every form of search in every index.
sub searches
{
	my ($node) = @_;

	return values_of($node, "SELECT kinds.name || ' ' || forms.name FROM kinds, forms");
}

# The errors and warnings in the log, but for those that conflicts and faults cause in any table.
sub complaints
{
	my ($node) = @_;
	my $usual = join('|',
		'could not serialize access', 'deadlock detected', 'due to conflict with recovery',
		'connection to client lost', 'due to administrator command', 'the database system is');

	return grep { !/$usual/ } slurp_file($node->logfile) =~ /\b((?:WARNING|ERROR|FATAL|PANIC): .*)/g;
}

# Waits until each event has happened again.  An error may be why one does not.
sub wait_for_events
{
	my ($node, @events) = @_;
	my $offset = -s $node->logfile;

	wait_until('the clients have done everything', sub {
		my $tallies = tallies($node, $offset);

		return complaints($node) || !grep { !$tallies->{$_}{count} } @events;
	}, 0.1);
}

sub is_sound
{
	my ($node, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(run($node, 'TABLE faults'), '', "$name: every index gives every row, and passes its check");
}

my $state = "SELECT answers(); SELECT pg_get_indexdef(index) FROM indexes";

# Leaves the indexes with reused slots, dead records and inserted ones.  Returns what must survive a move.
sub wear
{
	my ($node) = @_;

	run($node, 'DELETE FROM items WHERE id % 20 = 0; VACUUM (INDEX_CLEANUP ON) items; CALL put_items(1, 200, 1)');
	return run($node, $state);
}

sub works_as_before
{
	my ($node, $before, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(run($node, $state), $before, "$name: the same indexes, sketches and answers");
	is_sound($node, $name);
	run($node, 'VACUUM (INDEX_CLEANUP ON) items; CALL put_items(101, 300, 2)');
	is_sound($node, "$name, vacuumed and written to");
}

# A cursor on each index stays open while VACUUM frees slots, new rows take them, and images change.
sub cursors_outlast_reuse
{
	my ($primary, $reader) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $prewarm = 'SELECT flash_prewarm(index) FROM indexes';
	my $sizes = 'SELECT pg_relation_size(index) FROM indexes';
	my @kinds = values_of($primary, 'SELECT name FROM kinds');

	# Some rows are in the images and some are newer.  The table is pruned and frozen first, because a
	# cursor's pin would keep either from being done later, or from being replayed.
	run($reader, $prewarm);
	run($primary, 'CALL put_items(50001, 50200); DELETE FROM items WHERE id % 3 = 0; VACUUM (FREEZE, INDEX_CLEANUP OFF) items');
	catch_up($primary, $reader);

	my $offset = -s $reader->logfile;
	my $keeper = close_gates($reader, 0);
	my @cursors = map {
		start_psql($reader, "SELECT audit(kind, form, 5) FROM kinds AS kind, forms AS form
			WHERE kind.name = '$_' AND form.name = 'cursor'")
	} @kinds;
	wait_at_gate($reader, 0, scalar @kinds);

	my $before = run($primary, $sizes);
	is(run($primary, "VACUUM (INDEX_CLEANUP ON) items; CALL put_items(60001, 60300); $sizes"),
		$before, 'new rows take the slots that VACUUM frees');
	catch_up($primary, $reader);
	run($reader, $prewarm);

	$keeper->quit;
	$_->finish for @cursors;
	is_deeply(
		tallies($reader, $offset),
		{ map { ("$_ cursor" => { wrong => 0, lost => 0, found => 0, wanted => 0, count => 1 }) } @kinds },
		'cursors that were open meanwhile give each of their rows once');
}

1;
