-- pgvector's index options and settings are accepted, and change nothing.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

CREATE TABLE items AS
SELECT id, topic_vector(id, id % 20, 8, 0.3)::vector(8) AS v FROM generate_series(1, 400) AS id;

-- A session that has loaded neither library takes the settings, and its first command is noticed.
SELECT current_setting('search_path') AS path \gset
\c
SELECT set_config('search_path', :'path', false) AS path \gset
SET hnsw.ef_search = 1;
SET ivfflat.probes = 1;
SET hnsw.iterative_scan = relaxed_order;
CREATE INDEX items_v ON items USING flash (v vector_l2_ops) WITH (m = 16, ef_construction = 64);
SELECT is_exact('items_v', '<->', 'SELECT v FROM items WHERE id <= 5', 400);
SET hnsw.ef_search = 2;
SET ivfflat.probes = 2;
SET hnsw.iterative_scan = off;
SELECT is_exact('items_v', '<->', 'SELECT v FROM items WHERE id <= 5', 400);

-- Only the options that a command sets are noticed.
ALTER INDEX items_v SET ("lists" = '100');
ALTER INDEX items_v SET (recall = 1);
ALTER INDEX items_v SET (M = 32, lists = 100);
REINDEX INDEX items_v;
REINDEX INDEX CONCURRENTLY items_v;
ALTER TABLE items ALTER v TYPE vector;
VACUUM FULL items;
SELECT pg_get_indexdef('items_v'::regclass, 0, true) AS definition \gset
DROP INDEX items_v;
\echo :definition
:definition;
ALTER INDEX items_v RESET (m);
ALTER INDEX items_v RESET (ef_construction, lists);
SELECT reloptions FROM pg_class WHERE oid = 'items_v'::regclass;
CREATE INDEX CONCURRENTLY ON items USING flash (v vector_ip_ops) WITH (lists = 10);

-- A partitioned index is noticed once.
CREATE TABLE parts (id int, v vector(8)) PARTITION BY LIST (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF parts FOR VALUES IN (2);
CREATE INDEX parts_v ON parts USING flash (v vector_l2_ops) WITH (m = 16);
CREATE TABLE part3 PARTITION OF parts FOR VALUES IN (3);
REINDEX INDEX CONCURRENTLY parts_v;

-- Other access methods keep their options to themselves.
CREATE INDEX ON items USING hnsw ((v::vector(8)) vector_l2_ops) WITH (m = 4);
