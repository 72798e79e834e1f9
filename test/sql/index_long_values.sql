-- The features of a long value are cut into parts, each in a record of its own.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Each element of these sets takes a byte.  A record has room for 992, or for 972 beside two filter
-- columns, and a part for 996.
CREATE FUNCTION spaced(seed int, size int) RETURNS int[] IMMUTABLE SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT generate_series(seed % 7, seed % 7 + 200 * (size - 1), 200));

-- No other session can keep the dead rows of a temporary table from being removed.
CREATE TEMPORARY TABLE items (id int PRIMARY KEY, tenant int, s int[]);
ALTER TABLE items ALTER s SET STORAGE EXTERNAL;
CREATE INDEX items_s ON items USING flash (s, tenant, id) WITH (buckets = inverted);

-- The longest has more parts than a build writes at a time.
CREATE TABLE sizes AS SELECT most + step AS size
FROM unnest('{972,992,996,1992,7968}'::int[]) AS most, generate_series(0, 1) AS step UNION ALL VALUES (270000);
INSERT INTO items SELECT -size, nullif(size % 4, 0), spaced(size, size) FROM sizes;

CREATE FUNCTION state(index regclass, OUT rows bigint, OUT segments int, OUT finds_each boolean,
	OUT exact boolean, OUT filtered boolean, OUT problems text[]) SET flash.recall = 1 AS $$
	SELECT rows, sign(segments),
		(SELECT count(*) = 11 AND every(id = -size AND distance = 0)
			FROM sizes, flash_search(index, spaced(size, size), 1)),
		is_exact(index, '<%>', 'SELECT spaced(1, 1000)', 30), is_exact(index, '@->', 'SELECT spaced(2, 1500)', 3, 'tenant = 1'),
		ARRAY(SELECT problem FROM flash_check(index))
	FROM flash_info(index)
$$ LANGUAGE sql;

-- From the pages, and from an image; inserted, and built with filter columns and without.
SELECT * FROM state('items_s');
INSERT INTO items SELECT id, nullif(id % 4, 0), spaced(id, id % 9) FROM generate_series(1, 3000) AS id;
REINDEX INDEX items_s;
SELECT * FROM state('items_s');
BEGIN;
DROP INDEX items_s;
CREATE INDEX unfiltered ON items USING flash (s) WITH (buckets = inverted);
SELECT * FROM state('unfiltered');
ROLLBACK;

-- VACUUM removes the parts of rows that were rolled back or deleted, counts only the rows, and
-- leaves their space to new parts.
BEGIN;
INSERT INTO items SELECT id - 1000000, tenant, s FROM items WHERE id < 0;
ROLLBACK;
SELECT * FROM state('items_s');
SELECT pg_relation_size('items_s') AS size \gset
DELETE FROM items WHERE id < -990;
VACUUM (INDEX_CLEANUP ON) items;
SELECT reltuples FROM pg_class WHERE oid = 'items_s'::regclass;
INSERT INTO items SELECT -size, nullif(size % 4, 0), spaced(size, size) FROM sizes WHERE size > 990;
SELECT pg_relation_size('items_s') = :size AS space_reused;
SELECT * FROM state('items_s');
SELECT flash_prewarm('items_s') > 0 AS has_image;
SELECT * FROM state('items_s');

-- Under steady updates that change the lengths, the index stops growing.
CREATE TEMPORARY TABLE churn (id int, s int[]);
ALTER TABLE churn ALTER s SET STORAGE EXTERNAL;
CREATE TABLE shapes AS
SELECT place - 1 AS number, spaced(size, size) AS s
FROM unnest('{0,1,3,8,20,50,120,300,700,1000,2500}'::int[]) WITH ORDINALITY AS sizes (size, place);
INSERT INTO churn SELECT id, s FROM generate_series(1, 600) AS id JOIN shapes ON number = id % 11;
CREATE INDEX churn_s ON churn USING flash (s) WITH (buckets = inverted);
CREATE TABLE growth AS SELECT 0 AS round, pg_relation_size('churn_s') AS size;
\set ECHO errors
SELECT statement
FROM generate_series(1, 24) AS round, unnest(ARRAY[
	format('UPDATE churn SET s = shapes.s FROM shapes WHERE id %% 3 = %s AND number = abs(hashint4(id + %s)) %% 11',
		round % 3, round * 1000),
	'VACUUM (INDEX_CLEANUP ON) churn',
	format('INSERT INTO growth VALUES (%s, pg_relation_size(''churn_s''))', round)]) WITH ORDINALITY AS s (statement, step)
ORDER BY round, step \gexec
\set ECHO all
SELECT max(size) < 2 * min(size) AS bounded, max(size) < 1.1 * max(size) FILTER (WHERE round = 12) AS level FROM growth;
SELECT rows, is_complete('churn_s', '<%>', '{1,201}'), ARRAY(SELECT problem FROM flash_check('churn_s')) AS problems
FROM flash_info('churn_s');
