-- PageRank gives the same rows on an OpenCL device as on the CPU.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/device.sql

CREATE TABLE citations AS
SELECT hashint8(n % 400) AS source, hashint8(n * n % 503) AS target, n % 4 AS weight
FROM generate_series(1::bigint, 2000) AS n;

CREATE FUNCTION ranks_on(device text, call text) RETURNS text AS $$
DECLARE
	result text;
BEGIN
	PERFORM set_config('flash.device', device, true);
	EXECUTE format('SELECT string_agg(f::text, %L) FROM %s AS f', '', call) INTO result;
	IF device = 'opencl' THEN
		CALL assert_launched('walk');
	END IF;
	RETURN result;
END $$ LANGUAGE plpgsql;

SELECT call, ranks_on('opencl', call) = ranks_on('cpu', call) AS alike,
	ranks_on('auto', call) = ranks_on('cpu', call) AS under_auto FROM unnest(ARRAY[
	$$flash_pagerank('TABLE citations', walks => 100)$$,
	$$flash_pagerank('SELECT source, target FROM citations', 0.5, 33, -1)$$,
	$$flash_pagerank_from('TABLE citations', 'SELECT source % 30, target FROM citations', 7, walks => 500)$$,
	$$flash_pagerank_from('TABLE citations', 'SELECT source % 2, target, weight FROM citations', walks => 900)$$]) AS call;

-- Cancelled walks leave the device to the next.
SET flash.device = opencl;
SET statement_timeout = '200ms';
SELECT flash_pagerank('VALUES (1, 2)', reset => 1e-15, walks => 1);
RESET statement_timeout;
SELECT * FROM flash_pagerank('VALUES (1, 2)', reset => 1, walks => 3);
CALL assert_launched('walk');
