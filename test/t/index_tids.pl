# A scan takes TIDs from the image, but not once VACUUM may have given them to other rows.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use Test::More;

my $node = start_node('main', 'flash.threads = 1');
my $search = 'SELECT id FROM items WHERE id > 0 ORDER BY v <-> random_vector(1, 16) LIMIT 20';

sub run { return $node->safe_psql('postgres', shift) }

# The second search finds the image mapped.
sub index_pages_read
{
	my $fetched = "pg_stat_get_xact_blocks_fetched('items_v'::regclass)";
	my @lines = split(/\n/, run("BEGIN; SELECT count(*) FROM ($search) s; SELECT $fetched;
		SELECT count(*) FROM ($search) s; SELECT $fetched"));

	return $lines[3] - $lines[1];
}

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
cmp_ok(index_pages_read(), '<', 10, 'a search does not read the slots of its rows');
reuse_is_safe('after VACUUM');
cmp_ok(index_pages_read(), '>=', 20, 'and now it does');

start_afresh();
my $vacuum = start_psql($node, "SET vacuum_cost_delay = '100ms'", 'SET vacuum_cost_limit = 1',
	'VACUUM (INDEX_CLEANUP ON) items');
wait_until('the records are removed',
	sub { run("SELECT dead_slots FROM flash_info('items_v')") == 30 });
run('SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum');
ok(!$vacuum->finish, 'VACUUM is cancelled, which leaves no record for the next to remove');
reuse_is_safe('after both');

done_testing();
