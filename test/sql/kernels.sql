-- flash_device_test() passes, and flash_stat_kernels and flash_info() show what a device has done.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/device.sql

SELECT flash_stat_reset_kernels();
SELECT test, passed, milliseconds > 0 AS timed, gigabytes_per_second > 0 AS has_speed,
	CASE WHEN detail IN (SELECT name FROM flash_devices()) THEN 'a device' ELSE detail END AS detail
FROM flash_device_test();
SHOW flash.device;

-- No test was left to the CPU.
SELECT kernel FROM unnest('{hash_dense,hash_sparse,hash_set,assign,fill_take,probe,select_count,select_lossy,'
	'refine,check,accumulate,scan_signatures,scan_short_codes,scan_codes,'
	'join_dense,join_sparse,join_set,join_check_sparse,join_check_set,walk,sketch_add,upload,download}'::text[]) AS kernel
EXCEPT SELECT kernel FROM flash_stat_kernels WHERE calls > 0;

CREATE TABLE items AS SELECT id, topic_set(id, id % 30, 10) AS members FROM generate_series(1, 1500) AS id;
CREATE INDEX items_members ON items USING flash (members) WITH (buckets = lsh);
SELECT device_bytes FROM flash_info('items_members');
SET flash.device = opencl;
SELECT flash_prewarm('items_members') AS size \gset
SELECT device_bytes = :size AS all_there FROM flash_info('items_members');

-- A scan goes through every row's short code and size, of 132 bytes.
SELECT flash_stat_reset_kernels();
SELECT sum(calls) AS calls, every(stats_reset <= now()) AS has_time FROM flash_stat_kernels;
SELECT count(*) AS scans, sum(rows) * 132 AS least
FROM flash_explain('items_members', topic_set(0, 1, 10)) WHERE stage = 'scan' AND on_device \gset
SET flash.device = cpu;
SELECT calls >= :scans AND :scans > 0 AS counted, timed_calls = calls AS all_timed,
	bytes BETWEEN :least AND 2 * :least AS bytes,
	abs(gigabytes_per_second * milliseconds * 1e6 / bytes - 1) < 1e-6 AS bandwidth, fallbacks
FROM flash_stat_kernels WHERE kernel = 'scan_short_codes';

-- What the device has built is what the CPU would have.
SET flash.device = opencl;
REINDEX INDEX items_members;
CALL assert_launched('hash_set', 'fill_take');
SELECT * FROM flash_check('items_members');

-- Anyone who monitors may look, and no more.
CREATE ROLE regress_flash_anyone;
CREATE ROLE regress_flash_monitor IN ROLE pg_monitor;
SELECT role, statement, error_of(format('SET LOCAL ROLE regress_flash_%s; %s; RESET ROLE', role, statement))
FROM unnest('{anyone,monitor}'::text[]) AS role, (VALUES ('TABLE flash_stat_kernels'),
	('SELECT flash_stat_get_kernels()'), ('SELECT flash_stat_reset_kernels()'),
	('SELECT flash_device_test()'), ('SELECT flash_prewarm(''items_members'')')) AS s (statement)
ORDER BY role, statement COLLATE "C";
DROP ROLE regress_flash_anyone, regress_flash_monitor;
