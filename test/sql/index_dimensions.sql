-- Only live rows and the option fix an index's dimensions, and ALTER INDEX leaves it fit to rebuild.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int PRIMARY KEY, v real[]) WITH (autovacuum_enabled = off);
CREATE INDEX items_v ON items USING flash (v, id);
CREATE VIEW state AS
SELECT dimensions, rows, null_rows, segments, (SELECT count(*) FROM flash_check('items_v')) AS problems
FROM flash_info('items_v');
CREATE PROCEDURE fill(count int, dimensions int) BEGIN ATOMIC
	INSERT INTO items SELECT id, topic_vector(id, id % 20, dimensions) FROM generate_series(1, count) AS id;
END;
CREATE FUNCTION works(dimensions int) RETURNS boolean
RETURN is_exact('items_v', '<->', format('SELECT topic_vector(1, 1, %s)', dimensions), 1)
	AND recall('items_v', '<=>', format('SELECT topic_vector(-i, i, %s) FROM generate_series(1, 10) AS i',
		dimensions)) >= 0.95;

-- A first row that is rolled back binds neither queries nor inserts.
BEGIN;
INSERT INTO items VALUES (1, '{1,2,3}');
INSERT INTO items VALUES (2, '{1,2,3,4}');
ROLLBACK;
INSERT INTO items VALUES (0, NULL);
TABLE state;
SELECT is_exact('items_v', '<->', $$SELECT '{1,2,3,4}'$$);
SELECT count(*) FROM flash_search_batch('items_v', $$SELECT 1, '{1,2,3,4}'::real[]$$, 1);
SELECT count(*) FROM flash_hashes('items_v', '{1,2,3,4}'::real[]);
INSERT INTO items VALUES (1, '{1,2,3,4}');
INSERT INTO items VALUES (2, '{1,2,3}');
TABLE state;

-- A deleted row counts until VACUUM.
DELETE FROM items WHERE id = 1;
INSERT INTO items VALUES (2, '{1,2,3}');
VACUUM items;

-- A failed statement, a savepoint and an update do not, though the records have other sizes.
INSERT INTO items VALUES (1, random_vector(1, 100)), (1, NULL);
BEGIN;
SAVEPOINT before;
UPDATE items SET v = random_vector(1, 200);
ROLLBACK TO before;
CALL fill(20, 300);
COMMIT;
TABLE state;
SELECT works(300);

-- Nor does a failed load for which an image was built.  The next image replaces that one.
TRUNCATE items;
BEGIN;
CALL fill(1500, 16);
SELECT flash_prewarm('items_v') > 0 AS has_image;
ROLLBACK;
CALL fill(1500, 80);
TABLE state;
SELECT flash_prewarm('items_v') > 0 AS has_image, works(80);
SELECT count(*) AS files FROM image_files(pg_relation_filenode('items_v'));
TABLE state;

-- ALTER INDEX refuses what a build would.
CREATE TABLE kinds AS SELECT random_vector(1, 32) AS dense, '{1:2}/32'::flash_sparse AS sparse, '{1}'::int[] AS members;
CREATE INDEX dense ON kinds USING flash (dense);
CREATE INDEX sparse ON kinds USING flash (sparse);
CREATE INDEX members ON kinds USING flash (members);
CREATE INDEX expression ON kinds USING flash ((dense[1:4]));
SELECT index, option, error_of(format('ALTER INDEX %s SET (%s)', index, option))
FROM unnest('{dense, sparse, members, expression}'::text[]) AS index,
	unnest(ARRAY['dimensions = 4', 'dimensions = 32', 'dimensions = 16001', 'buckets = learned',
		'hashes_per_table = 9']) AS option
ORDER BY index, option;
ALTER TABLE members SET (buckets = learned);
REINDEX TABLE kinds;
VACUUM FULL kinds;
TRUNCATE kinds;

-- It does so in a session that has not loaded the library, too.
\c
ALTER INDEX test.members SET (buckets = learned);
\c
ALTER INDEX test.items_v SET (dimensions = 4);
SET search_path = test, public;
SET jit = off;
SET flash.device = cpu;

-- An index without rows takes any dimensions, and holds the next rows to them at once.
DELETE FROM items;
VACUUM items;
ALTER INDEX items_v SET (dimensions = 4);
CALL fill(5, 80);
BEGIN;
ALTER INDEX items_v SET (dimensions = 70);
CALL fill(5, 70);
ROLLBACK;
CALL fill(5, 70);
CALL fill(5, 4);
TABLE state;
REINDEX INDEX items_v;
SELECT works(4);

-- An index whose build failed does not know the rows.
CREATE INDEX CONCURRENTLY failed ON items USING flash (v) WITH (dimensions = 5);
ALTER INDEX failed SET (dimensions = 6);
ALTER INDEX failed RESET (dimensions);
REINDEX INDEX failed;

-- Release 1.0 accepted any options.  Such an index can be used and altered, and they can be reset.
UPDATE pg_class SET reloptions = '{dimensions=9}' WHERE oid = 'items_v'::regclass;
UPDATE pg_class SET reloptions = '{dimensions=9,buckets=learned}' WHERE oid = 'members'::regclass;
DROP INDEX failed;
INSERT INTO items VALUES (6, '{1,2,3,4}');
SELECT works(4);
ALTER INDEX items_v SET (recall = 0.99);
ALTER INDEX items_v RESET (dimensions);
ALTER INDEX members RENAME TO sets;
ALTER INDEX sets RESET (buckets);
ALTER INDEX sets RESET (dimensions);
REINDEX SCHEMA test;
