-- Large sets with features have a partition, which finds all rows within 0.2 without a scan.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- The rows of a topic are ranges that differ more and more, so their distances straddle 0.2.
CREATE FUNCTION range_of(topic int, shift int) RETURNS int[] IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT generate_series(2000 * topic + shift, 2000 * topic + 3 * shift + 60 + topic / 2 + topic / 399 * 700));
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, id % 3 AS tenant, range_of(id % 400, id / 400 * 2) AS s FROM generate_series(0, 9999) AS id;
CREATE INDEX items_s ON items USING flash (s, tenant);
ANALYZE items (id, tenant);
SELECT buckets, ARRAY(SELECT problem FROM flash_check('items_s')) AS problems FROM flash_info('items_s');

CREATE FUNCTION compare(query int[], radius float8, filter text, OUT rows int, OUT is_exact boolean) AS $$
DECLARE
	statement text := 'SELECT ARRAY(SELECT id FROM items WHERE %s AND (s <%%> %L) %s <= %s ORDER BY id + 0)';
	given int[];
	expected int[];
BEGIN
	CALL assert_scans('items_s', format(statement, filter, query, '', radius));
	EXECUTE format(statement, filter, query, '', radius) INTO given;
	EXECUTE format(statement, filter || ' AND id % 400 = ' || query[1] / 2000, query, '+ 0', radius) INTO expected;
	rows := cardinality(expected);
	is_exact := given = expected;
END $$ LANGUAGE plpgsql;

-- The last topic's sets are too large to be partitioned.
CREATE VIEW results AS
SELECT radius, filter, sum(rows) AS rows, every(is_exact) AS is_exact
FROM unnest('{0,0.1,0.2,0.25}'::float8[]) AS radius, unnest('{true,tenant = 1}'::text[]) AS filter,
	generate_series(0, 399, 57) AS topic, compare(range_of(topic, topic % 8), radius, filter)
GROUP BY radius, filter ORDER BY radius, filter;
TABLE results;
DELETE FROM items WHERE id % 7 = 0;
VACUUM items;
TABLE results;

SET flash.recall = 1;
SELECT topic, ARRAY(SELECT DISTINCT stage FROM flash_explain('items_s', range_of(topic, 9), 2)
	WHERE stage IN ('partition', 'scan')) AS stages
FROM unnest('{10,200,399}'::int[]) AS topic;
