# The space of dropped and replaced segments comes back, and counts toward the limit until it has.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashImages;
use FlashNode;
use List::Util qw(sum);
use POSIX qw(ceil);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $node = start_image_node('main', '');
my $nearest = 'SELECT id FROM items WHERE v IS NOT NULL ORDER BY v <-> topic_vector(42, 2, 16)';
my $search = "SET enable_sort = off; CALL assert_scans('items_v', '$nearest LIMIT 1'); $nearest LIMIT 1";

sub images
{
	my @images = glob('"' . $node->data_dir . '/pg_flash/*"');

	return @images;
}

# An open file shows its allocated space even after it has been removed.
sub open_segment
{
	my ($path) = sort { -s $b <=> -s $a } current_files(image_directory($node), 'segment');

	open(my $segment, '<', $path) or die "could not open $path: $!";
	return $segment;
}

sub allocated { return 512 * (stat $_[0])[12] }
sub is_freed { return allocated($_[0]) < (-s $_[0]) / 10 }

# A connection of a pool, which has searched once.
sub idle_session
{
	my $session = $node->background_psql('postgres');

	$session->query_safe($search) == 42 or die 'a search gave a wrong row';
	return $session;
}

sub limit_images
{
	my $megabytes = ceil($_[0] / 2**20);

	sql($node, "LOAD 'flash'; ALTER SYSTEM SET flash.max_image_size = $megabytes; SELECT pg_reload_conf()");
	wait_until('the limit is set', sub { sql($node, "LOAD 'flash'; SHOW flash.max_image_size") eq "${megabytes}MB" });
	return $megabytes * 2**20;
}

# Every way for an index to go, beside one that stays.
my $versions = file_versions(image_directory($node));
$node->safe_psql('template1', 'CREATE DATABASE other TEMPLATE postgres');
$node->safe_psql('other', prewarm());
sql($node, <<'END');
DROP DATABASE other WITH (FORCE);
CREATE TABLE copy AS TABLE items;
CREATE INDEX dropped ON copy USING flash (v);
DROP INDEX dropped;
BEGIN;
CREATE INDEX rolled_back ON copy USING flash (v);
ROLLBACK;
CREATE INDEX copy_v ON copy USING flash (v);
REINDEX INDEX copy_v;
REINDEX INDEX CONCURRENTLY copy_v;
ALTER TABLE copy SET UNLOGGED;
TRUNCATE copy;
CREATE TEMPORARY TABLE temporary AS TABLE items;
CREATE INDEX ON temporary USING flash (v);
END
ok(eventually(sub { images() == 1 }), 'the images of indexes that are gone are removed');
keeps($node, $versions, 'the other index');

# Nothing can remove these images before the crash, because no worker has a slot.
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
$node->safe_psql('template1', 'CREATE DATABASE other TEMPLATE postgres');
$node->safe_psql('other', prewarm());
sql($node, 'CREATE INDEX dropped ON items USING flash (v); DROP INDEX dropped; DROP DATABASE other');
$node->stop('immediate');
is(scalar images(), 3, 'an index and a database are dropped just before a crash');
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
$node->start;
keeps($node, $versions, 'the other index');
ok(eventually(sub { images() == 1 }), 'their images are removed once flash is used');

# A cursor reads the first segment while a larger one replaces it.
sql($node, create_items(16000));
my $first = open_segment();
my $size = -s $first;
my $sorted = sql($node, "SET enable_indexscan = off; $nearest");
my @sessions = (idle_session(), my $reader = idle_session());
my $rows = $reader->query_safe("BEGIN; DECLARE rows CURSOR FOR $nearest; FETCH rows");
sql($node, add_rows('items', 16001, 32000) . prewarm());
wait_until('it is replaced', sub { sql($node, "SELECT segments FROM flash_info('items_v')") == 1 });
wait_until('the dropped index is gone', sub { images() == 1 });
my $second = -s open_segment();
is(sql($node, "SELECT flash_image_size('items_v'), flash_image_size('items'), flash_image_size()"),
	join('|', ($size + $second) x 3), 'flash_image_size() counts both');

# There is room for another index as large as the second segment, but only without the first.
limit_images(2 * $second + $size / 4);
my (undef, undef, $warning) = $node->psql('postgres', 'CREATE INDEX second ON items USING flash ((v[:16]))');
like($warning, qr/no room for the image/, "a cursor's segment counts toward flash.max_image_size");
cmp_ok(allocated($first), '>=', $size, 'and stays whole');
is("$rows\n" . $reader->query_safe('FETCH ALL rows; COMMIT'), $sorted, 'the cursor gives the rows of a sort');
cmp_ok(sql($node, "SELECT flash_prewarm('second')"), '>', $size, 'once it has ended, there is room');
ok(eventually(sub { is_freed($first) }), 'for idle connections do not keep the segment allocated');
is($_->query_safe($search), 42, 'such a connection can search again') for @sessions;

# Each connection of a pool has last used another segment.
sql($node, create_items(16000));
wait_until('the dropped indexes are gone', sub { images() == 1 });
my $limit = limit_images(2.5 * $size);
my @segments;
for (1 .. 4)
{
	push @sessions, idle_session();
	push @segments, open_segment();
	sql($node, 'UPDATE items SET v = v[2:] || v[1] WHERE id <> 42 AND v IS NOT NULL; VACUUM items;' . prewarm());
}
push @segments, open_segment();
cmp_ok(sum(map {-s} @segments), '>', 1.5 * $limit, 'segments that exceed the limit have been mapped');
cmp_ok(sum(map { allocated($_) } @segments), '<=', $limit, 'and their space is within it');
is_right($node, 'the last of them');

# With no limit, and so with no one in need of the space.
sql($node, "LOAD 'flash'; ALTER SYSTEM RESET flash.max_image_size; SELECT pg_reload_conf()");
push @sessions, idle_session();
sql($node, 'SET flash.max_image_size = -1;' . add_rows('items', 16001, 32000) . prewarm());
ok(eventually(sub { is_freed($segments[-1]) }), 'a replaced segment is freed unasked');

# Planning a query locks all indexes of its table, until the transaction ends.
SKIP:
{
	my ($file_system) = run_command([ 'stat', '--file-system', '--format=%T', $node->data_dir ]);

	skip 'overlayfs does not tell whether a file is mapped', 1 if $file_system eq 'overlayfs';
	$_->quit for splice @sessions;
	push @sessions, $node->background_psql('postgres');
	$sessions[0]->query_safe('BEGIN; SELECT count(*) FROM items');
	sql($node, remove_rows('id > 16000') . prewarm());
	ok(eventually(sub { sql($node, 'SELECT flash_image_size()') < 1.5 * $size }),
		'a long transaction keeps no segment that no one has mapped');
	$sessions[0]->query_safe('COMMIT');
}

push @sessions, idle_session();
push @segments, open_segment();
sql($node, 'DROP INDEX items_v');
ok(eventually(sub { !images() && !grep { !is_freed($_) } @segments }), 'a dropped index leaves no file and no space');
$_->quit for @sessions;

done_testing();
