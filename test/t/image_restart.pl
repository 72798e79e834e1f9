# An image outlasts restarts and crashes, unless the rows that it was made from do not.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashFaults;
use FlashImages;
use FlashNode;
use Test::More;

# WAL stays in memory unless it is flushed on purpose.
my $node = start_image_node('main', <<'END');
wal_level = replica
wal_buffers = 16MB
bgwriter_lru_maxpages = 0
END

sub crash
{
	$node->stop('immediate');
	$node->start;
}

sub versions { return file_versions(image_directory($node)) }

sql($node, add_rows('items', 3001, 3400) . prewarm() . remove_rows('id % 20 = 0'));
my $blocks = blocks_read($node);
my $versions = versions();
cmp_ok($blocks, '<', 20, 'with the bitmap that VACUUM has written, a search does not read the slots of its rows');

# A worker looks at every index after a start, and leaves a mark for each segment that it has verified.
$node->append_conf('postgresql.conf', 'flash.max_workers = 2');
my $marks = '"' . $node->data_dir . '/base/pgsql_tmp/*/verified.*"';
for (
	[ 'a crash before any checkpoint' => \&crash ],
	[ 'a clean restart' => sub { $node->restart } ],
	[   pg_checksums => sub {
			$node->stop;
			$node->command_ok([ 'pg_checksums', '--no-sync', $_, $node->data_dir ], "pg_checksums $_")
			  for (('--disable') x ($node->pg_version >= 18), '--enable', '--check');
			$node->start;
		} ])
{
	my ($name, $event) = @$_;

	$event->();
	is(blocks_read($node), $blocks, "$name: a search reads no more of the index");
	wait_until('a worker has verified the image', sub { (() = glob($marks)) == grep {/\.segment /} @$versions });
	keeps($node, $versions, $name);
}
$node->append_conf('postgresql.conf', 'flash.max_workers = 0');
$node->restart;

# The writer is stopped while its draft exists.  If it finishes first, its segment is removed.
my $directory = image_directory($node);
$versions = versions();
my %old = map { ($_ => 1) } current_files($directory);
sql($node, add_rows('items', 3401, 3480));
my $writer = start_psql($node, <<'END');
DO $$ BEGIN LOOP PERFORM flash_prewarm('items_v'); PERFORM pg_sleep(0.001); END LOOP; END $$
END
my $pid = catch_segment_build($node, sub { unlink(grep { !$old{$_} } current_files($directory)) });
my ($draft) = drafts($node);
ok(-e $draft, 'a process is killed while it writes a draft');
inflict($node, 'SIGKILL', $pid);
$writer->finish;
keeps($node, $versions, 'after the kill');
ok(eventually(sub { !-e $draft }), 'the draft is removed');

# Runs statements whose commits are not flushed, and then crashes.  Returns the files from before that.
sub crash_after_unflushed
{
	my ($statements) = @_;
	my $wal_writer = sql($node, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");

	sql($node, 'CHECKPOINT');
	kill(STOP => $wal_writer);
	sql($node, "SET synchronous_commit = off; $statements");
	my $before = versions();
	inflict($node, 'SIGKILL', $wal_writer);
	return $before;
}

sql($node, create_items(3000));
$versions = crash_after_unflushed(add_rows('items', 3001, 4000) . prewarm() . add_rows('items', 4001, 4100));
is(sql($node, 'SELECT max(id) FROM items'), 4000, 'a crash loses only the inserts that followed the segment');
keeps($node, $versions, 'lost inserts');
sql($node, other_rows(4001, 4500));
is_right($node, 'other rows in their slots');

sql($node, prewarm());
$versions = crash_after_unflushed(remove_rows('id % 50 = 0') . 'DELETE FROM items WHERE id % 50 = 1');
is(sql($node, 'SELECT min(id % 50) FROM items'), 1, 'and only the deletes that followed the bitmap');
keeps($node, $versions, 'lost deletes');

sql($node, create_items(3000, 'UNLOGGED'));
$versions = versions();
$node->restart;
keeps($node, $versions, 'an unlogged index after a restart');

# Every crash resets the index to the same empty one, so the files of the second are of the same build.
for my $round (1, 2)
{
	my @files = current_files(image_directory($node));

	crash();
	sql($node, $round == 1 ? add_rows('items', 1, 3000) : other_rows(1, 2000) . add_rows('items', 2001, 4000));
	is_right($node, "an unlogged index after crash $round");
	is_deeply([ grep {-e} @files ], [], 'its old files are discarded');
	sql($node, prewarm());
}

# The pages of a new index are then not logged, and have no LSN, until the transaction ends.
$node->append_conf('postgresql.conf', "wal_level = minimal\nwal_skip_threshold = 1GB");
$node->restart;
for my $threshold ('0', '1GB')
{
	sql($node, "SET wal_skip_threshold = '$threshold'; BEGIN;" . create_items(3000)
		  . add_rows('items', 3001, 3400) . prewarm() . 'COMMIT');
	$versions = versions();
	crash();
	keeps($node, $versions, "wal_level = minimal, wal_skip_threshold = $threshold");
}

done_testing();
