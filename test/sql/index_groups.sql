-- The nearest groups and the ranks of the nearest rows: DISTINCT, GROUP BY and window functions.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/groups.sql

-- A document has five similar chunks.  One chunk is zero, and so are all those of document 3.
CREATE TABLE chunks WITH (autovacuum_enabled = off) AS
SELECT id, id / 5 AS doc, id % 2 AS side, 'l' || id % 3 AS lang, 2000 + id % 23 AS year,
	topic_vector(id, id / 5, 8, 0.5, (id <> 7 AND id / 5 <> 3)::int) AS v
FROM generate_series(0, 5999) AS id;
CREATE INDEX ON chunks USING flash (v, lang) WITH (buckets = lsh);
CREATE TABLE docs AS SELECT id, 'title ' || id AS title, id % 4 AS shelf FROM generate_series(0, 1199) AS id;
ALTER TABLE docs ADD PRIMARY KEY (id);
CREATE TABLE tags AS SELECT id AS doc, tag FROM docs, generate_series(1, 3) AS tag;
CREATE INDEX ON tags (doc);

-- Every document is in all partitions.  One has its columns in another order, and one has no index.
CREATE TABLE parts (id int, doc int, v real[]) PARTITION BY LIST ((id % 5));
CREATE TABLE parts_a (v real[], doc int, id int);
ALTER TABLE parts ATTACH PARTITION parts_a FOR VALUES IN (0, 1);
CREATE TABLE parts_b PARTITION OF parts DEFAULT PARTITION BY RANGE (id);
CREATE TABLE parts_b1 PARTITION OF parts_b FOR VALUES FROM (0) TO (100);
CREATE TABLE parts_b2 PARTITION OF parts_b DEFAULT;
INSERT INTO parts SELECT id, doc, v FROM chunks;
CREATE INDEX ON parts_a USING flash (v);
CREATE INDEX ON parts_b2 USING flash (v);
CREATE TABLE queries AS SELECT id, random_vector(-id, 8) AS v FROM generate_series(1, 9) AS id;
ALTER TABLE queries ADD PRIMARY KEY (id);
ANALYZE chunks, queries, docs, tags, parts;
SELECT random_vector(1, 8) AS q \gset

-- The first query of a connection, which has yet to load the library.
\connect
EXPLAIN (COSTS OFF) SELECT doc, min(v <-> '{1,0,0,0,0,0,0,0}') FROM test.chunks
GROUP BY doc HAVING min(v <-> '{1,0,0,0,0,0,0,0}') < 0.7 ORDER BY 2, doc LIMIT 5;
SET search_path = test, public;
SET jit = off;
SET flash.device = cpu;
\pset format unaligned

-- A group's least distance, or its best row, is the true one at any recall.
SET flash.recall = 0.1;
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc FROM chunks GROUP BY doc ORDER BY min($1 <#> v) LIMIT $2 OFFSET 15'),
	('SELECT doc + side, 1 - min(v <=> $1) FROM chunks GROUP BY doc, side ORDER BY min(v <=> $1) LIMIT $2'),
	('SELECT year, min(v <=> $1) FROM chunks GROUP BY year ORDER BY 2 LIMIT $2'),
	('SELECT doc::text, min(v <-> $1) FROM chunks WHERE lang = ''l1'' AND id > 99 GROUP BY 1 ORDER BY 2 LIMIT $2'),
	('SELECT doc, lang, min(v <=> $1) FROM chunks WHERE lang = ''l1'' GROUP BY 1, 2 ORDER BY 2, 3, 1 DESC LIMIT $2'),
	('SELECT d.*, min(v <=> $1) AS m FROM docs AS d JOIN chunks ON d.id = doc GROUP BY d.id ORDER BY m LIMIT $2'),
	('SELECT title, min(v <=> $1) FROM chunks JOIN docs AS d ON d.id = doc WHERE shelf > 1 GROUP BY d.id, title ORDER BY 2 LIMIT $2'),
	('SELECT doc, tag, min(v <=> $1) FROM chunks LEFT JOIN tags USING (doc) GROUP BY 1, 2 ORDER BY 3, 2 DESC LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM parts GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM (SELECT doc, v FROM chunks UNION ALL SELECT -doc, v FROM parts) AS s GROUP BY 1 ORDER BY 2, 1 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc HAVING min(v <=> $1) < 0.1 ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM parts GROUP BY doc HAVING (SELECT 0.1::real) >= min(v <=> $1) ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc HAVING min(v <=> $1) > 0.1 AND doc > 9 ORDER BY 2 LIMIT $2'),
	('SELECT * FROM (SELECT doc, min(v <=> $1) AS d FROM chunks GROUP BY doc) AS s JOIN docs ON id = doc ORDER BY d LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) doc, id, v <=> $1 AS d FROM chunks ORDER BY doc, d) AS s ORDER BY d LIMIT $2'),
	('SELECT id FROM (SELECT DISTINCT ON (doc) *, v <=> $1 AS d FROM parts ORDER BY doc, d) AS s WHERE d < 0.1 ORDER BY d LIMIT $2'),
	('WITH s AS (SELECT DISTINCT ON (doc) id, tag, v <=> $1 AS d FROM chunks JOIN tags USING (doc) ORDER BY doc, d, tag DESC) TABLE s ORDER BY d LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT id, v <=> $1 AS d FROM chunks JOIN tags USING (doc)) AS s ORDER BY d LIMIT $2'),
	('SELECT DISTINCT ON (d) v <=> $1 AS d, id, tag FROM chunks JOIN tags USING (doc) ORDER BY d, tag DESC LIMIT $2'),
	('SELECT doc, min(v <=> q) FROM chunks, (SELECT v FROM queries WHERE id = 7) AS s (q) GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT k, s.* FROM generate_series(1, 2) AS k, LATERAL (SELECT doc, min(v <=> $1) FROM chunks WHERE side = k - 1 GROUP BY 1 ORDER BY 2 LIMIT k * $2) AS s')
) AS statements (statement), compared(statement, :'q'::real[]);

-- Partitions that are grouped and joined one by one, and parallel plans, are no obstacle.
SET enable_partitionwise_aggregate = on;
SET enable_partitionwise_join = on;
SET min_parallel_table_scan_size = 0;
CREATE TABLE shards (LIKE parts) PARTITION BY HASH (doc);
CREATE TABLE shards_0 PARTITION OF shards FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shards_1 PARTITION OF shards FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO shards TABLE parts;
CREATE INDEX ON shards USING flash (v);
CREATE INDEX ON shards (doc);
ANALYZE shards;
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, min(v <=> $1) FROM shards GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT b.id, min(a.v <=> $1) FROM shards AS a JOIN shards AS b USING (doc) GROUP BY 1 ORDER BY 2, 1 LIMIT $2')
) AS statements (statement), compared(statement, :'q'::real[]);
RESET enable_partitionwise_aggregate;
RESET enable_partitionwise_join;
RESET min_parallel_table_scan_size;

-- By similarity.  NaN is the greatest number, so max() prefers it and min() skips it.
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, max(1 - (v <=> $1)) FROM chunks GROUP BY doc ORDER BY 2 DESC, 1 LIMIT $2'),
	('SELECT doc, max(1 - (v <=> $1)) FROM parts GROUP BY doc HAVING max(1 - (v <=> $1)) > 0.9 ORDER BY 2 DESC, 1 LIMIT $2'),
	('SELECT doc, 1 - min(v <=> $1) FROM chunks WHERE doc > 3 GROUP BY doc ORDER BY 2 DESC LIMIT $2'),
	('SELECT doc, 1 - min(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 DESC LIMIT $2'),
	('SELECT doc, 1 - min(v <=> $1) FROM chunks WHERE doc > 3 GROUP BY doc HAVING 1 - min(v <=> $1) > 0.9 ORDER BY 2 DESC LIMIT $2'),
	('SELECT doc, 1 - min(v <=> $1) FROM chunks GROUP BY doc HAVING 1 - min(v <=> $1) > 0.9 ORDER BY 2 DESC LIMIT $2'),
	('SELECT doc, min(v <-> $1) FROM parts GROUP BY doc ORDER BY round(min(v <-> $1)::numeric, 1), 1 LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) id, -(v <#> $1) AS s FROM chunks ORDER BY doc, s DESC) AS s ORDER BY s DESC LIMIT $2')
) AS statements (statement), compared(statement, :'q'::real[]);

-- The nearest rows do not decide these, or all rows are likely to be needed.
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, min(v <=> $1), count(*) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc HAVING count(*) > 1 ORDER BY 2 LIMIT $2'),
	('SELECT doc, max(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 DESC LIMIT $2'),
	('SELECT doc, 1 - min(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc, 1 - max(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 DESC LIMIT $2'),
	('SELECT doc, min(v) <=> $1 FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FILTER (WHERE side = 1) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY ROLLUP (doc) ORDER BY 2, 1 LIMIT $2'),
	('SELECT lang, min(v <=> $1) FROM chunks GROUP BY lang ORDER BY 2 LIMIT $2'),
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc HAVING sin(min(v <=> $1)) < 0.1 ORDER BY 2 LIMIT $2'),
	('SELECT d.id, min(v <=> $1) FROM docs AS d LEFT JOIN chunks ON d.id = doc + 9 GROUP BY 1 ORDER BY 2 LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) id, v <=> $1 AS d FROM chunks ORDER BY doc, id) AS s ORDER BY d LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) v <=> $1 AS d FROM chunks ORDER BY doc, d DESC) AS s ORDER BY d LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) v <=> $1 AS d FROM chunks ORDER BY doc, d OFFSET 600) AS s ORDER BY d LIMIT $2')
) AS statements (statement), compared(statement, :'q'::real[]);

-- Only the ranks can do without the rows that follow.
SELECT compared.*, statement FROM (VALUES
	('SELECT id, count(*) OVER (ORDER BY v <=> $1) FROM chunks ORDER BY v <=> $1 LIMIT $2'),
	('SELECT id, lead(id) OVER (ORDER BY v <=> $1) FROM chunks ORDER BY v <=> $1 LIMIT $2'),
	('SELECT id, rank() OVER (ORDER BY v <=> $1), rank() OVER (ORDER BY id) FROM chunks ORDER BY v <=> $1 LIMIT $2'),
	('SELECT id, rank() OVER (PARTITION BY doc ORDER BY v <=> $1) FROM chunks ORDER BY 2, 1 LIMIT $2'),
	('SELECT id, rank() OVER (ORDER BY v <=> $1) FROM chunks ORDER BY 2 DESC, 1 LIMIT $2')
) AS statements (statement), LATERAL (SELECT plan LIKE '%TopK%' AS has_topk, same FROM compared(statement, :'q'::real[])) AS compared;

-- These may miss rows, unless the recall is 1.
SET flash.recall = 1;
SELECT compared.*, statement FROM (VALUES
	('SELECT DISTINCT id, lang, v, v <=> $1 AS d FROM chunks ORDER BY d LIMIT $2'),
	('SELECT DISTINCT id, v <=> $1 AS d FROM chunks JOIN tags USING (doc) WHERE tag > 1 AND lang = ''l1'' ORDER BY d LIMIT $2 OFFSET 5'),
	('SELECT DISTINCT id, tag / 2, v <=> $1 AS d FROM parts JOIN tags USING (doc) ORDER BY d, 2 DESC LIMIT $2'),
	('SELECT DISTINCT ON (d, id) id, doc + 1, v <=> $1 AS d FROM chunks JOIN tags USING (doc) ORDER BY d LIMIT $2'),
	('SELECT id + 1, v <=> $1 AS d FROM chunks JOIN tags USING (doc) GROUP BY id, d ORDER BY d LIMIT $2'),
	('SELECT id, rank() OVER (ORDER BY v <=> $1) FROM chunks ORDER BY v <=> $1 LIMIT $2'),
	('SELECT id, row_number() OVER (ORDER BY v <#> $1) AS place FROM chunks ORDER BY place LIMIT least($2, 30) * 2'),
	('SELECT tag, rank() OVER w, dense_rank() OVER w FROM chunks JOIN tags USING (doc) WINDOW w AS (ORDER BY v <=> $1) ORDER BY 2, -tag LIMIT $2 OFFSET 4'),
	('SELECT id, tag, row_number() OVER (ORDER BY v <=> $1, tag DESC) FROM parts JOIN tags USING (doc) ORDER BY v <=> $1 LIMIT $2')
) AS statements (statement), compared(statement, :'q'::real[]);
RESET flash.recall;

-- Groups with only NULLs come first in a descending order.  It takes all rows to find them.
UPDATE chunks SET v = NULL WHERE doc = 4 OR id = 31;
CREATE VIEW descending AS SELECT compared.*, statement FROM (VALUES
	('SELECT doc, max(1 - (v <=> $1)) FROM chunks GROUP BY doc ORDER BY 2 DESC, 1 LIMIT $2'),
	('SELECT doc, max(1 - (v <=> $1)) FROM chunks GROUP BY doc ORDER BY 2 DESC NULLS LAST, 1 LIMIT $2'),
	('SELECT doc, max(1 - (v <=> $1)) FROM chunks WHERE v IS NOT NULL GROUP BY doc ORDER BY 2 DESC, 1 LIMIT $2'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) id, 1 - (v <=> $1) AS s FROM chunks ORDER BY doc, s DESC, id) AS s WHERE s > 0.9 ORDER BY s DESC, id LIMIT $2')
) AS statements (statement), compared(statement, :'q'::real[]);
TABLE descending;
ANALYZE chunks;
TABLE descending LIMIT 3;

-- In an ascending order they come last, after those with only NaN.  The groups overflow the memory.
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, min(v <=> $1) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2 OFFSET 1195'),
	('SELECT * FROM (SELECT DISTINCT ON (doc) id, v <=> $1 AS d FROM chunks ORDER BY doc, d, id DESC) AS s ORDER BY d LIMIT $2 OFFSET 1195')
) AS statements (statement), compared(statement, :'q'::real[]);

-- Pages have each row once, and are sorted, whether or not they are beyond that memory.
SET flash.recall = 0.1;
CREATE FUNCTION page(start int) RETURNS TABLE (id int, distance float8) AS $$
DECLARE
	statement text := 'SELECT DISTINCT id, v <=> random_vector(1, 8) FROM chunks JOIN tags USING (doc)
		ORDER BY 2 LIMIT 100 OFFSET ' || start;
BEGIN
	ASSERT search_of(statement) = 'approximate';
	RETURN QUERY EXECUTE statement;
END $$ LANGUAGE plpgsql;
WITH pages AS (SELECT array_agg(id) AS ids, array_agg(distance) AS distances
	FROM generate_series(0, 900, 100) AS start, page(start) GROUP BY start)
SELECT count(*), count(DISTINCT id), every(distances = sorted(distances)) FROM pages, unnest(ids) AS id;
RESET work_mem;
RESET hash_mem_multiplier;

-- Sets and sparse vectors.
CREATE TABLE words WITH (autovacuum_enabled = off) AS
SELECT id, id / 3 AS doc, s, (SELECT '{' || string_agg(i || ':1', ',') || '}/1000000'
	FROM (SELECT DISTINCT unnest(s) % 1000000 + 1 ORDER BY 1) AS indices (i))::flash_sparse AS w
FROM generate_series(1, 3000) AS id, topic_set(id, id / 60, 12) AS s;
CREATE INDEX ON words USING flash (s);
CREATE INDEX ON words USING flash (w);
ANALYZE words;
SET flash.recall = 1;
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, min(s <%> $1) FROM words GROUP BY doc ORDER BY 2, 1 LIMIT $2'),
	('SELECT DISTINCT doc, s <%> $1 FROM words ORDER BY 2, 1 LIMIT $2')
) AS statements (statement), compared(statement, (SELECT s FROM words WHERE id = 100));
SELECT compared.*, statement FROM (VALUES
	('SELECT doc, min(w <=> $1) FROM words GROUP BY doc ORDER BY 2, 1 LIMIT $2'),
	('SELECT DISTINCT doc, w <=> $1 FROM words ORDER BY 2, 1 LIMIT $2')
) AS statements (statement), compared(statement, (SELECT w FROM words WHERE id = 100));
