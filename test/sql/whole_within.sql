-- With the argument within, a function gives what a call for each value of that column gives.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- One tenant has half of the rows, most have a few dozen, and some have one.  Others are NULL.
CREATE TABLE items (id int PRIMARY KEY, tenant int, "Owner Name" text, code uuid, v real[], s int[], note json)
PARTITION BY HASH (id);
CREATE TABLE items_0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE items_1 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO items
SELECT id, tenant, repeat('owner ' || tenant, 400), md5(id::text)::uuid,
	CASE WHEN id % 97 > 0 THEN topic_vector(id, id % 50, 8, 0.1) END, topic_set(id, id % 50, 10), '{}'
FROM generate_series(1, 2400) AS id,
	LATERAL (SELECT CASE WHEN id % 41 = 0 THEN NULL WHEN id < 5 THEN -id WHEN id > 1200 THEN 0
		WHEN id > 1100 THEN 100 + id % 25 ELSE 1 + id % 15 END) AS made (tenant);
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX items_s ON items USING flash (s);
ANALYZE items;
SET flash.recall = 1;

-- Sets tie, so a graph is compared by its distances.
CREATE FUNCTION agrees(columns text, call text, filter text, sources text, OUT rows bigint, OUT agrees boolean) AS $$
BEGIN
	EXECUTE format($sql$
		WITH together AS (SELECT %1$s FROM %2$s, within => 'tenant', filter => %3$L, sources => %4$L)),
		apart AS (SELECT %1$s FROM (SELECT DISTINCT tenant FROM items WHERE tenant IS NOT NULL) AS t,
			%2$s, filter => %3$L || ' AND tenant = ' || tenant, sources => %4$L || ' AND tenant = ' || tenant))
		SELECT count(*), count(*) = (SELECT count(*) FROM apart) AND NOT EXISTS (TABLE together EXCEPT ALL TABLE apart)
		FROM together
	$sql$, columns, call, filter, sources) INTO rows, agrees;
END $$ LANGUAGE plpgsql;

SELECT call, filter, sources, agrees.*
FROM (VALUES
	('source, target, distance, rank', $$flash_knn_graph('items_v', 3$$),
	('source, distance, rank', $$flash_knn_graph('items_s', 3$$),
	('a, b, distance', $$flash_pairs('items_v', 0.01$$),
	('id, group_id', $$flash_duplicates('items_s', 0.4$$)) AS calls (columns, call),
	(VALUES ('true', 'true'), ('id % 4 > 0', 'id % 7 < 3')) AS conditions (filter, sources),
	agrees(columns, call, filter, sources);

-- At the default recall, no row leaves its group either.
RESET flash.recall;
CREATE TABLE edges AS SELECT * FROM flash_knn_graph('items_v', 3, within => 'tenant');
SELECT count(*), every(a.tenant IS NOT DISTINCT FROM b.tenant AND a.tenant IS NOT NULL) AS stays_within
FROM edges JOIN items AS a ON a.id = source JOIN items AS b ON b.id = target;

-- The column is named like a key, and may have any type that can be sorted.
SELECT name, (SELECT count(*) FROM flash_pairs('items_s', 0.3, within => name::flash_column))
FROM unnest(ARRAY['tenant', ' TENANT ', 'Owner Name', '"Owner Name"', 'id', 'tableoid', NULL]) AS name;
SELECT name, error_of(format($$SELECT flash_pairs('items_s', 0.3, within => %L)$$, name))
FROM unnest(ARRAY['tenat', 'tenant, id', 'tenant; DROP TABLE items', 'note']) AS name;

SELECT pg_typeof(id), count(*) FROM flash_duplicates('items_s', 0.3, within => 'tenant', key => 'code', key_type => NULL::uuid) GROUP BY 1;
SELECT pg_typeof(id), count(*) FROM flash_duplicates('items_s', 0.3, key_type => NULL::text, within => 'tenant') GROUP BY 1;

-- No row takes part.
SELECT call, more, error_of(format($$SELECT * FROM %s, filter => 'id < 0'%s)$$, call, more))
FROM unnest(ARRAY[$$flash_knn_graph('items_v', 1$$, $$flash_knn_graph('items_s', 1$$, $$flash_pairs('items_v', 0.1$$,
		$$flash_pairs('items_s', 0.1$$, $$flash_duplicates('items_v', 0.1$$, $$flash_duplicates('items_s', 0.1$$]) AS call,
	unnest(ARRAY['', $$, sources => 'id < 0'$$, $$, within => 'tenant'$$]) AS more;

-- A third argument without a name is still the metric, or the key's type.
SELECT count(*) > 0 AS found FROM flash_pairs('items_v', 0.05, NULL::text, metric => 'l2');
SELECT ARRAY(SELECT flash_pairs('items_v', 0.05, 'l2') ORDER BY 1) = ARRAY(SELECT flash_pairs('items_v', 0.05, metric => 'l2') ORDER BY 1) AS same;

-- The caller must be allowed to read the column.
CREATE ROLE regress_flash_grouper;
GRANT SELECT (id, v) ON items TO regress_flash_grouper;
SET ROLE regress_flash_grouper;
SELECT count(*) FROM flash_knn_graph('items_v', 1, within => 'tenant');
RESET ROLE;
DROP OWNED BY regress_flash_grouper;
DROP ROLE regress_flash_grouper;
