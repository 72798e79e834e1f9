# A container's /dev/shm, and a disk that fills up.  The file systems are this test's own.
use strict;
use warnings FATAL => 'all';

BEGIN
{
	my @unshare = qw(unshare --map-current-user --keep-caps --mount);

	exec(@unshare, $^X, (map { "-I$_" } @INC), $0, 'inside')
	  if !@ARGV && system("@unshare mount -t tmpfs none /dev/shm 2>/dev/null") == 0;
}

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashImages;
use FlashNode;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

plan skip_all => 'this user may not make a mount namespace' unless @ARGV;

sub mount
{
	my ($directory, $options) = @_;
	system_or_bail(qw(mount -t tmpfs -o), $options, 'none', $directory);
}

mount('/dev/shm', 'size=64m');
my $node = start_node('main', "dynamic_shared_memory_type = posix\nmax_wal_size = 1GB");

$node->safe_psql('postgres', <<END);
CREATE UNLOGGED TABLE million AS SELECT id, ARRAY[hashint4(id), hashint4(-id), hashint4(hashint4(id))]::real[] AS v
FROM generate_series(1, 1000000) AS id;
CREATE INDEX million_v ON million USING flash (v);
END
is( $node->safe_psql('postgres', <<END), '64MB|t|t|t', 'a million rows build, to an image larger than /dev/shm');
SELECT current_setting('maintenance_work_mem'), image_bytes > 64 << 20, unfolded_rows < 1000,
	recall('million_v', '<->', 'SELECT random_vector(1, 3, 1e9)') >= 0.9
FROM flash_info('million_v')
END

$node->safe_psql('postgres', <<END);
DROP TABLE million;
CREATE TABLE items (id int, v real[]);
@{[ add_rows('items', 1, 3000) ]}
END
$node->stop;

# Of its 40 MB, images must leave 32.
my $disk = $node->data_dir . '/pg_flash';
mount($disk, 'size=40m,nr_inodes=50,mode=700');
$node->append_conf('postgresql.conf', "min_wal_size = 32MB\nmax_wal_size = 32MB");
$node->start;

# Builds an index that can have no image, and then sees that it gets one.
sub build_without_image
{
	my ($fault, $complaint) = @_;
	my (undef, undef, $warning) = $node->psql('postgres', 'CREATE INDEX items_v ON items USING flash (v)');

	like($warning, qr/WARNING: +$complaint/, "$fault: the build says so");
	is(scalar image_files($node), 0, 'and leaves no file');
	searches_work($node, 'items_v', 'searches are right');

	unlink glob("$disk/filler*");
	is($node->safe_psql('postgres', "SELECT flash_prewarm('items_v') > 0"), 't', 'the image follows');
	$node->safe_psql('postgres', 'DROP INDEX items_v');
	unlink image_files($node);
}

sub fill
{
	my ($megabytes) = @_;
	open(my $file, '>', "$disk/filler") or die $!;
	return grep { syswrite($file, 'x' x 2**20) } 1 .. $megabytes;
}

cmp_ok(fill(41), '<', 41, 'the disk is full');
build_without_image('a full disk', 'no room for the image');

is(fill(8), 8, 'only the room for WAL is left');
build_without_image('the room for WAL', 'no room for the image');

# Removing old image files in the background would free inodes.
wait_until('the dropped indexes are swept', sub { !grep { -d } glob("$disk/*") });
cmp_ok(scalar(grep { open(my $file, '>', "$disk/filler$_") } 1 .. 50), '<', 50, 'no inode is left');
build_without_image('no inode', 'could not write the image .*: No space left');

# VACUUM has no room for its bitmap, and new rows have none for their segment.
sql($node, 'CREATE INDEX items_v ON items USING flash (v)');
my $versions = file_versions(image_directory($node));
my $blocks = blocks_read($node);
wait_until('the dropped index is swept', sub { (() = glob("$disk/*")) == 1 });
fill(41);
sql($node, remove_rows('id % 20 = 0') . other_rows(3001, 3100));
like(slurp_file($node->logfile), qr/could not record the deleted rows .*: No space left/, 'VACUUM on a full disk');
keeps($node, $versions, 'with its TIDs reused');
sql($node, other_rows(3101, 4000));
keeps($node, $versions, 'new rows on a full disk');
unlink("$disk/filler");
sql($node, prewarm());
cmp_ok(blocks_read($node), '<=', $blocks, 'the image catches up when there is room');
sql($node, 'DROP INDEX items_v');

# As under a quota, there seems to be room until the file is allocated.
$node->safe_psql('postgres', 'CREATE INDEX items_v ON items USING flash (v)');
unlink image_files($node);
my $session = $node->background_psql('postgres', on_error_stop => 0);
system_or_bail('prlimit', '--fsize=100000', '--pid', $session->query_safe('SELECT pg_backend_pid()'));
$session->query("SELECT flash_prewarm('items_v')");
like($session->{stderr}, qr/ERROR: +could not write the image .*: File too large/, 'a failed allocation');
$session->quit;
is(scalar image_files($node), 0, 'leaves no file');
searches_work($node, 'items_v', 'searches are right');

unlike(slurp_file($node->logfile), qr/terminating any other active server processes/, 'the server has not crashed');
$node->stop;
system_or_bail('umount', $disk);

done_testing();
