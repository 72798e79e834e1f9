# A server that goes back in time does not trust the files that were made after that time.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashImages;
use FlashNode;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $original = start_image_node('original', '', allows_streaming => 1, has_archiving => 1);
my $image = image_directory($original) =~ s{.*/(?=pg_flash/)}{}r;
my $copy = $original->backup_dir . '/cold';

sub image_of { return $_[0]->data_dir . "/$image" }

# Each kind of change has a version for the original server, and one for a restored server.  The second
# goes past the page sequence numbers, the count of removed records and the WAL position of the first.
my $more_wal = "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 2000000));";
my %changes = (
	inserts => [ add_rows('items', 3001, 5000) . prewarm(), $more_wal . other_rows(3001, 5500) ],
	deletes => [ remove_rows('id % 20 = 3'), $more_wal . remove_rows('id % 20 IN (4, 5)') ]);
$changes{'deletes before a segment'} = $changes{deletes};

# The cold copy is also the base of the point-in-time recoveries.
$original->stop;
system_or_bail('cp', '-a', $original->data_dir, $copy);

# Returns a started server.  Its archive would otherwise be that of the original.
sub restore
{
	my ($name, $prepare) = @_;
	my $node = clone_node($name, $copy);

	$node->append_conf('postgresql.conf', 'archive_mode = off');
	$prepare->($node) if $prepare;
	$node->start;
	return $node;
}

sub recover_to
{
	my ($node, $target) = @_;

	$node->enable_restoring($original, 0);
	$node->append_conf('postgresql.conf', "recovery_target_name = $target\nrecovery_target_action = promote");
}

sub await_promotion
{
	my ($node) = @_;

	wait_until('recovery has ended', sub { sql($node, 'SELECT pg_is_in_recovery()') eq 'f' });
}

# The later files of each kind are kept in a directory of that name.
my %later = map { ($_ => $original->backup_dir . "/$_") } keys %changes;
$original->start;
sql($original, "SELECT pg_create_restore_point('before'); $changes{deletes}[0]");
copy_files(image_of($original), $later{deletes});
unlink(current_files(image_of($original)));
sql($original, prewarm());
copy_files(image_of($original), $later{'deletes before a segment'});
sql($original, "SELECT pg_create_restore_point('after'); SELECT pg_switch_wal()");
$original->stop;

my $node = restore('inserts');
sql($node, $changes{inserts}[0]);
copy_files(image_of($node), $later{inserts});
$node->teardown_node;

my @files;
$node = restore('recovered_past', sub { recover_to(@_, 'after'); copy_files($later{deletes}, image_of(@_)) });
my $versions = file_versions(image_of($node));
await_promotion($node);
keeps($node, $versions, 'recovery to after the files were made');
$node->teardown_node;

for my $kind (sort keys %changes)
{
	my $change = $changes{$kind}[1];
	my $suffix = $kind =~ tr/ /_/r;
	my $add_files = sub {
		@files = grep { !-e ("$copy/$image/" . basename($_)) } copy_files($later{$kind}, image_of(@_));
	};

	# The files are there from the start, as when pg_flash was left out of a restore.
	$node = restore("cold_$suffix", $add_files);
	sql($node, $change);
	discards($node, \@files, 'newer than the index', "a cold copy beside later files, other $kind");
	$node->teardown_node;

	$node = restore("recovered_$suffix", sub { recover_to(@_, 'before'); $add_files->(@_) });
	await_promotion($node);
	sql($node, $change);
	discards($node, \@files, 'newer than the index', "recovery beside later files, other $kind");

	# They arrive when the index no longer looks older than they are.
	$node->stop;
	unlink(current_files(image_of($node)));
	$add_files->($node);
	$node->start;
	discards($node, \@files, 'another timeline', "recovery, other $kind, and then the later files");
	$node->teardown_node;

	# Replay takes a standby past the files, on their own timeline, without a look at them.
	my $primary = restore("primary_$suffix");
	$node = restore("standby_$suffix", sub { $_[0]->enable_streaming($primary); $add_files->(@_) });
	sql($primary, "$change $more_wal");
	$primary->wait_for_catchup($node);
	discards($node, \@files, 'other records', "a standby of a cold copy beside later files, other $kind");
	$_->teardown_node for $node, $primary;
}

done_testing();
