# The checks that the tests of postgres_fdw and of Citus share, for a table whose rows are on other servers.
package FlashShards;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT = qw($shard_helpers index_scans functions_work_or_refuse);

our $shard_helpers = slurp_file(dirname(__FILE__) . '/shards.sql');

# The scans of a server's flash indexes.  A backend reports its own when it ends, if not before.
sub index_scans
{
	my ($node) = @_;

	return $node->safe_psql('postgres', <<~'END');
		SET statement_timeout = '3min';
		DO $$ BEGIN
			WHILE (SELECT count(*) > 1 FROM pg_stat_activity WHERE backend_type = 'client backend') LOOP
				PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
			END LOOP;
		END $$;
		SELECT sum(pg_stat_get_numscans(c.oid))
		FROM pg_class AS c JOIN pg_am AS a ON a.oid = relam WHERE amname = 'flash';
		END
}

# The shards' searches must be exact.  The refusal is a LIKE pattern for the SQLSTATE and message.
sub functions_work_or_refuse
{
	my ($node, $refusal) = @_;

	is( $node->safe_psql('postgres', <<~'END'), 't|t', 'flash_search and a batch search all shards');
		SELECT is_truth($$SELECT q.id AS query_id, s.* FROM queries AS q,
				flash_search('items_v', q.v, 10, metric => 'l2', key => 'id') AS s$$),
			is_truth($$SELECT * FROM
				flash_search_batch('items_v', 'TABLE queries', 10, metric => 'l2', key => 'id')$$)
		END
	is( $node->safe_psql('postgres', <<~END),
		SELECT DISTINCT function, outcome FROM outcomes WHERE outcome NOT LIKE '$refusal' ORDER BY 1
		END
		"flash_search|no error\nflash_search_batch|no error", 'every other function says why not');
	is( $node->safe_psql('postgres', <<~'END'), 't', 'PageRank reads edges from all shards');
		SELECT count(*) = 9001 AND every(a.visits IS NOT DISTINCT FROM b.visits)
		FROM flash_pagerank('SELECT id, id % 97 FROM items ORDER BY id', walks => 10) AS a
			FULL JOIN flash_pagerank('SELECT id, id % 97 FROM local_copy', walks => 10) AS b USING (node)
		END
	is( $node->safe_psql('postgres', <<~'END'), "0\n0", 'a transaction searches, writes, and sees that');
		BEGIN;
		SELECT count(*) FROM flash_search('items_v', random_vector(0, 24), 1, key => 'id') WHERE id = 0;
		INSERT INTO items SELECT 0, random_vector(0, 24) FROM queries LIMIT 1;
		SELECT id FROM flash_search('items_v', random_vector(0, 24), 1, key => 'id');
		ROLLBACK;
		END
}

1;
