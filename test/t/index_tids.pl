# A scan takes TIDs from the image, also after VACUUM, but never one that another row has taken over.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashImages;
use FlashNode;
use Test::More;

my $node = start_node('main', "flash.threads = 1\nflash.max_workers = 0");

sub run { return sql($node, shift) }

# The rows that are deleted have the first page of the index, and are the nearest to the query.
sub start_afresh
{
	run(<<~END);
		DROP TABLE IF EXISTS items;
		CREATE TABLE items AS SELECT id, topic_vector(id, CASE WHEN id <= 30 THEN 1 ELSE 2 END, 16) AS v
		FROM generate_series(1, 30000) AS id;
		VACUUM (FREEZE, ANALYZE) items;
		SET max_parallel_maintenance_workers = 0;
		CREATE INDEX items_v ON items USING flash (v) WHERE id > 0;
		SELECT flash_prewarm('items_v');
		DELETE FROM items WHERE id <= 30;
		END
}

# Rows that the index leaves out take over the TIDs.
sub reuse_is_safe
{
	my ($name) = @_;
	my $nearest = 'SELECT id FROM items WHERE id > 0 ORDER BY v <-> topic_vector(1, 1, 16)';

	is(run(<<~END), 30, "$name: the TIDs are reused");
		VACUUM (INDEX_CLEANUP ON) items;
		INSERT INTO items SELECT -id, topic_vector(id, 1, 16) FROM generate_series(1, 30) AS id;
		SELECT count(*) FROM items WHERE id < 0 AND ctid <= '(0,30)';
		END
	is(run("SELECT scans_of('$nearest LIMIT 5')"), 'items_v', "$name: the index is used");
	is(run("SET flash.recall = 0.9999; $nearest LIMIT 5"),
		run("SET enable_indexscan = off; $nearest LIMIT 5"), "$name: it finds only its own rows");
}

start_afresh();
reuse_is_safe('after VACUUM');

start_afresh();
my $vacuum = start_psql($node, "SET vacuum_cost_delay = '100ms'", 'SET vacuum_cost_limit = 1',
	'VACUUM (INDEX_CLEANUP ON) items');
wait_until('the records are removed',
	sub { run("SELECT dead_slots FROM flash_info('items_v')") == 30 });
run('SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum');
ok(!$vacuum->finish, 'VACUUM is cancelled, which leaves no record for the next to remove');
is(run("SELECT is_exact('items_v', '<->', 'SELECT topic_vector(1, 1, 16)', 40) FROM set_config('flash.recall', '1', false)"),
	't', 'the rows that it has removed are not found');
reuse_is_safe('after both');

# Passes if the segments are the same files, and a search reads no more of the index than it did.
my ($versions, $blocks);

sub is_as_fast
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	cmp_ok(blocks_read($node), '<=', $blocks, "$name: a search reads no more of the index");
	is_right($node, $name);
	is_deeply(file_versions(image_directory($node), 'segment'), $versions, "$name: the segment is kept");
}

# A search reads the slots of the rows that it finds in the open page, so that page has only NULLs.
run(create_items(6000) . 'DROP INDEX items_v; INSERT INTO items SELECT generate_series(-400, -1);
	CREATE INDEX items_v ON items USING flash (v); VACUUM ANALYZE items');
$blocks = blocks_read($node);
cmp_ok($blocks, '<', 10, 'a search does not read the slots of its rows');

run('DROP INDEX items_v; CREATE INDEX CONCURRENTLY items_v ON items USING flash (v)');
$versions = file_versions(image_directory($node), 'segment');
is_as_fast('after CREATE INDEX CONCURRENTLY');
run(remove_rows('id = 77'));
is_as_fast('after VACUUM has removed a row');
run(remove_rows('id % 20 = 1'));
is_as_fast('and many');

# VACUUM cuts off the end of the table, and the same TIDs are then given to other values.
my $last_tid = run('SELECT ctid FROM items WHERE id = 6000');
my $size = run("SELECT pg_relation_size('items')");
run(remove_rows('id > 5700 OR id < 0'));
cmp_ok(run("SELECT pg_relation_size('items')"), '<', $size, 'the table is truncated');
is_as_fast('after that');
run(other_rows(7001, 7700));
is(run("SELECT id > 7000 FROM items WHERE ctid = '$last_tid'"), 't', 'its TIDs are reused');
is_right($node, 'after that');

done_testing();
