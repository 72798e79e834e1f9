-- An OpenCL device searches inverted lists, and checks the rows of an LSH segment by their features.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/exact.sql
\i :tests/support/device.sql

-- The kernels that a search for ten rows launches, the steps that are said to be on the device, and
-- whether it fetches hardly more rows than it returns.
CREATE FUNCTION work_of(device text, index regclass, query text, filter text = NULL,
	OUT kernels text, OUT on_device text, OUT few_fetched boolean) AS $$
BEGIN
	PERFORM set_config('flash.device', device, true), flash_stat_reset_kernels();
	EXECUTE format('SELECT string_agg(DISTINCT stage, '' '') FILTER (WHERE on_device), '
		'sum(rows) FILTER (WHERE stage = ''check'') BETWEEN 10 AND 15 FROM flash_explain($1, %s, filter => $2)', query)
	INTO on_device, few_fetched USING index, filter;
	kernels := string_agg(kernel, ' ' ORDER BY kernel) FROM flash_stat_kernels
		WHERE calls > 0 AND kernel IN ('accumulate', 'scan_short_codes', 'scan_codes', 'probe', 'check');
END $$ LANGUAGE plpgsql;

-- Inverted lists give what a sequential scan gives, under every metric, with filters and with radii.
CREATE VIEW lists (name, expression, metrics) AS VALUES
	('terms', 'odd_sparse(id)', '{l2, cosine, ip}'::text[]), ('sets', 'odd_set(id)', '{jaccard, containment}');
SELECT format('CALL make_rows(%L, %L, 1300, %L)', name, expression, 'buckets = inverted') FROM lists \gexec
SET flash.device = opencl;
SELECT name, tried, failed FROM lists, disagreements(name, expression, metrics, 1);
CALL assert_launched('accumulate', 'check');

-- There are two windows of rows.  A condition that is no filter column reaches the device as a bitmap.
CREATE TABLE tags WITH (autovacuum_enabled = off) AS
SELECT id, id % 30 AS topic, id % 7 AS tenant, topic_set(id, id % 30, 8) AS v FROM generate_series(1, 3000) AS id;
CREATE INDEX tags_v ON tags USING flash (v, tenant);
CREATE INDEX ON tags (topic);
ANALYZE tags;
SELECT device, filter, kernels, on_device
FROM unnest('{cpu, opencl}'::text[]) AS device, (VALUES (NULL), ('tenant < 5'), ('topic > 14')) AS f (filter),
	work_of(device, 'tags_v', 'topic_set(0, 1, 8)', filter);
SET flash.device = opencl;
SELECT filter, agrees('tags_v', format('SELECT id, v <%%> topic_set(0, 1, 8) AS distance FROM tags '
	'WHERE %s ORDER BY distance LIMIT 10', filter))
FROM (VALUES ('tenant < 5'), ('topic > 14')) AS f (filter);
CALL assert_launched('accumulate', 'check');

-- Long values get LSH tables, and keep their features.  The neighbours are too far for the tables.
SET flash.device = cpu;
CREATE FUNCTION long_set(seed int) RETURNS int[] IMMUTABLE SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT i FROM generate_series(1, 600) AS i WHERE noise(seed, i) > 0.2);
CREATE FUNCTION long_sparse(seed int) RETURNS flash_sparse IMMUTABLE
RETURN flash_sparse_from_arrays(long_set(seed), long_set(seed)::real[], 600);
CREATE TABLE files WITH (autovacuum_enabled = off) AS
SELECT long_set(id) AS members, long_sparse(id) AS terms FROM generate_series(1, 1100) AS id;
CREATE INDEX files_members ON files USING flash (members);
CREATE INDEX files_terms ON files USING flash (terms);
CREATE VIEW columns (index, operator, query) AS VALUES
	('files_members'::regclass, '<%>', 'long_set(0)'), ('files_terms', '<->', 'long_sparse(0)');
SELECT index, buckets, device, work.*
FROM columns, flash_info(index), unnest('{cpu, opencl}'::text[]) AS device, work_of(device, index, query) AS work;

-- A device lacks the lists that such vectors have too, and is not said to have searched those.
SELECT * FROM work_of('opencl', 'files_terms', $$flash_sparse_from_arrays('{7, 8}', '{1, 2}', 600)$$);

SET flash.device = opencl;
SELECT index, recall(index, operator, 'SELECT ' || query) >= 0.9 AS recall_met FROM columns;
CALL assert_launched('scan_short_codes', 'check');
SET flash.recall = 1;
SELECT index, is_exact(index, operator, 'SELECT ' || query) FROM columns;
CALL assert_launched('scan_codes', 'check');
