-- A search stays within work_mem however far it is read, and still gives the right rows.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- A few rows are NULL or zero.  In "copies" all the others tie.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, v AS dense, flash_sparse_from_arrays('{1,2,3,4,5,6}', v, 6) AS sparse,
	CASE WHEN v IS NOT NULL THEN ARRAY[id % 7, id % 11, id % 13, id % 17 + 20] END AS tags,
	CASE WHEN id % 4999 > 0 THEN '{1,2}'::real[] END AS copies
FROM generate_series(1, 16000) AS id,
	LATERAL (SELECT CASE WHEN id % 4999 > 0 THEN random_vector(id, 6, sign(id % 3001)) END OFFSET 0) AS s (v);
CREATE INDEX dense ON items USING flash (dense) WITH (buckets = learned);
CREATE INDEX sparse ON items USING flash (sparse) WITH (buckets = lsh);
CREATE INDEX tags ON items USING flash (tags);
CREATE INDEX copies ON items USING flash (copies);
ANALYZE items;
SET work_mem = '512kB';
SET enable_sort = off;
SET enable_seqscan = off;

CREATE VIEW searches (index, distance) AS VALUES
	('dense'::regclass, $$dense <=> '{1,2,3,4,5,6}'$$), ('sparse', $$sparse <-> '{1:1,4:-1}/6'$$),
	('tags', $$tags <%> '{1,2,3,4,5,6,7}'$$), ('copies', $$copies <-> '{1,3}'$$);

-- Reads a cursor to its end.  Gives its rows, and the most kilobytes that its search was seen to use.
CREATE FUNCTION read_all(index regclass, statement text, OUT ids int[], OUT distances float8[],
	OUT kilobytes float8) AS $$
DECLARE
	declaration text := 'DECLARE reading NO SCROLL CURSOR FOR ' || statement;
	fetched record;
BEGIN
	CALL assert_scans(index, declaration);
	EXECUTE declaration;
	LOOP
		FOR fetched IN EXECUTE 'FETCH 500 FROM reading' LOOP
			ids := ids || fetched.id;
			distances := distances || fetched.d;
		END LOOP;
		EXIT WHEN NOT FOUND;
		SELECT greatest(kilobytes, sum(used_bytes) / 1024) INTO kilobytes FROM pg_backend_memory_contexts
		WHERE name IN ('flash search', 'flash view', 'Caller tuples') OR name LIKE 'TupleSort %';
	END LOOP;
	EXECUTE 'CLOSE reading';
END $$ LANGUAGE plpgsql;

-- Whether these are the rows of a sequential scan, each with its own distance.
CREATE FUNCTION is_same(ids int[], distances float8[], distance text, condition text, OUT same boolean)
SET enable_indexscan = off SET work_mem = '16MB' AS $$
BEGIN
	EXECUTE format('SELECT every((given.id, given.d) IS NOT DISTINCT FROM (exact.id, exact.d)) '
		'AND count(*) = count(DISTINCT exact.id) FROM unnest($1, $2) AS given (id, d) '
		'FULL JOIN (SELECT id, %s AS d FROM items WHERE %s) AS exact ON given.id = exact.id',
		distance, condition)
	INTO same USING ids, distances;
END $$ LANGUAGE plpgsql;

-- In order.  A sort of the rows' TIDs and distances in memory would take about 1 MB.
SELECT index, cardinality(ids) AS rows, is_same(ids, distances, distance, 'true'),
	distances = sorted(distances) AS sorted, kilobytes BETWEEN 32 AND 512 AS within_work_mem
FROM searches, read_all(index, format('SELECT id, %s AS d FROM items ORDER BY d', distance));

-- In order within a threshold, and in any order.
SELECT index, statement, is_same(ids, distances, distance, distance || ' < 1.7'),
	kilobytes BETWEEN 32 AND 512 AS within_work_mem
FROM searches, unnest('{"WHERE %1$s < 1.7 ORDER BY d", "WHERE %1$s < 1.7"}'::text[]) AS statement,
	read_all(index, format('SELECT id, %1$s AS d FROM items ' || statement, distance))
WHERE index <> 'copies'::regclass;

-- The order of an approximate search does not depend on the limit, before or after it measures the rest.
CREATE FUNCTION page(index regclass, distance text, first int, size int) RETURNS SETOF int AS $$
DECLARE
	search text := format('SELECT id FROM items ORDER BY %s LIMIT %s OFFSET %s', distance, size, first);
BEGIN
	CALL assert_scans(index, search);
	RETURN QUERY EXECUTE search;
END $$ LANGUAGE plpgsql;

SET flash.recall = 0.6;
SELECT index, count(*) AS rows, count(DISTINCT id) AS distinct_rows
FROM searches, (VALUES (0, 500), (500, 2000), (2500, 2500), (5000, 20000)) AS pages (first, size),
	page(index, distance, first, size) AS id
GROUP BY index ORDER BY index;
RESET flash.recall;
SELECT k, recall('dense', '<=>', 'SELECT random_vector(-i, 6) FROM generate_series(1, 3) AS i', k) >= 0.95 AS recall
FROM unnest('{3000, 8000}'::int[]) AS k;

-- A top 10 measures few rows.  The rows with NULL are found without a pass over the index's pages.
SELECT pages_read('dense', '<=>', 'SELECT random_vector(-i, 6) FROM generate_series(1, 3) AS i') < 30 AS few_rows;
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('sparse'::regclass) AS before \gset
SELECT array_agg(id ORDER BY id) AS last FROM page('sparse', $$sparse <-> '{1:1}/6'$$, 15997, 10) AS id;
SELECT pg_stat_get_xact_blocks_fetched('sparse'::regclass) - :before < 30 AS few_pages,
	pg_relation_size('sparse') / 8192 > 1000 AS of_many;
COMMIT;

-- Without an image, every answer comes from the index's pages.
SET flash.max_image_size = 0;
SET client_min_messages = error;
CREATE INDEX bare ON items USING flash (dense);
DROP VIEW searches;
DROP INDEX dense;
SELECT is_same(ids, distances, distance, 'true'), distances = sorted(distances) AS sorted,
	kilobytes BETWEEN 32 AND 512 AS within_work_mem, (SELECT segments FROM flash_info('bare'))
FROM (VALUES ($$dense <=> '{1,2,3,4,5,6}'$$)) AS s (distance),
	read_all('bare', format('SELECT id, %s AS d FROM items ORDER BY d', distance));

