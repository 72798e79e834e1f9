-- The whole-table functions give the same rows on an OpenCL device as on the CPU.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql
\i :tests/support/device.sql

CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, topic_vector(id, id % 50, 16, 0.3) AS v, topic_set(id, id % 50, 24) AS s
FROM generate_series(1, 1500) AS id;
ALTER TABLE items ADD PRIMARY KEY (id);
ALTER TABLE items ADD sparse flash_sparse GENERATED ALWAYS AS (v::flash_sparse) STORED;
CREATE INDEX dense ON items USING flash (v) WITH (buckets = learned);
CREATE INDEX sparse ON items USING flash (sparse) WITH (buckets = lsh);
CREATE INDEX sets ON items USING flash (s) WITH (buckets = lsh);

-- A digest of the rows of a call, which must launch the kernel if one is named.
CREATE FUNCTION digest(device text, call text, kernel text = NULL) RETURNS text AS $$
DECLARE
	result text;
BEGIN
	PERFORM set_config('flash.device', device, true);
	EXECUTE format('SELECT md5(string_agg(f::text, %L ORDER BY f)) FROM %s AS f', '', call) INTO result;
	IF kernel IS NOT NULL THEN
		CALL assert_launched(kernel);
	END IF;
	RETURN result;
END $$ LANGUAGE plpgsql;

-- So little memory makes several blocks, each of which is sent while the last is being read.
SET maintenance_work_mem = '1MB';
SELECT call, digest('opencl', call, kernel) = digest('cpu', call) AS alike FROM (VALUES
	('join_dense', $$flash_knn_graph('dense', 20, sources => 'id < 700')$$),
	('join_dense', $$flash_knn_graph('dense', 5, 'ip', filter => 'id % 3 = 0', exact => false)$$),
	('join_dense', $$flash_search_batch('dense', 'SELECT n, random_vector(n, 16) FROM generate_series(1, 50) AS n', 5, 'l2')$$),
	('join_dense', $$flash_pairs('dense', 0.05)$$),
	('assign_resident', $$flash_cluster('dense', 20)$$),
	('assign_resident', $$flash_centroids('dense', 33, 'l2', 'id % 3 > 0')$$),
	('join_dense', $$(SELECT a.id, n.* FROM items AS a,
		LATERAL (SELECT id FROM items WHERE id <> a.id ORDER BY v <=> a.v LIMIT 3) AS n WHERE a.id < 200)$$),
	('join_dense', $$(SELECT a.id, b.id FROM items AS a JOIN items AS b ON b.v <=> a.v < 0.05 WHERE a.id < 200)$$),
	('join_sparse', $$flash_knn_graph('sparse', 5, sources => 'id < 60')$$),
	('join_set', $$flash_knn_graph('sets', 5, sources => 'id < 60', exact => false)$$),
	('join_set', $$flash_knn_graph('sets', 5, 'containment', sources => 'id < 30')$$),
	('join_set', $$flash_duplicates('sets', 0.4, sources => 'id < 60')$$)) AS calls (kernel, call);

SET flash.device = opencl;
SELECT graph_recall('dense', '<->', sources => 'id < 30') >= 0.95 AS dense,
	graph_recall('sets', '<%>', sources => 'id < 30') >= 0.95 AS sets;
CALL assert_launched('join_dense', 'join_set');
