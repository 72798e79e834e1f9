-- Every kind of index and table, through the commands that build or move an index.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE source AS
SELECT id, topic_vector(id, id % 20, 16) AS v FROM generate_series(1, 4000) AS id;

CREATE FUNCTION works(index regclass, dimensions int = 16) RETURNS boolean
RETURN is_complete(index, '<->', random_vector(0, dimensions)::text) AND recall(index, '<=>',
	format('SELECT topic_vector(-i, i, %s) FROM generate_series(0, 9) AS i', dimensions)) >= 0.95;

CREATE UNLOGGED TABLE unlogged AS TABLE source;
CREATE INDEX unlogged_v ON unlogged USING flash (v);
CREATE TEMPORARY TABLE temporary AS TABLE source;
CREATE INDEX temporary_v ON temporary USING flash (v);
CREATE TABLE items AS TABLE source;
CREATE INDEX items_partial ON items USING flash (v) WHERE id % 2 = 0;
CREATE INDEX items_expression ON items USING flash ((nullif(v[1:8], random_vector(0, 8))));
CREATE TABLE parts (LIKE source) PARTITION BY RANGE (id);
CREATE TABLE parts_large PARTITION OF parts FOR VALUES FROM (100) TO (MAXVALUE);
CREATE TABLE parts_small PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (100);
INSERT INTO parts TABLE source;
CREATE INDEX parts_v ON parts USING flash (v);

CREATE VIEW more AS SELECT -id AS id, random_vector(-id + 1, 16) AS v FROM generate_series(1, 200) AS id;
INSERT INTO unlogged TABLE more;
INSERT INTO temporary TABLE more;
INSERT INTO items TABLE more;
INSERT INTO parts TABLE more;

SELECT index, works(index, dimensions)
FROM (VALUES ('unlogged_v', 16), ('temporary_v', 16), ('items_partial', 16), ('items_expression', 8),
	('parts_v', 16)) AS indexes (index, dimensions);
SELECT index_name, dimensions, rows, null_rows, segments > 0 AS has_image
FROM unnest('{unlogged_v,temporary_v,items_partial,items_expression,parts_v}'::regclass[]) AS index,
	flash_info(index);
SELECT flash_prewarm('parts_v') = (SELECT sum(image_bytes) FROM flash_info('parts_large_v_idx')) AS ok;
DROP INDEX items_partial, items_expression;

ALTER TABLE unlogged SET LOGGED;
SELECT works('unlogged_v');

CREATE INDEX CONCURRENTLY items_v ON items USING flash (v);
SELECT works('items_v');
REINDEX INDEX CONCURRENTLY items_v;
SELECT works('items_v');

-- These give the rows other places.
DELETE FROM items WHERE id % 3 = 0;
VACUUM FULL items;
SELECT works('items_v');
ALTER TABLE items ALTER v TYPE real[] USING v[1:4];
SELECT works('items_v', 4);

-- A build that is rolled back leaves the old index and its image.
BEGIN;
TRUNCATE items;
INSERT INTO items SELECT * FROM source ORDER BY id DESC;
REINDEX INDEX items_v;
SELECT works('items_v');
ROLLBACK;
SELECT works('items_v', 4);

-- A second TRUNCATE in one transaction uses the same file again, but not its image.
BEGIN;
TRUNCATE items;
INSERT INTO items SELECT id, random_vector(id, 16) FROM source;
SELECT flash_prewarm('items_v') > 0 AS has_image, works('items_v');
SELECT pg_relation_filenode('items_v') AS file \gset
TRUNCATE items;
INSERT INTO items TABLE source;
SELECT pg_relation_filenode('items_v') = :file AS same_file, segments FROM flash_info('items_v');
SELECT flash_prewarm('items_v') > 0 AS has_image, works('items_v');
COMMIT;
SELECT segments = (SELECT count(*) FROM image_files(:file)) AS no_other_files FROM flash_info('items_v');

CREATE TEMPORARY TABLE emptied (LIKE items INCLUDING INDEXES) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO emptied TABLE source;
SELECT flash_prewarm('emptied_v_idx') > 0 AS has_image, works('emptied_v_idx');
COMMIT;
SELECT rows, segments FROM flash_info('emptied_v_idx');

-- A parallel worker scans the index too.
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
ANALYZE items;
\set search 'SELECT id FROM items ORDER BY v <-> topic_vector(77, 17, 16) LIMIT 1'
SELECT scans_of(:'search');
:search;

-- The phases of a build, as pg_stat_progress_create_index names them.
SELECT phase, pg_indexam_progress_phasename(oid, phase) AS name
FROM pg_am, generate_series(1, 8) AS phase WHERE amname = 'flash' ORDER BY phase;
