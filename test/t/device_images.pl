# Images go back to the device unasked, leave it with their files, and never reach it damaged.  One
# that is too large keeps its signatures there.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode qw(eventually);
use FlashService;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_device_node();
my ($faulty) = faulty_program();
my $list = $node->data_dir . '/pg_flash/device_images';
my $exact = $node->safe_psql('postgres', "SET enable_indexscan = off; $search");
like($node->safe_psql('postgres', "EXPLAIN $search"), qr/Index Name: items_v/, 'plan');

sub info
{
	return outcome('cpu', "SELECT $_[0] FROM flash_info('items_v')");
}

sub device_state
{
	return outcome('cpu', 'SELECT device_state FROM flash_stat_indexes');
}

# Waits, without searching, until the device has just the image as it is now.
sub comes_back
{
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok(eventually(sub { info('segments = 1 AND device_bytes = image_bytes') eq 't' }, 0.1), shift);
}

sub scans_on_device
{
	return outcome(shift, q{SELECT bool_or(on_device) FROM flash_explain('items_v', array_fill(0.5::real, '{48}'))});
}

sub segment_file
{
	my @files = glob('"' . $node->data_dir . '/pg_flash/*/*.segment"');
	return @files == 1 ? $files[0] : '';
}

sub is_replaced
{
	my $file = segment_file();
	return $file ne '' && $file ne shift;
}

restart_with('flash.device_program' => $faulty);
outcome('auto', q{SELECT flash_prewarm('items_v')});
ok(eventually(sub { -s $list }), 'an upload is recorded');

kill 'KILL', my $pid = service_pid();
eventually(sub { service_pid() != $pid });
comes_back('after a crash of the service');
is(device_state(), 'whole', 'which the view shows');

# The image's own line comes last, after some that make no sense.
$node->stop('immediate');
my $lines = slurp_file($list);
unlink $list;
append_to_file($list, "10 ..\n10 gone\n\0\xff\n" . ('7' x 500) . "\n10 ../base\n$lines");
$node->start;
comes_back('after a crash of the server, with a damaged list');

# Under auto, the new segment would be too small for the device.
reload_with('flash.device', 'gpu');
my $old = segment_file();
outcome('cpu', q{DELETE FROM items WHERE id > 18000 AND id <> ALL ('} . $exact . q{'); VACUUM items; SELECT flash_prewarm('items_v')});
ok(eventually(sub { is_replaced($old) }), 'a compaction replaces the segment');
comes_back('the new segment takes the place of the old');
unlike(slurp_file('/proc/' . service_pid() . '/maps'), qr/pg_flash/, 'and no file stays mapped');

resume_with('flash.device_program' => $faulty, 'flash.device' => 'cpu');
my $session = $node->background_psql('postgres');
$session->query_safe(qq{SET flash.recall = 0.9999; SELECT flash_prewarm('items_v'); $search});
is(device_state(), 'none', 'nothing is uploaded under cpu');
is(logged(qr/flash device service/), 0, 'and nothing is started');

# The session has verified the whole file, so only the service can notice this.
$old = segment_file();
open(my $file, '+<:raw', $old) or die "could not open $old: $!";
seek($file, 1_000_000, 0);
print $file 'damage';
close($file);
is($session->query_safe("SET flash.device = gpu; $search"), $exact, 'a damaged file is no error under gpu');
like(fallbacks('scan_signatures'), qr/^t\|.* wrong checksum/, 'the service has refused it');
$session->quit;
ok(eventually(sub { outcome('gpu', $search) eq $exact && is_replaced($old) }), 'later searches have it replaced');
is(scans_on_device('gpu'), 't', 'by one that the device searches');

resume_with('flash.device_program' => $faulty, 'flash.device' => 'gpu', 'flash.device_memory' => '1MB');
ok(eventually(sub { device_state() eq 'signatures' }, 0.1), 'with less memory, the signatures go back');
is(info('device_bytes BETWEEN 18 * rows AND 1024 ^ 2'), 't', 'and take their own size');
outcome('auto', 'SELECT flash_stat_reset_kernels()');
my $many = q{SET enable_sort = off; SELECT ARRAY(SELECT id FROM items ORDER BY v <=> array_fill(0.5::real, '{48}') LIMIT 5000)};
is(outcome('gpu', "$search; $many"), "$exact\n" . outcome('cpu', $many), 'they give the rows that the CPU does');
is(scans_on_device('gpu'), 't', 'on the device');
cmp_ok(outcome('cpu', q{SELECT bytes FROM flash_stat_kernels WHERE kernel = 'upload'}), '<', 24 * 18000,
	'with no further upload');

outcome('cpu', 'DROP INDEX items_v; CHECKPOINT');
ok(eventually(sub { -z $list }), 'a dropped index leaves the list');

done_testing();
