# Seeded clients write, search, vacuum and reindex, while faults strike.  The table is the model: each
# search is compared with a sequential scan in the same snapshot.
#
# "./dev soak" sets FLASH_SOAK_SECONDS, which makes it larger and longer.  FLASH_SEED picks other choices,
# and FLASH_DEVICE another flash.device.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashFaults;
use FlashNode;
use FlashWorkload;
use List::Util qw(max shuffle sum0);
use Test::More;
use Time::HiRes qw(sleep time);

my $soak = $ENV{FLASH_SOAK_SECONDS} // 0;
my $seed = $ENV{FLASH_SEED} // 1;
my %plan = $soak ? (rows => 10000, max_pause => 100) : (rows => 1500, max_pause => 20);
my $fault_count = $soak ? 20 : 3;

# A restart or a REINDEX would hide growth, so a soak ends with a period that has neither.
my $CALM_SHARE = 0.3;
my $CALM_SAMPLES = 36;
my $MOST_GROWTH = 1.1;

my $device = $ENV{FLASH_DEVICE} // 'cpu';
my $node = start_workload_node('main', $plan{rows}, "wal_consistency_checking = generic\nflash.device = $device");
my @kinds = values_of($node, 'SELECT name FROM kinds');
my $start = time;
my ($round, $crashes) = (0, 0);

sub start_round
{
	return start_clients($node, { %plan, seed => $seed * 100 + $round++ }, qw(writers readers claimants), @_);
}

sub sleep_until
{
	my ($share) = @_;

	sleep(max(0.3, $start + $share * $soak - time));
}

# The sum of a field of the verdicts, for the events that match.
sub total
{
	my ($tallies, $field, $pattern) = @_;

	return sum0(map { $tallies->{$_}{$field} } grep { !$pattern || /$pattern/ } keys %$tallies);
}

sub recall
{
	my ($tallies, $pattern) = @_;

	return total($tallies, 'found', $pattern) / max(1, total($tallies, 'wanted', $pattern));
}

# In bytes.  A segment that has been replaced takes up room for as long as any process maps it.
sub measure
{
	my ($private, %mapped);

	for my $pid (server_processes($node))
	{
		my $maps = process_file($pid, 'maps');

		$private += 1024 * $1 if process_file($pid, 'status') =~ /^RssAnon:\s+(\d+)/m;
		$mapped{$3} = hex(substr($2, -8)) - hex(substr($1, -8)) & 0xFFFFFFFF
		  while $maps =~ /^(\w+)-(\w+) r--s \S+ \S+ (\d+) .*\/pg_flash\//mg;
	}
	return {
		pages => run($node, 'SELECT sum(pg_relation_size(index)) FROM indexes'),
		images => sum0(map { -s || 0 } image_files($node)),
		mapped => sum0(values %mapped),
		private => $private };
}

my $say = $soak ? \&diag : \&note;
my @sizes = qw(pages images mapped private);
my $line = '%7s %9s %6s %5s %7s' . ' %8s' x @sizes . '  %s';

# Counts and recall are those since the line before.
sub report
{
	my ($sample, $event) = @_;
	our $offset;
	my $tallies = tallies($node, $offset);

	$offset = -s $node->logfile;
	$say->(sprintf($line, int(time - $start), total($tallies, 'count', qr/ (?!reindex)/),
		total($tallies, 'wrong'), total($tallies, 'lost'), sprintf('%.4f', recall($tallies)),
		(map { sprintf('%.1f MB', $sample->{$_} / 2**20) } @sizes), $event));
}

my $fresh = measure();
$say->("\n" . sprintf($line, qw(seconds searches wrong lost recall), @sizes, 'then'));

my $clients = start_round('reindex');
wait_for_events($node, searches($node), (map {"$_ reindex"} @kinds), qw(write claim vacuum));
report(measure(), 'every form of search has run, and every index has been rebuilt');
stop_clients($clients);

my %catchers = (
	'INSERT' => sub { catch_command($node, 'CALL') },
	'VACUUM' => sub { catch_command($node, 'VACUUM') },
	'REINDEX' => sub { catch_command($node, 'REINDEX') },
	'image building' => sub { catch_segment_build($node) });
my @deck = (['removal of the images']);
for my $fault ('SIGKILL', 'immediate shutdown', 'SIGTERM')
{
	push @deck, map { [ $fault, $_ ] } sort keys %catchers;
}
srand($seed);
my @faults = map { shuffle(@deck) } 0 .. $fault_count / @deck;

for my $number (1 .. $fault_count)
{
	last if complaints($node);
	my ($fault, $operation) = @{ $faults[ $number - 1 ] };
	my $name = join(' during ', $fault, $operation // ());

	$clients = start_round('reindex');
	sleep_until((1 - $CALM_SHARE) * $number / $fault_count);
	report(measure(), $name);
	if ($operation)
	{
		inflict($node, $fault, $catchers{$operation}->());
	}
	else
	{
		cmp_ok(unlink(grep { !/draft/ } image_files($node)), '>', 0, 'there were images to remove');
	}
	$fault =~ /KILL|shutdown/ ? $crashes++ : wait_for_events($node, map {"$_ limit"} @kinds);
	stop_clients($clients);

	is_sound($node, $name);
	run($node, "SELECT 'DROP INDEX ' || indexrelid::regclass FROM pg_index WHERE NOT indisvalid \\gexec");
}

SKIP:
{
	skip 'only a soak is long enough to show that sizes stay level', 6 unless $soak;
	my @samples;

	$clients = start_round('vacuum');
	for my $number (1 .. $CALM_SAMPLES)
	{
		sleep_until(1 - $CALM_SHARE * (1 - $number / $CALM_SAMPLES));
		push @samples, measure();
		report($samples[-1], '') if $number % 4 == 0;
	}
	stop_clients($clients);
	is_sound($node, 'at the end');

	# Images grow and shrink as they are rebuilt, so they only have to stay within bounds.
	my ($middle, $last) = map { [ @samples[ $_ * @samples / 3 .. ($_ + 1) * @samples / 3 - 1 ] ] } 1, 2;
	for my $size (qw(pages private))
	{
		my ($before, $after) = map { sum0(map { $_->{$size} } @$_) } $middle, $last;

		$say->(sprintf('%s: the last tenth of the run has %.3f times as much as the tenth before', $size, $after / $before));
		cmp_ok($after / $before, '<', $MOST_GROWTH, "$size: level at the end");
	}
	cmp_ok($samples[-1]{pages}, '<', 2 * $fresh->{pages}, 'pages: under twice their fresh size');
	for my $size (qw(images mapped))
	{
		cmp_ok(sum0(map { $_->{$size} } @$last) / @$last, '<', 2 * $fresh->{images}, "$size: under twice the fresh images");
	}
}

my $tallies = tallies($node);
$say->(sprintf('%d searches, %d VACUUMs, %d REINDEXes, %d faults: %d wrong rows, %d lost rows, %d restarts of which %d injected',
	(map { total($tallies, 'count', $_) } qr/ (?!reindex)/, qr/vacuum/, qr/reindex/), $fault_count,
	total($tallies, 'wrong'), total($tallies, 'lost'), recoveries($node), $crashes));
$say->('recall: ' . join(', ', map { sprintf('%s %.4f', $_, recall($tallies, qr/^$_ /)) } @kinds));

is_deeply([ grep { $tallies->{$_}{wrong} } sort keys %$tallies ], [], 'no wrong row');
is_deeply([ grep { $tallies->{$_}{lost} } sort keys %$tallies ], [], 'no lost row');
cmp_ok(recall($tallies, qr/^$_/), '>=', 0.95, 'recall ' . ($_ ? "of $_" : 'of all')) for '', $soak ? map {"$_ "} @kinds : ();
is(recoveries($node), $crashes, 'no restart but the injected ones');
is(join("\n", complaints($node)), '', 'no error');
ok(wait_until('no segment is being written', sub { !drafts($node) }), 'no unfinished segment is left');

done_testing();
