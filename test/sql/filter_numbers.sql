-- Filter columns of numeric, real and double precision give the rows that a sequential scan gives.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Special values, those around the limits of a numeric's key, and random ones of any length and size.
CREATE TABLE numbers AS
SELECT unnest('{NaN, Infinity, -Infinity, 0, 0.000, 1, 1.00, -1, 0.1, 9.99, 10, 20, 10000, 0.0001,
	9999999999999999, 10000000000000000, 10000000000000001, 10000000000000002, 9007199254740993,
	0.99999999999999999999, 1.00000000000000000001, -1.00000000000000000001, 0.10000000000000000555,
	1e-200, 9e-201, 1e-201, -1e-201, 9.999999999999999e199, 9.9999999999999999e199, 1e200, 1e201, -1e201,
	1e-300, 1e300}'::numeric[]) AS n
UNION ALL
SELECT (round(noise(1, i)::numeric * 1e15 + noise(2, i)::numeric, i % 20 - 14)::text
	|| 'e' || round(noise(3, i) * 20 - 15))::numeric
FROM generate_series(1, 40) AS i;

CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT row_number() OVER () AS id, n, n::float8 AS f8,
	CASE WHEN abs(n) BETWEEN 1e-37 AND 1e38 OR n IN (0, 'NaN', 'Infinity', '-Infinity') THEN n::float4 END AS f4
FROM numbers;
INSERT INTO items VALUES (-1, NULL, '-0', '-0'), (-2, NULL, -'NaN'::float8, -'NaN'::float4), (-3, NULL, '5e-324', '1e-45');
ALTER TABLE items ADD v real[];
UPDATE items SET v = random_vector(id, 4);
CREATE INDEX items_v ON items USING flash (v, n, f8, f4);
CREATE TABLE operands AS TABLE items;

-- Every comparison with every value in the table, as a parameter.
CREATE FUNCTION try(left_column text, right_column text, OUT tried bigint, OUT wrong bigint) AS $$
DECLARE
	operator text;
	search text;
	plan jsonb;
	more bigint;
BEGIN
	SELECT count(*) * 5, 0 INTO tried, wrong FROM operands;
	FOREACH operator IN ARRAY '{<,<=,=,>=,>}'::text[] LOOP
		search := format('SELECT count(*) FROM operands AS o
			WHERE ARRAY(SELECT id FROM items WHERE %1$s %2$s o.%3$s ORDER BY v <-> ''{0,0,0,1}'' LIMIT 1000)
				<> ARRAY(SELECT id FROM operands WHERE %1$s %2$s o.%3$s ORDER BY v <-> ''{0,0,0,1}'')',
			left_column, operator, right_column);
		EXECUTE 'EXPLAIN (FORMAT JSON) ' || search INTO plan;
		ASSERT plan @? '$.** ? (@."Index Name" == "items_v" && exists (@."Index Cond"))', plan;
		EXECUTE search INTO more;
		wrong := wrong + more;
	END LOOP;
END $$ LANGUAGE plpgsql SET enable_sort = off SET flash.recall = 1;

SELECT left_column, right_column, try.*
FROM (VALUES ('n', 'n'), ('n', 'f8'), ('n', 'f4'), ('f8', 'n'), ('f8', 'f8'), ('f8', 'f4'), ('f4', 'f8'), ('f4', 'f4'))
	AS pairs (left_column, right_column), try(left_column, right_column);

-- Conditions as people write them, on the image too.  "dropped" counts the rows that a recheck removed.
INSERT INTO items SELECT id, n, n, n, random_vector(id, 4)
FROM generate_series(1000, 2299) AS id, round(id % 100 / 4.0, 2) AS n;
INSERT INTO items (id, n, v) VALUES (-4, 1e1000, '{1,1,1,1}'), (-5, -1e-1000, '{1,1,1,1}');
REINDEX INDEX items_v;
SELECT segments FROM flash_info('items_v');
SELECT condition, filtered.* FROM unnest(ARRAY[
	'n BETWEEN 10 AND 20', 'n < 9.99', 'n > 1', 'n = 1', '20 <= n', 'n IN (0.25, 1, NULL, 10.000)', 'n IS NULL',
	'n = 10000000000000001', 'n IN (1, 10000000000000002)', 'n > 1e999', 'n < 0 AND n > -1e-999',
	'f4 < 0.5', 'f4 = 0.1', 'f4 = 0.1::real', 'f4 IN (0.25, 3)', 'f4 BETWEEN 10 AND 20',
	'f8 = 0', 'f8 >= ''NaN''', 'f8 IN (0.1, 3)', 'f8 > 1 AND n < 2 AND f4 <= 1.5']) AS condition,
	filtered('items_v', '<->', '{0,0,0,1}', condition);
DELETE FROM items WHERE id IN (-4, -5);
SELECT condition, filtered.* FROM unnest(ARRAY[
	'n < 9.99::float8', '0.1::float8 = n', 'n = ANY (''{0.25,1}''::float8[])']) AS condition,
	filtered('items_v', '<->', '{0,0,0,1}', condition);
