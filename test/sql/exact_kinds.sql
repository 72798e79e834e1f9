-- An exact search of bit vectors, by the L1 distance or by MaxSim gives what a sequential scan gives,
-- on the CPU and on an OpenCL device.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/exact.sql
\i :tests/support/device.sql

SELECT format('CALL make_rows(%L, %L, %s, %L, %L)', name, expression, rows, 'buckets = learned', class)
FROM other_kinds \gexec
SELECT name, tried = 5 * cardinality(metrics) * :rounds AS tried, failed
FROM other_kinds, disagreements(name, expression, metrics, :rounds);

SET flash.device = opencl;
SELECT name, tried = 5 * cardinality(metrics) AS tried, failed
FROM other_kinds, disagreements(name, expression, metrics, 1);
CALL assert_launched('scan_bits', 'scan_grid', 'scan_codes');

-- An approximate search gives the same rows on both.
CREATE FUNCTION answers(device text) RETURNS text[] SET flash.device = cpu AS $$
	SELECT set_config('flash.device', device, true);
	SELECT array_agg((fetch_all(draw_statement(name, expression, metric, 'top', seed))).ids::text)
	FROM other_kinds, unnest(metrics) AS metric, generate_series(1, 5) AS seed
$$ LANGUAGE sql;
SET enable_seqscan = off;
SELECT answers('opencl') = answers('cpu') AS same;
CALL assert_launched('scan_bits', 'scan_grid', 'scan_tokens');
