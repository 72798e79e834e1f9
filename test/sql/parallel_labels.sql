-- A function that runs its caller's SQL keeps the query around it from running in parallel.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- A function that is given an index may also evaluate the index's expression and predicate.
SELECT proname, string_agg(DISTINCT proparallel::text, ', ') AS labels
FROM pg_proc AS p JOIN pg_depend ON (classid, objid) = (p.tableoid, p.oid) AND deptype = 'e'
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'flash') AND EXISTS (
	SELECT FROM unnest(proargnames[:pronargs]) AS name WHERE name ~ '^(index|filter|sources|.*_sql)$')
GROUP BY proname ORDER BY proname;

CREATE TABLE items (id int PRIMARY KEY, v real[]);
INSERT INTO items SELECT i, ARRAY[i, 0] FROM generate_series(1, 100) AS i;
CREATE INDEX items_v ON items USING flash (v);
ANALYZE items;

-- No setting can be changed during a parallel query.
CREATE FUNCTION is_even(id int) RETURNS boolean AS $$
BEGIN
	PERFORM set_config('application_name', 'is_even', true);
	RETURN id % 2 = 0;
END $$ LANGUAGE plpgsql;

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
EXPLAIN (COSTS OFF) SELECT count(*) FROM items WHERE v[1] > 50;

\set with_parallel_scan 'SELECT (SELECT count(*) FROM items WHERE v[1] > 50) AS scanned, count(*) AS found FROM'
:with_parallel_scan flash_search('items_v', '{7,0}', 3, filter => 'is_even(id)');
:with_parallel_scan flash_search('items_v', '{7,0}', 3, NULL::int, filter => 'is_even(id)');
:with_parallel_scan flash_search_batch('items_v', 'SELECT id, v FROM items WHERE is_even(id)', 1);
:with_parallel_scan flash_knn_graph('items_v', 1, sources => 'is_even(id)');
:with_parallel_scan flash_pairs('items_v', 2, metric => 'l2', filter => 'is_even(id)');
:with_parallel_scan flash_duplicates('items_v', 2, metric => 'l2', filter => 'is_even(id)');
:with_parallel_scan flash_pagerank('SELECT id, 2 FROM items WHERE is_even(id)');
