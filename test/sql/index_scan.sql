-- A scan fills its LIMIT, in order, and in the end gives every row once.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int, tenant int, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO items SELECT id, 1, topic_vector(id, id % 4, 24) FROM generate_series(1, 9990) AS id;
SELECT topic_vector(0, 0, 24) AS query, topic_vector(0, 0, 24, scale => -3) AS far,
	random_vector(0, 24, 0) AS zero \gset
INSERT INTO items
SELECT id, 7, topic_vector(id, 0, 24, scale => -3) FROM generate_series(9991, 10020) AS id;
CREATE INDEX items_v ON items USING flash (v) WITH (buckets = lsh);
ANALYZE items;
\set one 'SELECT topic_vector(0, 0, 24)'

-- recall() raises an error unless the index is used and the LIMIT is filled.  A filter that only
-- a few far rows pass, one that fewer than k pass, and a long LIMIT:
SELECT operator, recall('items_v', operator, :'one', 20, 'tenant = 7') >= 0.9 AS filtered,
	(SELECT sorted(given) = exact FROM both_answers('items_v', operator, :'one', 50, 'tenant = 7')) AS all_30,
	recall('items_v', operator, :'one', 5000) >= 0.95 AS long
FROM dense_operators;

-- Pages follow one another.
PREPARE page AS SELECT id FROM items ORDER BY v <=> :'query' LIMIT 10 OFFSET 500;
SELECT scans_of('EXECUTE page');
CREATE TABLE page AS EXECUTE page;
SELECT ARRAY(TABLE page) = (ARRAY(SELECT id FROM items ORDER BY v <=> :'query' LIMIT 510))[501:] AS ok;

-- One scan, begun again for each query, answers as separate scans do.
CREATE TABLE queries AS
SELECT i, CASE WHEN i % 5 > 0 THEN topic_vector(-i, i % 4, 24) END AS v FROM generate_series(1, 20) AS i;
ANALYZE queries;
CREATE VIEW joined AS
SELECT i, distance
FROM queries, LATERAL (SELECT items.v <-> queries.v FROM items ORDER BY 1 LIMIT 10) AS s (distance);
SELECT scans_of('TABLE joined');
SELECT count(*), count(distance) FROM joined;
SELECT ARRAY(SELECT distance FROM joined WHERE distance IS NOT NULL ORDER BY 1) =
	ARRAY(SELECT unnest(given) FROM both_answers('items_v', '<->',
		'SELECT v FROM queries WHERE v IS NOT NULL', 10, 'true') ORDER BY 1) AS ok;

-- Nor does it keep memory from one to the next, as a scan or as a function.
CREATE FUNCTION growth(search text) RETURNS bigint AS $$
DECLARE
	bytes bigint;
BEGIN
	EXECUTE format('SELECT max(used) - min(used) FROM (SELECT (SELECT sum(used_bytes)
			FROM pg_backend_memory_contexts WHERE i %% 500 = 0) AS used
		FROM generate_series(1, 1000) AS i, random_vector(i, 24) AS q, LATERAL %s AS s) AS s', search)
	INTO bytes;
	RETURN bytes;
END $$ LANGUAGE plpgsql;
SELECT growth('(SELECT id FROM items ORDER BY v <-> q LIMIT 1)') < 100000 AS scan,
	growth($$flash_search('items_v', q, 1, key => 'id')$$) < 100000 AS function;

-- A new row is found by the very next query.
INSERT INTO items VALUES (0, 1, :'query');
SELECT id FROM items ORDER BY v <-> :'query' LIMIT 1;

-- The 2,000 nearest rows are dead, and still in the index.
DELETE FROM items WHERE id IN (SELECT id FROM items ORDER BY (v <=> :'query') + 0 LIMIT 2000);
SELECT operator, recall('items_v', operator,
	'SELECT topic_vector(-i, 0, 24) FROM generate_series(0, 9) AS i') >= 0.95 AS ok
FROM dense_operators;

-- 5,000 copies of one vector overflow every reservoir, but hide neither each other nor the rest.
TRUNCATE items;
INSERT INTO items SELECT id, 1, topic_vector(id, id % 4, 24) FROM generate_series(1, 2000) AS id;
INSERT INTO items SELECT id, 2, :'query' FROM generate_series(2001, 7000) AS id;
REINDEX INDEX items_v;
SELECT is_exact('items_v', '<->', :'one', 5000) AS copies,
	recall('items_v', '<->', :'one', 20, 'tenant = 1') >= 0.9 AS behind_them,
	recall('items_v', '<->', 'SELECT topic_vector(-i, i % 4, 24) FROM generate_series(1, 20) AS i')
		>= 0.95 AS elsewhere;

-- NULL rows and zero vectors, in the image and after it.
DELETE FROM items WHERE id > 2200;
INSERT INTO items SELECT id, 3, CASE WHEN id % 2 = 0 THEN :'zero'::real[] END FROM generate_series(1, 60) AS id;
REINDEX INDEX items_v;
INSERT INTO items SELECT id, 4, (ARRAY[:'zero', :'far', NULL])[id % 3 + 1]::real[] FROM generate_series(1, 60) AS id;
SELECT rows, null_rows, segments > 0 AS has_image, unfolded_rows > 0 AS has_newer FROM flash_info('items_v');
SELECT operator, is_exact('items_v', operator, :'one', 100, 'tenant = 3') AS ok FROM dense_operators;

CREATE VIEW complete AS
SELECT operator, is_complete('items_v', operator, :'query') AS near,
	is_complete('items_v', operator, :'far') AS far, is_complete('items_v', operator, :'zero') AS zero
FROM dense_operators;
TABLE complete;

-- From zero, every cosine is NaN, so any row may come first.
SELECT pages_read('items_v', '<=>', format('SELECT %L', :'zero')) < 10 AS few_read;

-- However many rows are missed at first, none is lost.
SET flash.recall = 0.1;
TABLE complete;
SET flash.probes = 1;
TABLE complete;
RESET flash.probes;
RESET flash.recall;

-- A query that turns out to be NULL gives all rows.
SET enable_sort = off;
CREATE VIEW unordered AS
SELECT tenant FROM items ORDER BY v <-> (SELECT v FROM queries WHERE i = 5) LIMIT 5000;
SELECT scans_of('TABLE unordered'), (SELECT count(*) FROM unordered) = (SELECT count(*) FROM items) AS ok;

-- No row; then only NULLs, so that the index has no dimensions yet.
TRUNCATE items;
SELECT is_complete('items_v', '<=>', :'query');
INSERT INTO items SELECT id FROM generate_series(1, 1000) AS id;
SELECT is_complete('items_v', '<=>', :'query');
INSERT INTO items VALUES (0, 1, '{1,2}');
SELECT is_complete('items_v', '<=>', '{3,4}');

-- A cursor that scrolls or outlives its transaction.
INSERT INTO items SELECT id, 1, ARRAY[id, 0] FROM generate_series(2, 9) AS id;
BEGIN;
SELECT scans_of($$DECLARE c SCROLL CURSOR FOR SELECT id FROM items ORDER BY v <-> '{9,0}'$$);
DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT id FROM items ORDER BY v <-> '{9,0}';
FETCH 3 FROM c;
FETCH PRIOR FROM c;
COMMIT;
FETCH 2 FROM c;
