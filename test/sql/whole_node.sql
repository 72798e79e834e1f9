-- The plan node of a graph or a batch gives the rows that a Function Scan gives.
CREATE TABLE beads (id int PRIMARY KEY, v real[], label bigint, name text);
INSERT INTO beads SELECT id, ARRAY[id ^ 1.5, 1], nullif(id % 5, 0), 'b' || id FROM generate_series(1, 200) AS id;
CREATE INDEX beads_v ON beads USING flash (v);

-- Also as the first thing that a session does.
\c
EXPLAIN (COSTS OFF) SELECT target FROM flash_knn_graph('beads_v', 1) WHERE source = 1;
EXPLAIN (COSTS OFF) SELECT * FROM flash_knn_graph('beads_v', 1) WITH ORDINALITY;
EXPLAIN (COSTS OFF) SELECT edge FROM flash_knn_graph('beads_v', 1) AS edge;

-- In a temporary file, and with keys that are NULL, repeated or passed by reference.
SET work_mem = '64kB';
CREATE FUNCTION compare(call text, OUT rows int, OUT are_equal boolean) AS $$
BEGIN
	EXECUTE format('SELECT cardinality(node), node = usual FROM '
		'(SELECT array_agg((a, b, c, d) ORDER BY a, b, c, d) FROM %1$s AS f (a, b, c, d)) AS x (node), '
		'(SELECT array_agg((a, b, c, d) ORDER BY a, b, c, d) FROM %1$s WITH ORDINALITY AS f (a, b, c, d)) '
		'AS y (usual)', call) INTO rows, are_equal;
END $$ LANGUAGE plpgsql;
SELECT compare.* FROM unnest(ARRAY[
	$$flash_knn_graph('beads_v', 50, 'l2')$$,
	$$flash_knn_graph('beads_v', 7, 'l2', key => 'label')$$,
	$$flash_knn_graph('beads_v', 2, NULL::text, 'l2', key => 'name')$$,
	$$flash_search_batch('beads_v', 'SELECT 1, v FROM beads', 3, NULL::int, 'l2')$$,
	$$flash_search_batch('beads_v', 'SELECT 1, ''{1,1}''', 1, 'l2')$$]) AS call, compare(call);

-- It is called again for new arguments, and only then.
SELECT k, count(*) FROM generate_series(1, 3) AS k, flash_knn_graph('beads_v', k, 'l2') GROUP BY k ORDER BY k;
BEGIN;
SELECT pg_stat_get_xact_numscans('beads_v'::regclass) AS before \gset
SELECT n, ARRAY(SELECT target FROM flash_knn_graph('beads_v', 2, 'l2') WHERE source = n ORDER BY rank)
FROM unnest('{1,100,200}'::int[]) AS n;
SELECT pg_stat_get_xact_numscans('beads_v'::regclass) - :before AS calls;

DECLARE edges SCROLL CURSOR FOR SELECT * FROM flash_knn_graph('beads_v', 2, 'l2') WHERE source = 1;
FETCH ALL edges;
FETCH BACKWARD 2 edges;
UPDATE beads SET label = target FROM flash_knn_graph('beads_v', 1, 'l2') WHERE id = source AND id < 3
RETURNING id, label;

-- With settings of its own, a function is called through a wrapper.
ALTER FUNCTION flash_knn_graph(regclass, integer, text, text, float8, text, text, boolean) SET flash.recall = 1;
SELECT * FROM compare($$flash_knn_graph('beads_v', 2, 'l2')$$);
ROLLBACK;
