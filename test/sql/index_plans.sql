-- The planner searches approximately for an ordering with a LIMIT, and exactly for all else.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int PRIMARY KEY, tenant int, v real[]);
INSERT INTO items SELECT id, id % 1000, random_vector(id, 8) FROM generate_series(1, 5000) AS id;
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX items_tenant ON items (tenant);
VACUUM ANALYZE items;

-- Q stands for a query vector.
CREATE FUNCTION scans(statement text, dimensions int = 8) RETURNS text
RETURN (SELECT scans_of(filled) || coalesce(', ' || nullif(search_of(filled), 'none'), '')
	FROM replace(statement, 'Q', format('%L::real[]', random_vector(0, dimensions))) AS filled);

SELECT statement, scans(statement) FROM (VALUES
	('SELECT id FROM items ORDER BY v <-> Q LIMIT 10'),
	('SELECT id FROM items ORDER BY v <=> Q LIMIT 10'),
	('SELECT id FROM items ORDER BY v <#> Q LIMIT 10'),
	('SELECT id FROM items ORDER BY Q <=> v LIMIT 10'),
	('SELECT id FROM items ORDER BY v <=> Q LIMIT 10 OFFSET 4000'),
	('SELECT id FROM items ORDER BY v <=> Q LIMIT (SELECT 10)'),
	('SELECT id FROM items ORDER BY v <=> Q LIMIT 10 + random()'),
	('SELECT id, random() FROM items ORDER BY v <=> Q LIMIT 10'),
	('SELECT generate_series(1, id) FROM items ORDER BY v <=> Q LIMIT 10'),
	('SELECT a.id FROM items AS a JOIN items AS b ON b.id = a.tenant ORDER BY a.v <=> Q LIMIT 10'),
	('SELECT id FROM items ORDER BY v <=> Q NULLS FIRST LIMIT 10'),
	('SELECT v <=> Q FROM items GROUP BY 1 ORDER BY 1 LIMIT 10'),
	('SELECT DISTINCT v <=> Q FROM items ORDER BY 1 LIMIT 10'),
	('SELECT min(v <=> Q) FROM items'),
	('SELECT id FROM items WHERE flash_within(v, Q, 0.1)'),
	('SELECT id FROM items WHERE flash_within(v, Q, 0.1) LIMIT 10'),
	('SELECT id FROM items WHERE flash_within(v, Q, 0.1) ORDER BY id LIMIT 10'),
	('SELECT id FROM items WHERE flash_within(v, Q, 0.1) ORDER BY v <=> Q LIMIT 10'),
	('SELECT id FROM items ORDER BY v <=> Q FETCH FIRST 10 ROWS WITH TIES'),
	('SELECT id FROM items ORDER BY v <=> Q LIMIT 10 FOR UPDATE'),
	('SELECT id FROM items ORDER BY v <=> Q, id LIMIT 10'),
	('SELECT id FROM items ORDER BY v <=> Q, v <-> Q LIMIT 10'),
	('SELECT id, rank() OVER (ORDER BY v <=> Q) FROM items LIMIT 50'),
	('SELECT rank() OVER (ORDER BY v <=> Q) FROM items ORDER BY v <=> Q LIMIT 50'),
	('SELECT count(*) FROM (SELECT FROM items ORDER BY v <=> Q LIMIT 10) AS s'),
	('SELECT id FROM items WHERE tenant > 100 ORDER BY v <=> Q LIMIT 10'),
	('DECLARE c CURSOR FOR SELECT id FROM items ORDER BY v <=> Q')
) AS statements (statement);

-- A nested loop that reads a table for each row suits only a few rows.
CREATE TABLE tenants AS SELECT generate_series(0, 999) AS tenant;
ANALYZE tenants;
SELECT k, scans('SELECT FROM items JOIN tenants USING (tenant) ORDER BY v <=> Q LIMIT ' || k)
FROM unnest('{10,5000}'::int[]) AS k;

-- A B-tree finds five rows sooner.
SELECT scans('SELECT id FROM items WHERE tenant = 7 ORDER BY v <=> Q LIMIT 10');

-- To ask for a plain scan.
SET enable_indexscan = off;
SELECT scans('SELECT id FROM items WHERE flash_within(v, Q, 0.1) ORDER BY v <=> Q LIMIT 10');
RESET enable_indexscan;

-- These use the index exactly or not at all, even if all else is turned off.
DROP INDEX items_tenant;
ALTER TABLE items DROP CONSTRAINT items_pkey;
CREATE INDEX items_partial ON items USING flash (v) WHERE tenant = 7;
SET enable_seqscan = off;
SET enable_sort = off;
SET enable_hashagg = off;
SELECT statement, scans(statement) FROM (VALUES
	('SELECT id FROM items ORDER BY v <=> Q'),
	('SELECT id FROM items ORDER BY v <=> Q OFFSET 10'),
	('SELECT id FROM items ORDER BY v <=> Q LIMIT ALL'),
	('SELECT id FROM items ORDER BY v <=> Q DESC LIMIT 10'),
	('SELECT id FROM items LIMIT 10'),
	('SELECT id FROM items WHERE tenant = 7'),
	('SELECT count(*) FROM items'),
	('SELECT count(*) FROM items WHERE tenant = 7'),
	('SELECT rank() OVER (ORDER BY v <=> Q) FROM items'),
	('SELECT rank() OVER (ORDER BY v <=> Q) FROM items ORDER BY id LIMIT 10'),
	('SELECT rank() OVER (ORDER BY v <=> Q), rank() OVER (ORDER BY id) FROM items LIMIT 10'),
	('SELECT count(*) OVER (PARTITION BY v <=> Q) FROM items LIMIT 10')
) AS statements (statement);
RESET enable_seqscan;
RESET enable_sort;
RESET enable_hashagg;

-- A generic plan knows neither the query nor the LIMIT.
PREPARE nearest (real[], int) AS SELECT id FROM items ORDER BY v <-> $1 LIMIT $2;
SET plan_cache_mode = force_generic_plan;
SELECT scans('EXECUTE nearest(Q, 10)');
EXECUTE nearest(random_vector(42, 8), 1);
RESET plan_cache_mode;

-- With the vectors out of line, the heap looks tiny.
CREATE TABLE toasted (id int PRIMARY KEY, tenant int, v real[]);
ALTER TABLE toasted ALTER v SET STORAGE EXTERNAL;
INSERT INTO toasted SELECT id, id % 300, random_vector(id, 600) FROM generate_series(1, 1500) AS id;
CREATE INDEX toasted_v ON toasted USING flash (v);
CREATE INDEX toasted_tenant ON toasted (tenant);
VACUUM ANALYZE toasted;
SELECT pg_relation_size('toasted') * 10 < pg_relation_size('toasted_v') AS heap_is_tiny;
SELECT statement, scans(statement, 600) FROM (VALUES
	('SELECT id FROM toasted ORDER BY v <=> Q LIMIT 10'),
	('SELECT id, rank() OVER (ORDER BY v <=> Q) FROM toasted ORDER BY v <=> Q LIMIT 50'),
	('SELECT id FROM toasted ORDER BY v <=> Q, id LIMIT 10'),
	('SELECT id FROM toasted WHERE tenant = 7 ORDER BY v <=> Q LIMIT 10')
) AS statements (statement);

-- Starting a search of sparse vectors takes longer than measuring the few rows that a B-tree lists.
CREATE TABLE sparse AS SELECT id, v::flash_sparse FROM items;
CREATE INDEX sparse_id ON sparse (id);
CREATE INDEX sparse_v ON sparse USING flash (v);
ANALYZE sparse;
SELECT rows, scans(format('SELECT FROM sparse WHERE id < %s AND v <=> Q::flash_sparse < 0.1', rows)) AS radius,
	scans(format('SELECT FROM sparse WHERE id < %s ORDER BY v <=> Q::flash_sparse LIMIT 10', rows)) AS nearest
FROM unnest('{50,2000}'::int[]) AS rows;

-- Often no row is within a radius, so even in a huge table a scan does not hope to meet one soon.
BEGIN;
UPDATE pg_class SET reltuples = 1e9 WHERE relname IN ('items', 'sparse');
SELECT statement, scans(statement) FROM (VALUES
	('SELECT FROM items WHERE flash_within(v, Q, 0.05) LIMIT 1'),
	('SELECT EXISTS (SELECT FROM items WHERE v <-> Q < 0.05)'),
	('SELECT FROM sparse WHERE flash_within(v, Q::flash_sparse, 0.05) LIMIT 1')
) AS statements (statement);
ROLLBACK;

-- Few rows share anything with a rare tag, and half of them do with a common one.
CREATE TABLE posts AS SELECT id, ARRAY[id % 2, 100 + id] AS tags FROM generate_series(1, 20000) AS id;
CREATE INDEX posts_tags ON posts USING flash (tags);
ANALYZE posts;
SELECT condition, scans('SELECT FROM posts WHERE ' || condition) FROM (VALUES
	($$tags <%> '{107}' < 1$$), ($$1 - (tags @-> '{107,108}') > 0$$), ($$tags <%> '{1}' < 1$$), ($$tags <%> '{107}' <= 1$$)
) AS conditions (condition);

-- Later keys break ties.
INSERT INTO items SELECT -id, 0, random_vector(42, 8) FROM generate_series(1, 100) AS id;
\set ties 'SELECT id FROM items ORDER BY v <-> random_vector(42, 8), id LIMIT 3'
SELECT scans(:'ties'), ARRAY(:ties);

-- At the lowest recall many rows are found out of order, but every node that relies on an order gets it.
DROP INDEX items_partial;
SET flash.recall = 0.1;
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_hashagg = off;
SET enable_sort = off;
CREATE VIEW measured AS SELECT v <-> random_vector(0, 8) AS distance FROM items;
CREATE TABLE distances AS SELECT DISTINCT distance FROM measured;
CREATE INDEX ON distances (distance);
ANALYZE distances;
CREATE VIEW nearest AS TABLE measured ORDER BY distance LIMIT 6000;
SELECT scans_of('TABLE nearest'), given = sorted(given) AS in_order FROM (SELECT ARRAY(TABLE nearest)) AS s (given);
SELECT count(*) FROM (SELECT FROM measured JOIN distances USING (distance) ORDER BY distance LIMIT 6000) AS s;
SELECT count(*) FROM (SELECT d.distance FROM measured AS m LEFT JOIN distances AS d USING (distance)
	WHERE d.ctid IS DISTINCT FROM '(0,0)' ORDER BY m.distance LIMIT 6000) AS s WHERE distance IS NOT NULL;
SELECT count(*) FROM distances JOIN nearest USING (distance);
WITH kept AS MATERIALIZED (TABLE nearest) SELECT count(*) FROM distances JOIN kept USING (distance);
SELECT given = sorted(given) AS sorted_outside FROM (SELECT ARRAY(TABLE nearest ORDER BY distance)) AS s (given);
SELECT every(distance >= previous) AS sorted_for_window
FROM (SELECT distance, lag(distance) OVER (ORDER BY distance) FROM nearest) AS s (distance, previous);
