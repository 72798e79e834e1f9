-- The distances that a query returns are the scan's, and are what the operator would give.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO items SELECT id, topic_vector(id, id % 4, 8) FROM generate_series(1, 1500) AS id;
INSERT INTO items VALUES (-1, NULL), (-2, random_vector(0, 8, 0));
CREATE INDEX items_v ON items USING flash (v);
ANALYZE items;
SELECT topic_vector(0, 0, 8) AS query, topic_vector(0, 1, 8) AS other \gset
SET enable_sort = off;

-- The executor counts its own calls, and not those of the scan.
BEGIN;
SET LOCAL track_functions = 'all';
CREATE VIEW calls AS
SELECT coalesce(pg_stat_get_xact_function_calls('flash_cosine_distance'::regproc), 0) AS calls;
CREATE VIEW nearest AS
SELECT id, v <=> :'query' AS distance, round((1 - (v <=> :'query'))::numeric, 3) AS similarity
FROM items ORDER BY 2 LIMIT 2000;
SELECT scans_of('TABLE nearest');
CREATE TABLE given AS TABLE nearest;
TABLE calls;
SELECT count(*) FROM (SELECT v <=> :'other' FROM items ORDER BY v <=> :'query' LIMIT 7) AS s (d) WHERE d > 0;
TABLE calls;
COMMIT;

SELECT count(*), count(*) FILTER (WHERE distance = 'NaN') AS nans, count(distance) AS not_null,
	bool_and((distance, similarity) IS NOT DISTINCT FROM
		(v <=> :'query', round((1 - (v <=> :'query'))::numeric, 3))) AS ok
FROM given JOIN items USING (id);

-- Beside a CASE's own test value, another scan in a subquery, and a condition that has one.
CREATE VIEW mixed AS
SELECT v, :'query' <-> v AS distance, CASE id::float8 WHEN v <-> :'query' THEN 'wrong' END AS verdict,
	v <-> :'other' AS other
FROM items AS a
WHERE (SELECT b.v <-> a.v FROM items AS b WHERE b.id <> a.id ORDER BY 1 LIMIT 1) > 0.3
ORDER BY 2 LIMIT 20;
CREATE VIEW nested AS
SELECT v, v <-> :'query' AS distance, (SELECT b.v <-> a.v FROM items AS b ORDER BY 1 LIMIT 1) AS own
FROM items AS a ORDER BY 2 LIMIT 20;
SELECT scans_of('TABLE mixed'), scans_of('TABLE nested');
SELECT count(*), bool_and(distance = v <-> :'query' AND verdict IS NULL AND other = v <-> :'other') AS ok
FROM mixed;
SELECT count(*), bool_and(distance = v <-> :'query' AND own = 0) AS ok FROM nested;

-- Two cursors of one statement keep their distances apart.
BEGIN;
DECLARE one CURSOR FOR TABLE nearest;
DECLARE two CURSOR FOR TABLE nearest;
MOVE 5 IN one;
MOVE 50 IN two;
FETCH one \gset
SELECT :distance = v <=> :'query' AS ok FROM items WHERE id = :id;
COMMIT;
