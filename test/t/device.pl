# The device service's life: how it starts, what its failures do to queries, and what it leaves.
use strict;
use warnings;

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode qw(eventually);
use FlashService;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = start_device_node(allows_streaming => 1);
my $exact = $node->safe_psql('postgres', "SET enable_indexscan = off; $search");
like($node->safe_psql('postgres', "EXPLAIN $search"), qr/Index Name: items_v/, 'plan');

sub search
{
	my ($device, $server) = @_;
	return outcome($device, $search, $server);
}

SKIP:
{
	skip 'this machine has a GPU', 4 if $has_gpu;
	restart_with();
	is(search('auto'), $exact, 'auto without a GPU');
	like(search('gpu'), qr/ERROR:  could not use a GPU: no OpenCL device is a GPU/, 'gpu without a GPU');
	is(search('auto'), $exact, 'auto after the finding');
	is(logged(qr/flash has no device: no OpenCL device is a GPU/), 1, 'the finding is logged once');
}

is($node->safe_psql('postgres', q{SELECT sum(calls) FROM flash_stat_kernels}), 0, 'no calls yet');
is(logged(qr/flash device service \(PID/), 0, 'the view starts no service') unless $has_gpu;
is($node->safe_psql('postgres', q{SELECT DISTINCT fallback_cause FROM flash_stat_kernels}),
	'no OpenCL device is a GPU', 'and says why there is none') unless $has_gpu;

is(search('opencl'), $exact, 'opencl');

# A connection outlives the service that it was made to.
my $session = $node->background_psql('postgres', on_error_stop => 0);
$session->query_safe('SET flash.device = opencl; SET flash.recall = 0.9999');
is($session->query_safe($search), $exact, 'before a kill');
my $pid = service_pid();
kill 'KILL', $pid;
ok(eventually(sub { logged(qr/flash has no device: .* signal 9/) }), 'a kill is logged');
ok(!kill(0, $pid), 'the service is reaped');
is($session->query_safe($search), $exact, 'after a kill');
isnt(service_pid(), $pid, 'another service has started');

# The reply to the cancelled search must not be taken for that of the next.
kill 'STOP', service_pid();
$session->query(q{SET statement_timeout = 200;
	SELECT id FROM items ORDER BY v <-> array_fill(-0.5::real, '{48}') LIMIT 5});
like($session->{stderr}, qr/statement timeout/, 'a wait for the service can be cancelled');
$session->{stderr} = '';
kill 'CONT', service_pid();
is($session->query_safe("RESET statement_timeout; $search"), $exact, 'after a cancel');

$pid = service_pid();
kill 'STOP', $pid;
$session->query_until(qr/sent/, "\\echo sent\n$search;\n");
ok( $node->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity
		WHERE query ~ '^SELECT ARRAY' AND wait_event_type = 'Extension' AND wait_event =
			CASE WHEN current_setting('server_version_num')::int >= 170000 THEN 'FlashDevice' ELSE 'Extension' END}),
	'pg_stat_activity shows the wait');
kill 'KILL', $pid;
$session->query('');
like($session->{stderr}, qr/ERROR:  could not use an OpenCL device: .* signal 9/, 'a kill during a search');
$session->{stderr} = '';

# The new service cannot open the file that this backend still has mapped.
unlink glob($node->data_dir . '/pg_flash/*/*.segment') or die 'found no segment';
is($session->query_safe($search), $exact, 'a segment whose file is gone');
$session->quit;

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
$standby->safe_psql('postgres', q{SET flash.device = opencl; SELECT flash_prewarm('items_v')});
is(search('opencl', $standby), $exact, 'on a standby');
$standby->stop;

is(logged(qr/terminating any other active server processes/), 0, 'the server has not restarted');
$pid = service_pid();
$node->stop('immediate');
ok(!kill(0, $pid), 'an immediate shutdown ends the service');
$node->start;

restart_with('flash.device_memory' => '2kB');
like(search('opencl'), qr/ERROR: .* larger than the 2 kB of flash.device_memory/, 'a budget with no room for a chunk');
like($node->safe_psql('postgres', q{SELECT passed, detail FROM flash_device_test() WHERE test = 'scan_set'}),
	qr/^f\|.* larger than the 2 kB of flash.device_memory/, 'flash_device_test() reports that');
reload_with('flash.device_memory', '1MB');
is(search('opencl'), $exact, 'a segment in chunks');
my $batch = q{SET flash.recall = 0.9999; SELECT query_id, id
	FROM flash_search_batch('items_v', 'SELECT id, v FROM items WHERE id % 5000 = 0', 3, key => 'id')
	ORDER BY query_id, rank};
is( $node->safe_psql('postgres', "SET flash.device = opencl; $batch"),
	$node->safe_psql('postgres', "SET flash.device = cpu; $batch"),
	'a join in chunks');
reload_with('flash.device_memory', '64MB');
is(search('opencl'), $exact, 'a budget that was raised');

my ($number, $name) = split(/\|/, $node->safe_psql('postgres', 'SELECT number, name FROM flash_devices() WHERE in_use'));
reload_with('flash.device_name', 'No such device');
ok(eventually(sub { logged(qr/flash.device_name has changed/) }), 'another name ends the service');
like(search('opencl'), qr/ERROR: .* no OpenCL device matches flash.device_name "No such device"/, 'a wrong name');
for my $choice (uc(substr($name, 1, 10)) =~ s/^\s+|\s+$//gr, $number)
{
	reload_with('flash.device_name', $choice);
	$node->poll_query_until('postgres', 'SELECT NOT bool_or(in_use) FROM flash_devices()');
	is(search('opencl'), $exact, "the name $choice");
}

$pid = service_pid();
restart_with('flash.device_program' => '/nonexistent/flash_service');
ok(!kill(0, $pid), 'a fast shutdown ends the service');
like(search('opencl'), qr/ERROR: .* could not run "\/nonexistent\/flash_service"/, 'no program');
is(search('auto'), $exact, 'auto with no program');
like($node->safe_psql('postgres', 'SELECT test, passed, detail FROM flash_device_test()'),
	qr/^service\|f\|[^\n]* could not run [^\n]*$/, 'flash_device_test() with no program');
is(logged(qr/flash has no device: could not run/), 1, 'no program is logged once');

restart_with('flash.device_program' => script('no_driver',
	qq{OCL_ICD_VENDORS=/nonexistent exec env -u OCL_ICD_FILENAMES "$program" "\$@"}));
like(search('opencl'), qr/ERROR: .* no OpenCL driver offers a device/, 'no driver');
my (undef, $count, $notice) = $node->psql('postgres', 'SELECT count(*) FROM flash_devices()');
like("$count $notice", qr/^0 .*NOTICE: .* no OpenCL driver offers a device/, 'flash_devices() with no driver');

restart_with('flash.device_program' => script('old_device',
	q{printf 'device\t1\tgpu\tOld\tVendor\t1024\tits driver has no compiler\n'}));
is($node->safe_psql('postgres', 'SELECT * FROM flash_devices()'),
	'1|Old|gpu|f|f|Vendor|1024|its driver has no compiler', 'a rejected device is listed');

# Whatever device there is poses as a GPU, so that auto uses it.
my $posing = script('posing',
	qq{exec "$program" serve any "\$3" > >(sed -u '/^ready/s/\\tcpu\\t/\\tgpu\\t/')});
restart_with('flash.device_program' => $posing);
is(search('auto'), $exact, 'auto while the service starts');
ok(eventually(sub { logged(qr/uses gpu/) }), 'auto starts the service');
$node->safe_psql('postgres', q{SELECT flash_prewarm('items_v')});
is(search('gpu'), $exact, 'gpu');

$session = $node->background_psql('postgres');
$session->query_safe('SET flash.recall = 0.9999');
is(search('auto'), $exact, 'auto on the device');
$pid = service_pid();
kill 'STOP', $pid;
is($session->query_safe($search), $exact, 'auto with a stopped service');
is(search('auto'), $exact, 'and in another backend');
is(logged(qr/on the CPU instead of the GPU: the service did not respond/), 1, 'the stall is logged once');
kill 'CONT', $pid;
is(fallbacks('scan_signatures'), 't|the service did not respond in time', 'and counted');
kill 'STOP', $pid;
$session->quit;

reload_with('flash.device_timeout', '2s');
ok(eventually(sub { logged(qr/ended for exceeding flash.device_timeout/) }), 'a stopped service is ended');
ok(!kill(0, $pid), 'and reaped');

restart_with('flash.device_program' => $posing, 'flash.device_memory' => '100kB');
$node->safe_psql('postgres', q{SELECT flash_prewarm('items_v')});
is(search('auto'), $exact, 'auto with a small budget');
is(logged(qr/on the CPU instead of the GPU: .* flash.device_memory/), 1, 'the budget is logged once');
like(fallbacks('scan_signatures'), qr/^t\|.* no room/, 'and counted');
$node->safe_psql('postgres', 'SELECT flash_stat_reset_kernels()');
is(fallbacks('scan_signatures'), 'f|', 'until a reset');

restart_with('max_worker_processes' => 0);
like(search('opencl'), qr/ERROR: .* no background worker slot is free/, 'no worker slot');
is(search('auto'), $exact, 'auto with no worker slot');

done_testing();
