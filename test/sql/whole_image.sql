-- The whole-table functions on indexes that have images: recall, and rows that the images lack.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

CREATE TABLE items (id int PRIMARY KEY, v real[], s int[], note int)
WITH (fillfactor = 60, autovacuum_enabled = off);
CREATE PROCEDURE add_items(first int, last int) BEGIN ATOMIC
	INSERT INTO items SELECT id, CASE WHEN id % 101 > 0 THEN topic_vector(id, id % 150, 16, 0.3) END,
		CASE WHEN id % 103 > 0 THEN topic_set(id, id % 150, 24) END
	FROM generate_series(first, last) AS id;
END;
CALL add_items(1, 2500);
CREATE INDEX cells ON items USING flash (v) WITH (buckets = learned);
CREATE INDEX tables ON items USING flash (v) WITH (buckets = lsh);
CREATE INDEX sparse ON items USING flash ((v::flash_sparse)) WITH (buckets = lsh);
CREATE INDEX sets ON items USING flash (s) WITH (buckets = lsh);
ANALYZE items;
CREATE VIEW cases (index, operator, radius) AS VALUES ('cells'::regclass, '<->', 0.9), ('cells', '<#>', -6),
	('tables', '<=>', 0.06), ('sparse', '<=>', 0.06), ('sets', '<%>', 0.5);
\set few '''id % 97 = 4'''

SELECT index, operator, graph_recall(index, operator, sources => :few) >= 0.95 AS graph,
	graph_recall(index, operator, exact => false, sample => :few) >= 0.8 AS estimated,
	batch_recall(index, operator, values_sql(index, :few), filter => 'id % 7 > 0') >= 0.95 AS batch,
	pair_recall(index, operator, radius, sources => :few) >= 0.95 AS pairs
FROM cases;
SELECT index_name, segments > 0 AS has_image FROM flash_info('cells');
SELECT graph_recall('cells', '<->', 1000, sources => 'id < 4') >= 0.95 AS dense,
	graph_recall('sets', '<%>', 1000, sources => 'id < 4') >= 0.95 AS sets,
	graph_recall('cells', '<=>', 3000, sources => 'id = 1') AS all_rows;
SELECT graph_recall('sets', '<%>', 1500, sources => 'id < 4') >= 0.95 AS sets,
	graph_recall('sparse', '<=>', 1500, sources => 'id < 4') >= 0.95 AS sparse,
	graph_recall('cells', '<->', 1500, sources => 'id < 4', exact => false) >= 0.95 AS estimated;

-- A batch of one query is an ordered scan of the index that was named, not of another on the same column.
BEGIN;
SET LOCAL enable_sort = off;
CREATE VIEW scans AS
SELECT pg_stat_get_xact_numscans('cells'::regclass) AS cells, pg_stat_get_xact_numscans('tables'::regclass) AS tables;
TABLE scans \gset
SELECT count(*) FROM flash_search_batch('cells', 'SELECT id, v FROM items WHERE id = 1', 3);
SELECT cells - :cells AS cells, tables - :tables AS tables FROM scans;
SELECT count(*) FROM flash_search_batch('tables', 'SELECT id, v FROM items WHERE id = 1', 3);
SELECT cells - :cells AS cells, tables - :tables AS tables FROM scans;
ROLLBACK;

-- Estimates are near the truth, and the heap is read only once, for the keys.
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) AS before \gset
CREATE TABLE estimates AS SELECT * FROM flash_knn_graph('cells', 3, 'l2', exact => false);
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) - :before
	< 1.1 * pg_relation_size('items') / current_setting('block_size')::int AS one_pass;
COMMIT;
SELECT count(*), max(abs(distance - (a.v <-> b.v))) < 0.1 AS near
FROM estimates JOIN items AS a ON a.id = source JOIN items AS b ON b.id = target;

-- One query does not pay for a pass over the table.
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('items'::regclass) AS before \gset
SELECT count(*) FROM flash_search_batch('cells', 'SELECT 1, topic_vector(0, 1, 16)', 3);
SELECT pg_stat_get_xact_tuples_returned('items'::regclass) - :before AS rows_scanned;
COMMIT;
SET flash.recall = 1;
SELECT batch_recall('cells', '<->', 'SELECT 1, topic_vector(0, 1, 16)', filter => 'id % 4 = 1', max_distance => 1.3);
SELECT count(*) FROM flash_search_batch('cells', 'SELECT 1, topic_vector(0, 1, 16, 0, 0)', 3);

-- Rows updated in place, deleted, put into freed slots, and newer than the image.
UPDATE items SET note = 1 WHERE id % 3 = 0;
DELETE FROM items WHERE id % 11 = 0;
VACUUM items;
UPDATE items SET note = 2 WHERE id % 5 = 0;
UPDATE items SET v = topic_vector(-id, id % 140, 16, 0.3) WHERE id % 13 = 0;
SET flash.max_image_size = 0;
CALL add_items(2501, 2800);
SELECT unfolded_rows > 300 AS has_tail, dead_slots > 0 AS has_freed_slots FROM flash_info('cells');
\set few '''id % 197 = 4'''
SELECT index, operator, whole_recall(index, operator, radius, :few) FROM cases;
SELECT whole_recall('cells', '<->', 0.9, 'id % 150 = 4', 'id % 150 = 4') AS narrow;

-- No image at all, and more rows than memory.
REINDEX INDEX sets;
SET maintenance_work_mem = '1MB';
SET work_mem = '64kB';
SELECT whole_recall('sets', '<%>', 0.5, :few), (SELECT segments FROM flash_info('sets'));
RESET flash.recall;
SELECT graph_recall('sets', '<%>', sources => :few) >= 0.95 AS graph,
	count(*) = (SELECT 10 * count(s) FROM items) AS filled
FROM flash_knn_graph('sets', 10, exact => false);
RESET flash.max_image_size;
RESET work_mem;

-- Partitions: nested, with columns in another order, of other seeds, small and empty.
CREATE TABLE parts (id int PRIMARY KEY, v real[]) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (1500);
CREATE TABLE part2 PARTITION OF parts FOR VALUES FROM (1500) TO (2700) PARTITION BY HASH (id);
CREATE TABLE part21 PARTITION OF part2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part22 (v real[], id int NOT NULL);
ALTER TABLE part2 ATTACH PARTITION part22 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE part3 PARTITION OF parts FOR VALUES FROM (2700) TO (5000);
CREATE TABLE part4 PARTITION OF parts DEFAULT;
CREATE INDEX ON part3 USING flash (v) WITH (seed = 7);
CREATE INDEX parts_v ON parts USING flash (v);
INSERT INTO parts SELECT id, v FROM items;
SELECT graph_recall('parts_v', '<->', sample => :few) >= 0.95 AS graph;
SET flash.recall = 1;
SELECT whole_recall('parts_v', '<->', 0.9, :few), whole_recall('part2_v_idx', '<->', 1.1, :few);
SELECT ARRAY(SELECT flash_pairs('parts_v', 0.05) ORDER BY 1) = array_agg(pair ORDER BY pair) AS as_one_table
FROM flash_pairs('cells', 0.05) AS pair;
INSERT INTO parts VALUES (9000, '{1,2}');
SELECT * FROM flash_knn_graph('parts_v', 1);
