# Files that are not this index's, or not whole, are never used, and junk does no harm.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use File::Copy qw(copy);
use File::Path qw(remove_tree);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashImages;
use FlashNode;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $node = start_image_node('main', '');
my $image = image_directory($node);

sub segment { return (current_files(shift // $image, 'segment'))[0] // die 'found no segment' }

# A copy of a database has the same pages under the same file numbers, and needs files of its own.
sql($node, remove_rows('id % 20 = 0'));
for my $strategy (qw(wal_log file_copy))
{
	my $versions = file_versions($image);

	$node->safe_psql('template1', "CREATE DATABASE $strategy TEMPLATE postgres STRATEGY $strategy");
	in_database($strategy, sub {
		is_right($node, "a copy by $strategy");
		sql($node, other_rows(3001, 4000) . remove_rows('id % 20 = 1'));

		my $own = image_directory($node);
		unlink(current_files($own));
		discards($node, [ copy_files($image, $own) ], 'another index', "the template's files in it");
	});
	keeps($node, $versions, 'the template');
}

# Puts a file in the place of the segment, under the segment's name.
sub substitute
{
	my ($file, $reason, $name) = @_;
	my $segment = segment();

	unlink($segment);
	copy($file, $segment) or die "could not copy $file: $!";
	discards($node, [$segment], $reason, $name);
}

sql($node, 'CREATE INDEX reversed ON items USING flash ((v[9:] || v[:8]))');
substitute($node->data_dir . '/' . sql($node, "SELECT image_files(pg_relation_filenode('reversed'))"),
	'another index', 'a segment of another index');
sql($node, 'DROP INDEX reversed');

my $other = start_image_node('other', '');
substitute(segment(image_directory($other)), 'another cluster', 'a segment of another cluster');
$other->stop('immediate');

# Under these names, a segment would cover more pages, or be current after a VACUUM.
sql($node, add_rows('items', 3001, 3400));
for ([ 'a longer span' => sub { s/\.0-\K(\d+)/$1 + 1/e } ], [ 'a later VACUUM' => sub { s/-\d+\.\K(\d+)/$1 + 1/e } ])
{
	my ($name, $edit) = @$_;
	local $_ = segment();

	$edit->() && rename(segment(), $_) or die "could not rename a segment to $_";
	discards($node, [$_], 'another name', "a segment renamed for $name");
}

my $removed_id = 0;
for my $kind (qw(segment deletions))
{
	for my $kept (0, 0.01, 0.999)
	{
		sql($node, remove_rows('id = ' . ++$removed_id));
		my ($file) = current_files($image, $kind);

		truncate($file, int($kept * -s $file)) or die "could not truncate $file: $!";
		discards($node, [$file], 'incomplete', "$kind cut to $kept of the size");
	}
}

# The server may not read the files of someone who restored them as another user.
my $unreadable = segment();
chmod(0, $unreadable);
is(sql($node, "SELECT is_complete('items_v', '<->', random_vector(0, 16)::text)"), 't', 'an unreadable segment');
sql($node, prewarm());
ok(!-e $unreadable && -r segment(), 'is replaced');

my $versions = file_versions($image);
my $store = $node->data_dir . '/pg_flash';
mkdir($_) for "$store/lost+found", "$store/1.2.3.-1", "$image/folder";
append_to_file($_, 'junk') for "$store/README", "$store/1.2.3.-1/a", "$image/" . 'long' x 60, "$image/0.0-0.segment~";
copy(segment(), segment() . '.bak');
symlink($node->data_dir . '/PG_VERSION', "$store/1.2.3.-1/link");
$node->restart;
keeps($node, $versions, 'junk in the directories');
ok(eventually(sub { sql($node, prewarm()); !-e "$store/1.2.3.-1" && !-e (segment() . '.bak') }),
	'junk in the directory of an image is removed');
ok(-e "$store/README" && -d "$store/lost+found" && slurp_file($node->data_dir . '/PG_VERSION') =~ /^\d+$/,
	'and nothing else is touched');

my $session = $node->background_psql('postgres');
my $nearest = 'SELECT id FROM items WHERE v IS NOT NULL ORDER BY v <-> topic_vector(42, 2, 16)';
my $sorted = sql($node, "SET enable_indexscan = off; $nearest");
$session->query_safe("BEGIN; SET enable_sort = off; CALL assert_scans('items_v', '$nearest'); DECLARE rows CURSOR FOR $nearest");
my $first = $session->query_safe('FETCH rows');
cmp_ok(remove_tree($store), '>', 3, 'pg_flash is removed while the server runs');
is_right($node, 'without it');
is("$first\n" . $session->query_safe('FETCH ALL rows; COMMIT'), $sorted, 'a cursor keeps its segments');
$session->quit;

# The manual has this statement for making all images.
remove_tree($store);
sql($node, "SELECT flash_prewarm(pg_class.oid) FROM pg_class JOIN pg_am ON pg_am.oid = relam
	WHERE amname = 'flash' AND relkind = 'i' AND relpersistence <> 't'");
keeps($node, file_versions($image), 'a new image');

unlike(slurp_file($node->logfile), qr/terminating any other active server processes/, 'the server has not crashed');

done_testing();
