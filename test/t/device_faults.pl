# A driver that fails in every way, a service that is stuck, and requests that would never end.
use strict;
use warnings FATAL => 'all';

use File::Path qw(remove_tree);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode qw(eventually image_files wait_until);
use FlashService;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_device_node();
my ($faulty, $fault) = faulty_program();

sub holds
{
	my ($condition) = @_;
	return eventually(sub { $node->safe_psql('postgres', "SELECT $condition") eq 't' });
}

# Returns the session, which is still at work on the statement.
sub begin
{
	my ($statement) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_until(qr/sent/, "SET flash.device = gpu;\n\\echo sent\n$statement;\n");
	return $session;
}

sub finish
{
	my ($session) = @_;
	my ($rows) = $session->query('');
	my $outcome = $rows . $session->{stderr};

	$session->quit;
	return $outcome;
}

sub cancel
{
	my ($function) = @_;
	$node->safe_psql('postgres',
		"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '^SELECT \\* FROM $function'");
}

sub launches
{
	my ($kernel) = @_;
	return "(SELECT sum(calls) FROM flash_stat_kernels WHERE kernel = '$kernel')";
}

$node->safe_psql('postgres', q{
	SET flash.device = cpu;
	CREATE TABLE few AS SELECT * FROM items WHERE id <= 3000;
	CREATE TABLE sets AS SELECT id, ARRAY[id, id / 2, id / 3] AS v FROM generate_series(1, 50000) AS id;
	CREATE INDEX sets_v ON sets USING flash (v) WITH (tables = 1);
	CREATE INDEX few_v ON few USING flash (v)});

# Statements, by the kernel that they launch.  The first are large enough that auto sends them to a GPU.
my %optional = (
	scan_signatures => $search,
	walk => q{SET flash.threads = 1; SELECT sum(node * visits)
		FROM flash_pagerank('SELECT i, i * i % 97 FROM generate_series(1, 97) AS i', walks => 3000)});
my %all = (
	%optional,
	join_dense => q{SELECT sum(source * target) FROM flash_knn_graph('few_v', 20, key => 'id', sources => 'id <= 300')},
	sketch_add => q{SELECT md5(flash_sketch_matrix(flash_sketch_agg(id))::text) FROM few},
	assign => q{BEGIN; CREATE INDEX ON few USING flash (v) WITH (buckets = learned)},
	fill_take => q{BEGIN; CREATE INDEX ON few USING flash (v) WITH (buckets = lsh, tables = 1)});
my %right = map { $_ => outcome('cpu', $all{$_}) } keys %all;
unlike(join('', values %right), qr/ERROR/, 'on the CPU');

sub restart
{
	set_fault();
	restart_with('flash.device_program' => $faulty, @_);
}

# A service that was started under the last fault may yet fail.
sub warm
{
	wait_until('a service has the image',
		sub { $node->psql('postgres', q{SET flash.device = gpu; SELECT flash_prewarm('items_v')}) == 0 });
}

restart();
set_fault('build');
like(outcome('gpu', $search), qr/ERROR: .* could not build the kernels/, 'a failing build');
is(outcome('auto', $search), $right{scan_signatures}, 'auto with a failing build');
is(logged(qr/flash has no device: .* could not build the kernels/), 1, 'is logged once');
ok(logged(qr/unfit for this compiler/), 'with what the compiler said');

for ([ flushing => 'flushes denormal numbers' ], [ rounding => 'cannot round divisions' ],
	[ registers => 'work-groups of \d+, but only of 64' ])
{
	my ($name, $cause) = @$_;

	restart();
	set_fault($name);
	like(outcome('gpu', $search), qr/ERROR: .*$cause/s, "an unfit device is refused: $name");
}

restart();
warm();
my $pid = service_pid();
is(slurp_file("/proc/$pid/oom_score_adj"), "1000\n", 'a host without memory ends the service first');

set_fault('memory');
like(outcome('gpu', $all{$_}), qr/ERROR: .* out of memory/, "$_ without memory") for sort keys %all;
for my $kernel (sort keys %optional)
{
	is(outcome('auto', $all{$kernel}), $right{$kernel}, "$kernel without memory, under auto");
	like(fallbacks($kernel), qr/^t\|.* out of memory/, 'fell back');
}
is(logged(qr/on the CPU instead of the GPU: .* out of memory/), 1, 'which is logged once');

set_fault('resources');
like(outcome('gpu', $all{$_}), qr/ERROR: .* OpenCL error -5/, "$_ without resources") for sort keys %all;

set_fault('garbage');
like(outcome('gpu', $all{$_}), qr/ERROR: .* impossible result/, "$_ with garbage") for sort keys %all;

set_fault();
is(outcome('gpu', $all{$_}), $right{$_}, "$_ afterwards") for sort keys %all;
is(service_pid(), $pid, 'from the same service');

# Each huge request is cancelled after the others have ended, so it had not ended before them.
my $huge = begin(q{SET maintenance_work_mem = '1GB'; SELECT * FROM flash_knn_graph('sets_v', 1, key => 'id')});
ok(holds(launches('join_set') . ' > 0'), 'a huge join is on the device');
is(outcome('gpu', $all{$_}), $right{$_}, "$_ beside it") for qw(scan_signatures join_dense);
is( $node->safe_psql('postgres', q{SELECT phase, rows_done FROM flash_stat_progress}),
	'searching|0', 'before its first block') unless $has_gpu;
cancel('flash_knn_graph');
like(finish($huge), qr/canceling statement/, 'which is cancelled') unless $has_gpu;

$node->safe_psql('postgres', 'SELECT flash_stat_reset_kernels()');
$huge = begin(q{SELECT * FROM flash_pagerank('VALUES (1, 2)', reset => 1e-15, walks => 1)});
ok(holds(launches('walk') . ' > 0'), 'endless walks are on the device');
is(outcome($_, $all{walk}), $right{walk}, "other walks beside them, under $_") for qw(gpu auto);

# The spare working space is too small for these.
my $larger = q{SELECT sum(node * visits) FROM flash_pagerank('SELECT i, i / 2 FROM generate_series(1, 99999) AS i', walks => 1)};
set_fault('buffer');
my $second = begin($larger);
ok(eventually(sub { !-e $fault }), 'further walks find no memory');
cancel('flash_pagerank');
like(finish($huge), qr/canceling statement/, 'the endless ones are cancelled');
is(finish($second), outcome('cpu', $larger), 'and the others have waited for that');

# From here on, auto avoids this service.
set_fault('garbage');
is(outcome('auto', $search), $right{scan_signatures}, 'garbage under auto');
is(fallbacks('scan_signatures'), 't|the device gave an impossible result', 'fell back');

$pid = service_pid();
set_fault('lost');
like(outcome('gpu', $search), qr/ERROR: .* could not launch a kernel: OpenCL error -5/, 'a lost device');
set_fault();
warm();
isnt(service_pid(), $pid, 'needs a new service');
set_fault('crash');
is(outcome('auto', $search), $right{scan_signatures}, 'a crash in the driver, under auto');
ok(eventually(sub { logged(qr/flash has no device: .* signal 11/) }), 'is logged');
is(logged(qr/terminating any other active server processes/), 0, 'the server has not restarted');

# A stopped service holds up each segment build at a known place: its file is written, but not yet renamed.
sub drafts { return grep { /draft/ } image_files($node) }

$node->safe_psql('template1', 'CREATE DATABASE other TEMPLATE postgres');
restart();
holds(q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'flash upkeep')});
reload_with('flash.device', 'gpu');
warm();
$pid = service_pid();
kill 'STOP', $pid;
unlink image_files($node);

my $building = begin(q{SELECT flash_prewarm('sets_v')});
ok(eventually(\&drafts), 'a segment is being built');
unlink drafts();
kill 'CONT', $pid;
like(finish($building), qr/ERROR:  could not write the image .* No such file/, 'and loses its file');

kill 'STOP', $pid;
for my $drop ([ 'other', 'DROP INDEX items_v' ], [ 'postgres', 'DROP DATABASE other' ])
{
	my $table = $drop->[0] eq 'other' ? 'items' : 'sets';
	my $operator = $table eq 'sets' ? '<%>' : '<->';

	# A search starts no worker just after one has given way.
	ok(eventually(sub { $node->safe_psql('other', <<~END) }), 'a worker waits for the service');
		SET flash.device = cpu; SET enable_sort = off;
		SELECT id FROM $table ORDER BY v $operator (SELECT v FROM $table LIMIT 1) LIMIT 1 \\gset
		SELECT pid FROM pg_stat_activity WHERE backend_type = 'flash upkeep' AND wait_event_type = 'Extension'
		END
	is($node->psql($drop->[0], "SET lock_timeout = '30s'; $drop->[1]"), 0, "and gives way to $drop->[1]");
	ok(eventually(sub { !drafts() }), 'without leaving its file');
}
kill 'CONT', $pid;

remove_tree($node->data_dir . '/base/pgsql_tmp');
ok(eventually(sub { logged(qr/flash has no device: could not find socket/) }), 'the service ends with its directory');
warm();
is(outcome('gpu', $search), $right{scan_signatures}, 'and another starts');

$pid = service_pid();
kill 'TERM', slurp_file("/proc/$pid/status") =~ /^PPid:\s*(\d+)/m;
ok(eventually(sub { !kill(0, $pid) }), 'the service ends with its supervisor');
ok(eventually(sub { !(() = glob($node->data_dir . '/base/pgsql_tmp/*/service')) }), 'and so does its socket');
is(logged(qr/terminating any other active server processes/), 0, 'the server has not restarted');

done_testing();
