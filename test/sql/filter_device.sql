-- Filters and radii give the same rows on an OpenCL device as on the CPU.
SET client_min_messages = warning;
SELECT count(*) = 0 AS no_device FROM flash_devices() WHERE usable \gset
\if :no_device
\echo skipped: there is no OpenCL device
\quit
\endif
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, nullif(id % 1000, 3) AS tenant, ('{en,de,fr}'::text[])[id % 3 + 1] AS lang,
	topic_vector(id, id % 23, 16) AS v, topic_vector(id, id % 23, 16) AS w, topic_set(id, id % 23, 30) AS s
FROM generate_series(1, 8000) AS id;
CREATE INDEX items_v ON items USING flash (v, tenant, lang) WITH (buckets = learned);
CREATE INDEX items_w ON items USING flash (w, tenant, lang) WITH (buckets = lsh);
CREATE INDEX items_s ON items USING flash (s, tenant, lang);
ANALYZE items;
SET enable_sort = off;

CREATE FUNCTION distances(device text, name text, operator text, query text, filter text)
RETURNS float8[] AS $$
DECLARE
	search text := format('SELECT %I %s %L FROM items WHERE %s ORDER BY 1 LIMIT 10', name, operator, query,
		replace(filter, 'RADIUS', format('flash_within(%I, %L, 0.6)', name, query)));
	found float8[];
BEGIN
	PERFORM set_config('flash.device', device, true);
	CALL assert_scans(('items_' || name)::regclass, search);
	EXECUTE format('SELECT ARRAY(%s)', search) INTO found;
	RETURN found;
END $$ LANGUAGE plpgsql;

CREATE VIEW searches (name, operator, queries) AS VALUES
	('v', '<=>', ARRAY(SELECT topic_vector(-i, i, 16)::text FROM generate_series(1, 4) AS i)),
	('w', '<=>', ARRAY(SELECT topic_vector(-i, i, 16)::text FROM generate_series(1, 4) AS i)),
	('s', '<%>', ARRAY(SELECT topic_set(-i, i, 30)::text FROM generate_series(1, 4) AS i));
CREATE VIEW filters (filter) AS VALUES ('tenant IS NULL'), ('tenant IN (1, 5, 900) AND lang = ''de'''),
	('tenant < 200'), ('tenant >= 100 AND lang IN (''en'', ''fr'')'), ('RADIUS AND tenant < 700');

SELECT name, sum(cardinality(cpu)) > 100 AS found,
	every(cpu = distances('opencl', name, operator, query, filter)) AS alike
FROM searches, filters, unnest(queries) AS query, distances('cpu', name, operator, query, filter) AS cpu
GROUP BY 1 ORDER BY 1;

SET flash.device = opencl;
SELECT name, every(same) AS complete, sum(dropped) AS dropped
FROM searches, filters, filtered(('items_' || name)::regclass, operator, queries[1], filter)
WHERE filter NOT LIKE 'RADIUS%' GROUP BY 1 ORDER BY 1;
SELECT count(*) AS in_use FROM flash_devices() WHERE in_use;
