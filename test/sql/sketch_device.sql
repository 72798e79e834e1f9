-- An OpenCL device gives the CPU's sketch, and its errors.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/device.sql

CREATE TABLE sales AS
SELECT n % 9000 AS k, CASE WHEN n < 9000 THEN -5 ELSE 3000000000 + n END AS w FROM generate_series(0, 39999) AS n;
SET flash.device = cpu;
CREATE TABLE on_cpu AS SELECT flash_sketch_agg(k, w) AS s FROM sales;
SET flash.device = opencl;
SELECT flash_sketch_agg(k, w)::text = (SELECT s::text FROM on_cpu) AS alike FROM sales;
CALL assert_launched('sketch_add');
SELECT flash_sketch_agg(k, -w) FROM sales;

\set launches '(SELECT calls FROM flash_stat_kernels WHERE kernel = ''sketch_add'')'
SELECT :launches AS before \gset
SELECT flash_sketch_count(flash_sketch_add_all(s, '{-1,-1}'), -1) - flash_sketch_count(s, -1) AS added FROM on_cpu;
SELECT :launches - :before AS launches;
CALL assert_launched('sketch_add');

SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS off) SELECT flash_sketch_agg(k, w) FROM sales;
SELECT flash_sketch_matrix(flash_sketch_agg(k, w)) = (SELECT flash_sketch_matrix(s) FROM on_cpu) AS in_workers FROM sales;
CALL assert_launched('sketch_add');

-- The device gains nothing, so "auto" sends it nothing.
SELECT :launches AS before \gset
SET flash.device = auto;
SELECT total FROM flash_sketch_info((SELECT flash_sketch_agg(k) FROM sales));
SELECT :launches - :before AS launches;
