-- What ./dev demo shows, once the tables are loaded.
VACUUM ANALYZE items, queries;
SELECT count(*) AS items, max(cardinality(pixels)) AS dimensions FROM items \gset
SELECT count(*) AS queries FROM queries \gset

CREATE TABLE answers (method text, query int, distances float8[], ms float8);

-- Runs every query and notes its ten distances and its time, planning included.
CREATE PROCEDURE run_queries(method text) AS $$
DECLARE
	query queries;
	start timestamptz;
	distances float8[];
BEGIN
	FOR query IN TABLE queries LOOP
		start := clock_timestamp();
		EXECUTE 'SELECT ARRAY(SELECT pixels <-> $1 FROM items ORDER BY 1 LIMIT 10)'
		INTO distances USING query.pixels;
		INSERT INTO answers
		VALUES (method, query.id, distances, 1000 * extract(epoch FROM clock_timestamp() - start));
	END LOOP;
END $$ LANGUAGE plpgsql;

\echo
\echo :items pictures of :dimensions pixels.  First :queries queries without an index, for the exact answers.
CALL run_queries('exact scan');

\echo
\set ECHO queries
\timing on
CREATE INDEX items_pixels ON items USING flash (pixels);
SELECT flash_prewarm('items_pixels');
\timing off
\set ECHO none

\echo
SELECT rows, pg_size_pretty(page_bytes) AS index_pages, pg_size_pretty(image_bytes) AS image,
	pg_size_pretty(pg_table_size('items')) AS "table"
FROM flash_info('items_pixels');

SELECT kind(label) AS wanted FROM queries WHERE id = 1 \gset
\echo 'The pictures nearest to a' :wanted 'that is not in the table, and how they are found:'
\set ECHO queries
PREPARE nearest AS
SELECT id, kind(label), pixels <-> (SELECT pixels FROM queries WHERE id = 1) AS distance
FROM items ORDER BY distance LIMIT 5;
\set ECHO none
EXECUTE nearest;
EXPLAIN (COSTS OFF) EXECUTE nearest;

\echo 'OpenCL devices:'
SELECT name, type, usable FROM flash_devices();

-- The device is named, not left to "auto", so that each row of figures is what its label says.
SET flash.device = 'cpu';
CALL run_queries('flash on the CPU');
SELECT count(*) > 0 AS have_gpu FROM flash_devices() WHERE usable AND lower(type) = 'gpu' \gset
\if :have_gpu
	SET flash.device = 'gpu';
	CALL run_queries('flash on the GPU');
\else
	\echo 'There is no usable GPU, so the queries ran on the CPU.'
	\echo
\endif

-- A row is a hit if it is no farther than the exact tenth.
SELECT a.method, round(avg(hits) / 10, 3) AS "recall@10",
	round(percentile_cont(0.5) WITHIN GROUP (ORDER BY a.ms)::numeric, 2) AS "median ms a query"
FROM answers AS a
	JOIN answers AS exact ON exact.method = 'exact scan' AND exact.query = a.query,
	LATERAL (SELECT count(*) FROM unnest(a.distances) AS d WHERE d <= exact.distances[10]) AS h (hits)
GROUP BY a.method
ORDER BY a.method;
