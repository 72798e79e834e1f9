-- Without a filter or a policy, a batch fetches only the rows that it finds.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

SET flash.max_threads = 3;
SET flash.threads = 3;
CREATE TABLE items (id int PRIMARY KEY, v real[], note int, name text)
WITH (fillfactor = 60, autovacuum_enabled = off);
INSERT INTO items SELECT id, CASE WHEN id % 101 > 0 THEN topic_vector(id, id % 100, 16, 0.3) END, 0, 'n' || id
FROM generate_series(1, 3000) AS id;
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX items_odd ON items USING flash (v) WHERE id % 2 = 1;
CREATE TABLE queries AS SELECT n, topic_vector(-n, n, 16, 0.3) FROM generate_series(1, 12) AS n;
ANALYZE items;
CREATE VIEW recalls AS SELECT batch_recall('items_v', '<->', 'TABLE queries') AS exact,
	batch_recall('items_v', '<=>', 'TABLE queries', exact => false) >= 0.8 AS estimated,
	batch_recall('items_odd', '<#>', 'TABLE queries', 3) AS partial;

BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) AS before \gset
SELECT count(*) FROM flash_search_batch('items_v', 'TABLE queries', 1);
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) - :before
	< pg_relation_size('items') / current_setting('block_size')::int / 2 AS few_pages;
COMMIT;

-- Rows that were updated in place, moved or deleted, and then their slots and TIDs taken by others.
SET flash.recall = 1;
UPDATE items SET note = 1, name = 'm' || id WHERE id % 3 = 0;
UPDATE items SET v = topic_vector(-id, id % 90, 16, 0.3) WHERE id % 7 = 0;
DELETE FROM items WHERE id % 11 = 0 OR id % 100 = 5;
TABLE recalls;
SET flash.max_image_size = 0;
VACUUM items;
INSERT INTO items SELECT id, topic_vector(id, id % 20, 16, 0.3) FROM generate_series(3001, 3200) AS id;
DELETE FROM items WHERE id > 3150;
SELECT unfolded_rows > 0 AS has_tail, dead_slots > 0 AS has_freed_slots FROM flash_info('items_v');
TABLE recalls;

-- The key is that of the visible version.
SELECT count(*), every(a.id IS NOT DISTINCT FROM name) AS are_current
FROM flash_search_batch('items_v', 'TABLE queries', 5, key_type => NULL::text, key => 'name') AS a
	JOIN flash_search_batch('items_v', 'TABLE queries', 5) AS b
		ON (a.query_id::int, a.rank) = (b.query_id, b.rank)
	JOIN items ON items.id = b.id;
SELECT count(*), every(items.ctid::text = a.id) AS are_current
FROM flash_search_batch('items_v', 'SELECT id, v FROM items WHERE id < 10', 1,
	key_type => NULL::text, key => 'ctid') AS a JOIN items ON items.id = a.query_id::int;

-- Nearly all rows are dead, and then all.
BEGIN;
DELETE FROM items WHERE id % 37 > 0;
TABLE recalls;
RESET flash.recall;
SELECT exact >= 0.95 AS exact, estimated FROM recalls;
DELETE FROM items;
SELECT count(*) FROM flash_search_batch('items_v', 'TABLE queries', 1);
ROLLBACK;
RESET flash.max_image_size;

-- Toasted values that outgrow the cache, in a table of the session's own.
SET temp_buffers = '1MB';
CREATE TEMPORARY TABLE wide AS
SELECT id, array_fill((id % 7)::real, '{3000}') || topic_vector(id, id % 5, 16) AS v
FROM generate_series(1, 150) AS id;
ALTER TABLE wide ADD PRIMARY KEY (id);
CREATE INDEX wide_v ON wide USING flash (v);
SET maintenance_work_mem = '1MB';
SELECT graph_recall('wide_v', '<->', 3, sample => 'id % 10 = 0');
RESET maintenance_work_mem;

-- Partitions, with columns in another order, and one that is empty.
CREATE TABLE parts (id int PRIMARY KEY, v real[]) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (1500);
CREATE TABLE part2 (v real[], id int NOT NULL);
ALTER TABLE parts ATTACH PARTITION part2 FOR VALUES FROM (1500) TO (5000);
CREATE TABLE part3 PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT id, v FROM items;
CREATE INDEX parts_v ON parts USING flash (v);
DELETE FROM parts WHERE id % 3 = 0;
SELECT batch_recall('parts_v', '<->', 'TABLE queries'), graph_recall('parts_v', '<->', sample => 'id < 9');

-- Dead rows leave a large k unfilled, so a second round finds the same rows again.
CREATE TABLE many (id int PRIMARY KEY, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO many SELECT id, random_vector(id, 16) FROM generate_series(1, 4000) AS id;
CREATE INDEX many_v ON many USING flash (v);
DELETE FROM many WHERE id % 2 = 0;
SET flash.recall = 1;
SELECT k, batch_recall('many_v', '<->', 'SELECT id, v FROM many WHERE id < 20', k)
FROM unnest('{100,1500,2500}'::int[]) AS k;
