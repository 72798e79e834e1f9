-- Every stage gives the same rows on an OpenCL device as on the CPU.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/device.sql
SET enable_seqscan = off;

SELECT bool_and(name <> '' AND platform <> '' AND memory_bytes > 0 AND rejection IS NULL) AS described
FROM flash_devices() WHERE usable;

CREATE FUNCTION made_up(n int) RETURNS real[] LANGUAGE sql IMMUTABLE RETURN
	ARRAY(SELECT hashint4(n % 30 * 100 + i) / 2e9 + hashint4(n * 100 + i) / 8e9
		FROM generate_series(1, 40) AS i);
CREATE TABLE on_cpu (id int, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO on_cpu
SELECT n, CASE WHEN n % 500 = 0 THEN array_fill(0, '{40}')::real[] ELSE made_up(n) END
FROM generate_series(1, 6001) AS n;
CREATE TABLE on_device WITH (autovacuum_enabled = off) AS TABLE on_cpu;

CREATE FUNCTION neighbours(items regclass, device text, probes int, k int) RETURNS int[]
LANGUAGE plpgsql AS $$
DECLARE
	operator text;
	found int[];
	result int[];
BEGIN
	PERFORM set_config('flash.device', device, true), set_config('flash.probes', probes::text, true);
	FOREACH operator IN ARRAY '{<->,<=>,<#>}'::text[] LOOP
		FOR n IN 10001..10005 LOOP
			-- Rows at equal distances come in no particular order.
			EXECUTE format('SELECT array_agg(id ORDER BY d, id) '
					'FROM (SELECT id, v %s $1 AS d FROM %s ORDER BY d LIMIT $2) AS nearest', operator, items)
				INTO found USING made_up(n), k;
			result := result || found;
		END LOOP;
	END LOOP;
	RETURN result;
END $$;

SET flash.device = cpu;
CREATE INDEX ON on_cpu USING flash (v) WITH (seed = 7, insert_probes = 2, reservoir_size = 8);
SET flash.device = opencl;
CREATE INDEX ON on_device USING flash (v) WITH (seed = 7, insert_probes = 2, reservoir_size = 8);
CALL assert_launched('hash_dense', 'fill_take');
SELECT flash_prewarm('on_device_v_idx') > 0 AS prewarmed;
SELECT count(*) AS in_use FROM flash_devices() WHERE in_use;
EXPLAIN (COSTS OFF) SELECT id FROM on_device ORDER BY v <-> '{1}' LIMIT 10;

-- With fixed probes the rows depend on every hash and reservoir.
SELECT probes, k, cardinality(cpu) AS found,
	cpu = neighbours('on_cpu', 'opencl', probes, k) AS searched_alike,
	cpu = neighbours('on_device', 'cpu', probes, k) AS built_alike
FROM (VALUES (0, 10), (0, 700), (1, 10), (8, 50)) AS cases (probes, k),
	neighbours('on_cpu', 'cpu', probes, k) AS cpu;
CALL assert_launched('scan_signatures', 'probe', 'refine');

-- Against an exact scan.
SELECT neighbours('on_device', 'opencl', 0, 10) AS approximate \gset
CALL assert_launched('scan_signatures');
SET flash.recall = 1;
SELECT neighbours('on_device', 'opencl', 0, 10) AS certain \gset
CALL assert_launched('scan_signatures');
RESET flash.recall;
DROP INDEX on_cpu_v_idx;
SELECT exact = :'certain' AS same_as_exact,
	(SELECT count(*) FROM unnest(exact) AS id WHERE id = ANY (:'approximate')) >= 0.95 * 150 AS recall_met
FROM neighbours('on_cpu', 'cpu', 0, 10) AS exact;

-- Listing the devices starts a process, so it needs a privilege.
CREATE ROLE regress_flash_device;
SET ROLE regress_flash_device;
SELECT * FROM flash_devices();
RESET ROLE;

DROP ROLE regress_flash_device;
