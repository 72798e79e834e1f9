-- Filters and radii give the same rows on an OpenCL device as on the CPU.
-- Requires: device
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/device.sql

-- The CPU scans a query's nearest cells itself.  v has no clusters, so further cells are always needed.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, nullif(id % 1000, 3) AS tenant, ('{en,de,fr}'::text[])[id % 3 + 1] AS lang,
	random_vector(id, 16) AS v, topic_vector(id, id % 23, 16) AS w, topic_set(id, id % 23, 30) AS s
FROM generate_series(1, 8000) AS id;
CREATE INDEX items_v ON items USING flash (v, tenant, lang) WITH (buckets = learned);
CREATE INDEX items_w ON items USING flash (w, tenant, lang) WITH (buckets = lsh);
CREATE INDEX items_s ON items USING flash (s, tenant, lang) WITH (buckets = lsh);
ANALYZE items;
SET enable_sort = off;

-- The distances that a search finds.  On a device, both scans and table probes end in the kernel "best".
CREATE FUNCTION distances(device text, name text, operator text, query text, filter text,
	on_device boolean = false)
RETURNS float8[] AS $$
DECLARE
	search text := format('SELECT %I %s %L FROM items WHERE %s ORDER BY 1 LIMIT 10', name, operator, query,
		replace(filter, 'RADIUS', format('flash_within(%I, %L, 0.6)', name, query)));
	found float8[];
BEGIN
	PERFORM set_config('flash.device', device, true);
	CALL assert_scans(('items_' || name)::regclass, search);
	EXECUTE format('SELECT ARRAY(%s)', search) INTO found;
	IF on_device THEN
		CALL assert_launched('best');
	END IF;
	RETURN found;
END $$ LANGUAGE plpgsql;

CREATE VIEW searches (name, operator, queries) AS VALUES
	('v', '<=>', ARRAY(SELECT topic_vector(-i, i, 16)::text FROM generate_series(1, 4) AS i)),
	('w', '<=>', ARRAY(SELECT topic_vector(-i, i, 16)::text FROM generate_series(1, 4) AS i)),
	('s', '<%>', ARRAY(SELECT topic_set(-i, i, 30)::text FROM generate_series(1, 4) AS i));
-- The CPU searches the rows of a filter that very few pass, whatever the setting.
CREATE VIEW filters (filter, on_device) AS VALUES
	('tenant IS NULL', false), ('tenant IN (1, 5, 900) AND lang = ''de''', false),
	('tenant < 200', true), ('tenant >= 100 AND lang IN (''en'', ''fr'')', true),
	('RADIUS AND tenant < 700', true);

SELECT name, sum(cardinality(cpu)) > 100 AS found,
	every(cpu = distances('opencl', name, operator, query, filter, on_device)) AS alike
FROM searches, filters, unnest(queries) AS query, distances('cpu', name, operator, query, filter) AS cpu
GROUP BY 1 ORDER BY 1;

SET flash.device = opencl;
SELECT name, every(same) AS complete, sum(dropped) AS dropped
FROM searches, filters, filtered(('items_' || name)::regclass, operator, queries[1], filter)
WHERE filter NOT LIKE 'RADIUS%' GROUP BY 1 ORDER BY 1;
CALL assert_launched('scan_signatures', 'scan_short_codes');
SELECT count(*) AS in_use FROM flash_devices() WHERE in_use;
