-- A role that has only pg_monitor reads the size and state of indexes, and nothing else of them.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE ROLE regress_flash_monitor IN ROLE pg_monitor;
CREATE ROLE regress_flash_other;
CREATE TABLE items (id int, v real[]) PARTITION BY RANGE (id);
CREATE TABLE large PARTITION OF items FOR VALUES FROM (0) TO (9000) WITH (autovacuum_enabled = off);
CREATE TABLE empty PARTITION OF items DEFAULT;
INSERT INTO items SELECT id, random_vector(id, 8) FROM generate_series(1, 2000) AS id;
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX ON items (id);
CREATE INDEX CONCURRENTLY failed ON large USING flash (v) WITH (dimensions = 2);
REVOKE USAGE ON SCHEMA test FROM PUBLIC;

SET ROLE regress_flash_monitor;
\set states 'SELECT relname, indexrelname, state, segments, unfolded_bytes FROM flash_stat_indexes WHERE schemaname = ''test'' ORDER BY 2'
:states;
SELECT indexrelid AS index, page_bytes, image_bytes FROM flash_stat_indexes WHERE indexrelname = 'large_v_idx' \gset
SELECT * FROM flash_info(:index);

-- It reads one page, and keeps no lock.
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched(:index) AS before \gset
SELECT state FROM flash_stat_indexes WHERE indexrelid = :index;
SELECT pg_stat_get_xact_blocks_fetched(:index) - :before AS pages,
	(SELECT count(*) FROM pg_locks WHERE relation = :index AND pid = pg_backend_pid()) AS locks;
COMMIT;
SELECT count(*) FROM unnest(ARRAY[0, 'pg_class'::regclass, 'pg_class_oid_index'::regclass]::oid[]) AS other,
	flash_stat_get_index(other);

SELECT flash_image_size() >= :image_bytes AS all_databases;

SET ROLE regress_flash_other;
TABLE flash_stat_indexes;
SELECT * FROM flash_stat_get_index(:index);
SELECT flash_image_size();

-- Anyone may ask for a relation's space, as with pg_relation_size().
SELECT relname, flash_image_size(oid)::numeric / :image_bytes = 1 AS has_it, flash_image_size(oid) = 0 AS has_none
FROM pg_class WHERE relname IN ('items', 'items_v', 'items_id_idx', 'large', 'large_v_idx', 'large_id_idx', 'empty')
	AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'test')
ORDER BY 1;
SELECT flash_image_size(1::oid) IS NULL AS dropped;

RESET ROLE;
SELECT page_bytes = :page_bytes AS page_bytes, image_bytes = :image_bytes AS image_bytes FROM flash_info(:index);
INSERT INTO items SELECT id, random_vector(id, 8) FROM generate_series(2001, 3000) AS id;
SELECT page_bytes > :page_bytes AS grown, unfolded_bytes >= page_bytes - :page_bytes AS unfolded,
	image_bytes = :image_bytes AS same_image
FROM flash_stat_indexes WHERE indexrelid = :index;

DROP ROLE regress_flash_monitor, regress_flash_other;
