-- An OpenCL device learns the same cells as the CPU, so the two make the same segment.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/device.sql

-- There are enough rows for "auto" to learn cells, and to assign rows to them in two levels.
CREATE TABLE items WITH (autovacuum_enabled = off, parallel_workers = 0) AS
SELECT id, ARRAY[noise(id, 1), noise(id, 2), noise(id, 3), noise(id, 4)]::real[] AS v
FROM generate_series(1, 30000) AS id;
CREATE INDEX on_cpu ON items USING flash (v);
SET flash.device = opencl;
CREATE INDEX on_device ON items USING flash (v);
CALL assert_launched('hash_dense', 'assign');
SET flash.device = cpu;

SELECT buckets, cells FROM flash_info('on_device');
-- The seed in the header, and the origin and checksums at the end, differ from file to file.
SELECT count(*) AS files,
	count(DISTINCT sha256(pg_read_binary_file(file, 512, (pg_stat_file(file)).size * 99 / 100 - 5000))) AS contents
FROM unnest('{on_cpu,on_device}'::regclass[]) AS index, image_files(pg_relation_filenode(index)) AS file;

DROP INDEX on_cpu;
SELECT recall('on_device', '<->', 'SELECT random_vector(-i, 4) FROM generate_series(1, 10) AS i') >= 0.95
	AS recall_met;
