-- Approximation decides which rows fill an ORDER BY distance LIMIT k, and nothing else.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Data without structure, and a low recall, make the index find many near rows after farther ones.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, id % 8 AS tenant, random_vector(id, 32) AS v FROM generate_series(1, 8000) AS id;
CREATE INDEX items_v ON items USING flash (v, tenant);
CREATE TABLE parts (LIKE items) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts TABLE items;
CREATE INDEX ON parts USING flash (v);
ANALYZE items, parts;
SET flash.recall = 0.3;

-- D stands for the distance from a query, and Q for the query.
CREATE FUNCTION filled(statement text, seed int) RETURNS text
RETURN regexp_replace(regexp_replace(statement, '\mD\M', '(v <=> Q)', 'g'), '\mQ\M',
	format('random_vector(%s, 32)', -seed), 'g');

-- How a statement searches, and for how many of five queries it gives sorted and exact distances.
CREATE FUNCTION trial(statement text, OUT search text, OUT sorted int, OUT exact int) AS $$
DECLARE
	given float8[];
	expected float8[];
BEGIN
	SELECT search_of(filled(statement, 0)), 0, 0 INTO search, sorted, exact;
	FOR seed IN 1..5 LOOP
		EXECUTE format('SELECT ARRAY(%s)', filled(statement, seed)) INTO given;
		SET LOCAL enable_indexscan = off;
		EXECUTE format('SELECT ARRAY(%s)', filled(statement, seed)) INTO expected;
		RESET enable_indexscan;
		sorted := sorted + (given = sorted(given))::int;
		exact := exact + (given = expected)::int;
	END LOOP;
END $$ LANGUAGE plpgsql;

-- These miss rows, and are sorted all the same.
SELECT statement, search, sorted, exact < 5 AS misses FROM (VALUES
	('SELECT D FROM items ORDER BY 1 LIMIT 200'),
	('SELECT D FROM items ORDER BY 1, id LIMIT 200 OFFSET 100'),
	('SELECT D FROM items WHERE D < 0.65 ORDER BY 1 LIMIT 500'),
	('SELECT D FROM items WHERE flash_within(v, Q, 0.65) ORDER BY 1 LIMIT 500'),
	('SELECT DISTINCT D FROM items ORDER BY 1 LIMIT 200'),
	('SELECT D + rank() OVER (ORDER BY D) FROM items ORDER BY D LIMIT 200'),
	('SELECT D FROM parts ORDER BY 1 LIMIT 2000')
) AS statements (statement), trial(statement);
SELECT search, sorted FROM trial('SELECT D FROM items WHERE tenant = 3 ORDER BY tenant, 1 LIMIT 900');

-- These miss none.
SET enable_sort = off;
SELECT statement, trial.* FROM (VALUES
	('SELECT D FROM items WHERE tenant = 3 ORDER BY 1'),
	('SELECT D FROM items WHERE tenant = 3 ORDER BY 1 LIMIT NULL'),
	('SELECT D FROM parts WHERE D < 0.65 ORDER BY 1'),
	('SELECT D FROM items ORDER BY 1 LIMIT 200 FOR UPDATE'),
	('SELECT D FROM items ORDER BY 1 FETCH FIRST 200 ROWS WITH TIES'),
	('SELECT min(D) FROM items GROUP BY id / 2 ORDER BY 1 LIMIT 200'),
	('SELECT D + count(*) OVER (ORDER BY D) FROM items ORDER BY D LIMIT 200'),
	('SELECT count(*) FROM items WHERE flash_within(v, Q, 0.65)')
) AS statements (statement), trial(statement);

-- A LIMIT that turns out to be NULL is none.
PREPARE nearest (bigint) AS
SELECT a = sorted(a) AS sorted, cardinality(a) AS rows
FROM (SELECT ARRAY(SELECT v <=> random_vector(0, 32) FROM items ORDER BY 1 LIMIT $1)) AS s (a);
SET plan_cache_mode = force_generic_plan;
SELECT search_of('EXECUTE nearest (NULL)');
EXECUTE nearest (NULL);
EXECUTE nearest (-1);
RESET plan_cache_mode;

-- A loop reads through a cursor.
SELECT is_complete('items_v', '<=>', random_vector(0, 32)::text);
RESET enable_sort;

-- Set operations merge their sorted inputs.
SET enable_hashagg = off;
\set top_k '(SELECT v <=> random_vector(0, 32), id FROM items WHERE v <=> random_vector(0, 32) < 0.65 ORDER BY 1 LIMIT 500)'
SELECT search_of(:'top_k'), (SELECT count(*) FROM (:top_k UNION :top_k) AS s) = count(*) AS union,
	(SELECT count(*) FROM (:top_k INTERSECT :top_k) AS s) = count(*) AS intersect,
	NOT EXISTS (:top_k EXCEPT :top_k) AS except, count(*) > 50 AS has_rows
FROM :top_k AS s;
RESET enable_hashagg;

-- Pages, each from a statement of its own, have each row once.
CREATE FUNCTION paged(relation regclass, between_pages text = 'SELECT', OUT rows int, OUT distinct_rows int)
AS $$
DECLARE
	page text := filled(format('SELECT id FROM %s ORDER BY D LIMIT 1000 OFFSET ', relation), 1);
	ids int[] := '{}';
BEGIN
	FOR start IN 0..8000 BY 1000 LOOP
		ASSERT search_of(page || start) = 'approximate';
		EXECUTE format('SELECT $1 || ARRAY(%s)', page || start) INTO ids USING ids;
		EXECUTE between_pages;
	END LOOP;
	SELECT count(*), count(DISTINCT id) INTO rows, distinct_rows FROM unnest(ids) AS id;
END $$ LANGUAGE plpgsql;
SELECT * FROM paged('items') UNION ALL SELECT * FROM paged('parts');

-- A prepared statement keeps to custom plans, since a generic one could search where they sort.
CREATE INDEX items_id ON items (id);
PREPARE page (int, int) AS
SELECT FROM items WHERE id > $1 ORDER BY v <=> random_vector(0, 32) LIMIT 5 OFFSET $2;
SELECT DISTINCT search_of(format('EXECUTE page (7996, %s)', start)) FROM generate_series(0, 9) AS start;
SELECT DISTINCT search_of(format('EXECUTE page (10, %s)', start)) FROM generate_series(0, 7000, 700) AS start;
DROP INDEX items_id;

-- Pages also fit together if the image is built after the first page.
CREATE TEMPORARY TABLE recent (LIKE items);
CREATE INDEX recent_v ON recent USING flash (v) WITH (buckets = lsh);
SET flash.probes = 1;
INSERT INTO recent TABLE items;
ANALYZE recent;
SELECT segments FROM flash_info('recent_v');
SELECT * FROM paged('recent', $$SELECT flash_prewarm('recent_v')$$);
SELECT segments FROM flash_info('recent_v');
RESET flash.probes;

-- A threshold ends the search, though the LIMIT is not reached.
CREATE FUNCTION candidates(statement text) RETURNS int AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || filled(statement, 1) INTO plan;
	RETURN jsonb_path_query_first(plan, 'strict $.**.Candidates');
END $$ LANGUAGE plpgsql;
RESET flash.recall;
SELECT threshold, candidates(format('SELECT FROM items WHERE %s ORDER BY D LIMIT 50', threshold))
	<= candidates('SELECT FROM items ORDER BY D LIMIT 50') AS no_dearer
FROM unnest(ARRAY['D < 0.45', 'D <= 0.45::real', '0.45 > D', 'D < 0.9 AND D < 0.45', 'D < -1',
	'D < (SELECT NULL::float8)', 'D < (SELECT 0.45)', 'D <= ''NaN''']) AS threshold;

-- Each of these sets has a partner just within the radius, and none may be deleted.
CREATE TABLE lefts AS SELECT ARRAY(SELECT generate_series(100 * i + 1, 100 * i + 10)) AS s
FROM generate_series(1, 4000) AS i;
CREATE TABLE rights AS SELECT ARRAY(SELECT generate_series(100 * i + 2, 100 * i + 11)) AS s
FROM generate_series(1, 4000) AS i;
CREATE INDEX rights_s ON rights USING flash (s);
ANALYZE lefts, rights;
\set delete 'DELETE FROM lefts WHERE NOT EXISTS (SELECT FROM rights WHERE flash_within(rights.s, lefts.s, 0.19))'
SELECT scans_of(:'delete'), search_of(:'delete');
:delete;
SELECT count(*) FROM lefts;
