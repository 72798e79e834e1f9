-- An exact search on an OpenCL device gives what a sequential scan gives.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/exact.sql
\i :tests/support/device.sql

SELECT format('CALL make_rows(%L, %L, %s, %L)', name, expression, rows, options) FROM kinds \gexec
SET flash.device = opencl;
SELECT name, tried = 5 * cardinality(metrics) * :rounds AS tried, failed
FROM kinds, disagreements(name, expression, metrics, :rounds);
CALL assert_launched('scan_signatures', 'scan_codes');

SET flash.recall = 1;
SELECT name, bool_or(on_device) AS on_device
FROM kinds, flash_explain((name || '_v')::regclass, CASE name WHEN 'sets' THEN odd_set(5)::text ELSE odd_vector(5, 130)::text END)
WHERE name IN ('cells', 'sets') GROUP BY name ORDER BY name;
