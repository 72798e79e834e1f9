-- flash_search() returns what the ordered scan returns, under the caller's rights.
\set SHOW_CONTEXT never
SET flash.recall = 1;
SET enable_seqscan = off;

CREATE TABLE items (id int PRIMARY KEY, "Code" char(4), token uuid, price numeric, v real[]);
INSERT INTO items
SELECT i, 'c' || i, md5(i::text)::uuid, i / 2.0, ARRAY[i * cos(i), i * sin(i), 10]
FROM generate_series(1, 500) AS i;
CREATE INDEX items_v ON items USING flash (v);

-- It scans the index, and agrees with a sort.
BEGIN;
SELECT pg_stat_get_xact_numscans('items_v'::regclass) AS scans_before \gset
SELECT metric,
	ARRAY(SELECT (id, distance) FROM flash_search('items_v', '{30,40,5}', 20, metric)) =
	ARRAY(SELECT (id::bigint, d) FROM items,
			LATERAL (SELECT CASE metric WHEN 'l2' THEN v <-> '{30,40,5}'
				WHEN 'ip' THEN v <#> '{30,40,5}' ELSE v <=> '{30,40,5}' END) AS exact (d)
		ORDER BY d LIMIT 20) AS exact
FROM unnest('{l2,cosine,ip,NULL}'::text[]) AS metric;
SELECT pg_stat_get_xact_numscans('items_v'::regclass) - :scans_before AS index_scans;
COMMIT;

-- The query and the metric, as people and drivers write them.
PREPARE untyped AS SELECT array_agg(id) FROM flash_search('items_v', $1, $2, $3);
EXECUTE untyped('{30,40,5}', 3, 'l2');
EXECUTE untyped('[30.0, 40.0, 5e0]', 3, 'l2');
EXECUTE untyped('[1:3]={30,40,5}', 3, 'l2');
EXECUTE untyped(' { 30, 40.0, 5 } ', 3, E' L2\n');
SELECT array_agg(id) FROM flash_search('items_v', ARRAY[30, 40, 5], 3, 'l2'::varchar);
SELECT array_agg(id) FROM flash_search('items_v', ARRAY[30.0, 40, 5], 3, metric => 'l2');
SELECT array_agg(id) FROM flash_search('items_v', '{30,40,5}'::float8[], 3, 'l2');
SELECT array_agg(id) FROM flash_search('items_v', '{30,40,5}'::real[], 3, 'l2');

SELECT k, (SELECT count(*) FROM flash_search('items_v', '{1,1,1}', k))
FROM unnest('{0,1,500,2147483647}'::int[]) AS k;
SELECT q.id, s.*
FROM (SELECT id, v FROM items WHERE id IN (7, 8) UNION ALL SELECT 0, NULL) AS q
	LEFT JOIN LATERAL flash_search('items_v', q.v, 1, 'l2') AS s ON true
ORDER BY q.id;

-- A radius and a filter.
\set search 'SELECT array_agg(id) FROM flash_search(''items_v'', ''{30,40,5}'', 5'
SELECT array_agg(id) FROM (SELECT id, v <-> '{30,40,5}' AS d FROM items ORDER BY d) AS s WHERE d <= 12;
:search, 'l2', max_distance => 12);
:search, max_distance => 0);
:search, 'ip', max_distance => -24500);
:search, 'l2', max_distance => NULL, filter => NULL);
:search, 'l2', filter => 'id % 2 = 0 OR id = 1');
:search, 'l2', max_distance => 12, filter => 'id = 64 OR items.id > 50 -- the later ones');
:search, NULL::text, 'l2', 'Code', 12, $$"Code" <> ');' AND id IN (SELECT generate_series(1, 50))$$);
:search, max_distance => -1);
:search, max_distance => 'NaN');

-- A filter is one expression, and changes nothing.
:search, filter => 'true) OR (true');
:search, filter => 'true; DROP TABLE items');
:search, filter => 'true /*');
:search, filter => 'true ORDER BY 1');
:search, filter => 'true FROM items');
:search, filter => 'true, true');
:search, filter => '');
:search, filter => 'id > $2');
CREATE SEQUENCE counter;
:search, filter => 'nextval(''counter'') > 0');
DROP SEQUENCE counter;
\set VERBOSITY sqlstate
:search, filter => 'id');
:search, filter => 'missing');
\set VERBOSITY default

-- The index applies both, so that a search with no match reads no row.
CREATE INDEX items_filtered ON items USING flash (v, id);
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) AS before \gset
SELECT count(*) FROM flash_search('items_filtered', '{0,0,-900}', 5, 'l2', max_distance => 1);
SELECT count(*) FROM flash_search('items_filtered', '{1,1,1}', 5, filter => 'id = (SELECT 0)');
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) - :before AS heap_pages;
DROP INDEX items_filtered;
COMMIT;

-- Keys.
\set seventh '(SELECT v FROM items WHERE id = 7)'
SELECT * FROM flash_search('items_v', :seventh, 1, key_type => NULL::uuid, key => 'token');
SELECT * FROM flash_search('items_v', :seventh, 1, key_type => NULL::text, key => ' TOKEN ');
SELECT * FROM flash_search('items_v', :seventh, 1, key_type => NULL::char(4), key => 'Code');
SELECT * FROM flash_search('items_v', :seventh, 1, key_type => NULL::text, key => '"Code"');
-- key_type may be written anywhere among the named arguments.
SELECT format('SELECT %L AS first, pg_typeof(id), id FROM flash_search(%L, %s, 1, %1$s, key_type => NULL::%4$s, key => %L)',
	first, 'items_v', :'seventh', type, key)
FROM unnest(ARRAY['metric => ''l2''', 'max_distance => 0.5']) AS first,
	(VALUES ('uuid', 'token'), ('integer', 'id'), ('bigint', 'id'), ('numeric', 'price'), ('text', 'Code')) AS keys (type, key) \gexec
SELECT * FROM flash_search(k => 1, key => 'token', query => :seventh, index => 'items_v', key_type => NULL::uuid);
SELECT * FROM flash_search('items_v', :seventh, 9, filter => 'id <> 7', key_type => NULL::varchar, key => 'Code',
	max_distance => 7, metric => 'l2');
SELECT * FROM flash_search('items_v', :seventh, 1, NULL::numeric, 'l2', 'price');
SELECT * FROM flash_search('items_v', :seventh, 1, 'l2', 'id', 0.5, 'id > 0');
SELECT * FROM flash_search('items_v', :seventh, 1, NULL, NULL, 0.5);
SELECT pg_typeof(query_id), pg_typeof(id) FROM flash_search_batch('items_v', 'SELECT token, v FROM items LIMIT 1', 1,
	key => 'token', key_type => NULL::uuid);
SELECT pg_typeof(source), target FROM flash_knn_graph('items_v', 1, sources => 'id = 7', key_type => NULL::integer);
SELECT DISTINCT pg_typeof(a) FROM flash_pairs('items_v', 0.001, exact => true, key => 'token', key_type => NULL::uuid);
SELECT DISTINCT pg_typeof(id) FROM flash_duplicates('items_v', 0.001, key => 'price', key_type => NULL::numeric);
-- Where PostgreSQL would take the type from another argument, the error says so.
SELECT * FROM flash_search('items_v', :seventh, 1, key => 'Code', key_type => NULL::char(4));
SELECT * FROM (SELECT id FROM flash_search(key_type => NULL::text, index => 'items_v', query => :seventh, k => 1)) AS s;
SELECT * FROM flash_search_batch('items_v', 'SELECT token, v FROM items', 1, query_id_type => NULL::uuid, key_type => 0);
SELECT * FROM flash_knn_graph('items_v', 1, exact => true, key_type => NULL::text);
SELECT * FROM flash_pairs('items_v', 0, exact => true, key_type => NULL::text);
SELECT * FROM flash_duplicates('items_v', 0, exact => true, key_type => NULL::text);
SELECT * FROM flash_search('items_v', :seventh, 1, key => 'token');
SELECT * FROM flash_search('items_v', :seventh, 1, key => 'price');
SELECT * FROM flash_search('items_v', :seventh, 1, key => 'id, token');

CREATE TABLE keyless (a int, b int, v real[]);
CREATE INDEX keyless_v ON keyless USING flash (v);
SELECT * FROM flash_search('keyless_v', '{1}', 1);
ALTER TABLE keyless ADD PRIMARY KEY (a, b);
SELECT * FROM flash_search('keyless_v', '{1}', 1);
DROP TABLE keyless;

-- Bad arguments.
SELECT * FROM flash_search('items', '{1,1,1}', 1);
SELECT * FROM flash_search('items_pkey', '{1,1,1}', 1);
SELECT * FROM flash_search('pg_tables', '{1,1,1}', 1);
SELECT * FROM flash_search(0, '{1,1,1}', 1);
SELECT * FROM flash_search(NULL, '{1,1,1}', 1);
SELECT * FROM flash_search('items_v', '{1,1,1}', NULL);
SELECT * FROM flash_search('items_v', '{1,1,1}', -1);
SELECT * FROM flash_search('items_v', '{1,1,1}', 1, 'l2 norm');
SELECT * FROM flash_search('items_v', '{1,1,1}', 1, 'jaccard');
SELECT * FROM flash_search('items_v', 1, 1);
SELECT * FROM flash_search('items_v', '{1,NaN,1}', 1);

-- A partial index on an expression, with names that need quotes, and nothing on the search path.
CREATE SCHEMA "Odd; schema";
CREATE TABLE "Odd; schema"."a""b" ("order" bigint PRIMARY KEY, "x y" real[], score float8);
CREATE FUNCTION "Odd; schema".head(real[]) RETURNS real[] IMMUTABLE RETURN $1[1:2];
INSERT INTO "Odd; schema"."a""b"
VALUES (1, '{3,4,9}', 0.3), (2, '{6,8,9}', '0.30000000000000004'), (3, '{9,12,9}', 1);
CREATE INDEX "An index" ON "Odd; schema"."a""b" USING flash ("Odd; schema".head("x y"))
WHERE score >= '0.30000000000000004';
BEGIN;
SET LOCAL search_path = '';
SET LOCAL extra_float_digits = 0;
SELECT * FROM public.flash_search('"Odd; schema"."An index"', '{0,0}', 5, 'l2');
SELECT * FROM public.flash_search('"Odd; schema"."An index"', '{0,0}', 5, 'l2', max_distance => 10);
SELECT pg_stat_get_xact_numscans('"Odd; schema"."An index"'::regclass) AS index_scans;
SHOW extra_float_digits;
COMMIT;
DROP TABLE "Odd; schema"."a""b";
DROP FUNCTION "Odd; schema".head;
DROP SCHEMA "Odd; schema";

-- An index covers partitions, but not tables that inherit.
CREATE TABLE parts (id int PRIMARY KEY, v real[]) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (10);
CREATE TABLE parts_high PARTITION OF parts FOR VALUES FROM (10) TO (20);
INSERT INTO parts SELECT i, ARRAY[i, 0] FROM generate_series(0, 19) AS i;
CREATE INDEX parts_v ON parts USING flash (v);
CREATE INDEX parts_unfinished ON ONLY parts USING flash (v);
SELECT * FROM flash_search('parts_v', '{9.25,0}', 3, 'l2');
SELECT * FROM flash_search('parts_high_v_idx', '{9.25,0}', 2, 'l2');
SELECT * FROM flash_search('parts_unfinished', '{9.25,0}', 2, 'l2');
DROP TABLE parts;

CREATE TABLE heirs () INHERITS (items);
INSERT INTO heirs (id, v) VALUES (1000, '{30,40,5}');
EXECUTE untyped('{30,40,5}', 3, 'l2');
DROP TABLE heirs;

-- Privileges and row-level security.
CREATE ROLE regress_flash_searcher;
SET ROLE regress_flash_searcher;
EXECUTE untyped('{30,40,5}', 3, 'l2');
RESET ROLE;
GRANT SELECT (id, v) ON items TO regress_flash_searcher;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY hundreds ON items USING (id % 100 = 0);
SET ROLE regress_flash_searcher;
EXECUTE untyped('{30,40,5}', 3, 'l2');
SELECT * FROM flash_search('items_v', '{1,1,1}', 1, key_type => NULL::uuid, key => 'token');
:search, 'l2', filter => 'id < 250 OR id = 1');
:search, filter => 'price > 0');
RESET ROLE;

DROP TABLE items;
DROP ROLE regress_flash_searcher;
