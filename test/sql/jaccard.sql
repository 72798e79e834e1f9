-- The Jaccard distance on integer[], bigint[] and text[].
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

SELECT a, b, a::int[] <%> b::int[] AS integers, a::bigint[] <%> b::bigint[] AS bigints,
	a::text[] <%> b::text[] AS texts, b::int[] <%> a::int[] AS swapped
FROM (VALUES ('{1,2,3}', '{2,3,4}'), ('{3,1,2,1}', '{1,2,3}'), ('{1}', '{2}'), ('{}', '{}'),
	('{}', '{0}'), ('{0}', '{0,0}'), ('{-1,0}', '{-2147483648,0,2147483647}'),
	('[0:1]={1,2}', '[7:8]={2,1}'), ('{1}', NULL)) AS pairs (a, b);

-- All 64 bits count, and all bytes: no collation, and no trailing space, makes two texts equal.
SELECT '{1,4294967296,-9223372036854775808}'::bigint[] <%> '{0,1,9223372036854775807}' AS bigints,
	'{-1}'::int[] <%> '{-1,4294967295}'::bigint[] AS mixed,
	'{a,A,"a ","",NULLS}'::text[] <%> '{"",a}' AS texts;

-- These two texts have the same leading 40 bits of hash, by which texts are sorted and found.
SELECT a, b, a <%> b AS distance
FROM (VALUES ('{w320120}'::text[], '{w1600287}'::text[]), ('{w320120,w1600287,w320120}', '{w1600287}'),
	('{w320120,w1600287}', '{w320120,x,y}'), ('{w1600287,w320120}', '{w320120,w1600287,w320120}')) AS pairs (a, b);

-- It agrees with plain SQL on short, compressed and out-of-line values, ascending or not, whichever
-- side repeats.
CREATE TABLE sets AS
SELECT row_number() OVER () AS id, v AS bigints, v::int[] AS integers, v::text[] AS texts
FROM unnest('{0,1,5,30,700,5000}'::int[]) AS n, LATERAL (VALUES
	(ARRAY(SELECT (n * noise(n, i))::bigint FROM generate_series(1, n) AS i)),
	(ARRAY(SELECT generate_series(1::bigint, n))),
	(ARRAY(SELECT i % 7::bigint FROM generate_series(1, n) AS i))) AS kinds (v);
CREATE TABLE expected AS
SELECT a.id AS a, b.id AS b, (
	SELECT coalesce(count(*) FILTER (WHERE x IS NULL OR y IS NULL) / nullif(count(*), 0)::float8, 0)
	FROM (SELECT DISTINCT unnest(a.bigints)) AS xs (x)
		FULL JOIN (SELECT DISTINCT unnest(b.bigints)) AS ys (y) ON x = y) AS distance
FROM sets AS a, sets AS b;

SELECT repeating, count(*), every(distance = (xi <%> yi)) AS integers,
	every(distance = (xb <%> yb)) AS bigints,
	every(distance = (xt <%> yt)) AS texts
FROM (SELECT repeating, distance, x.integers, y.integers, x.bigints, y.bigints, x.texts, y.texts
	FROM expected JOIN sets AS x ON x.id = a JOIN sets AS y ON y.id = b,
		LATERAL (VALUES ('left', a * 100 + b), ('right', b * 100 + a), ('neither', hashint8(a * 100 + b)))
			AS orders (repeating, place)
	ORDER BY repeating, place) AS pairs (repeating, distance, xi, yi, xb, yb, xt, yt)
GROUP BY 1 ORDER BY 1;
SELECT every((integers <%> '{1,2,3,4,5}') = distance AND ('{5,4,3,2,1}' <%> texts) = distance) AS constants
FROM sets JOIN expected ON id = a WHERE b = (SELECT min(id) FROM sets WHERE integers = '{1,2,3,4,5}');

-- A variable that changes in place is not taken for the same value, and an error spoils nothing.
CREATE FUNCTION changing() RETURNS SETOF float8 AS $$
DECLARE
	a int[] := '{1,2,3}';
	b int[] := '{1,2,3}';
	element int;
BEGIN
	FOREACH element IN ARRAY '{3,3,4,4,NULL,NULL,3}'::int[] LOOP
		a[3] := element;
		BEGIN
			RETURN NEXT a <%> b;
		EXCEPTION WHEN null_value_not_allowed THEN
			RETURN NEXT NULL;
		END;
	END LOOP;
END $$ LANGUAGE plpgsql;
SELECT ARRAY(SELECT changing());

SELECT ARRAY(SELECT generate_series(1, 1000000)) <%> ARRAY(SELECT generate_series(1000000, 250001, -1)) AS million;

SELECT '{1,NULL}'::int[] <%> '{1}';
SELECT '{}' <%> '[5:6]={NULL,1}'::bigint[];
SELECT '{a}' <%> '{a,b,NULL}'::text[];
SELECT '{{1,2},{3,4}}'::int[] <%> '{1}';
SELECT '{a}' <%> '{{{a}}}'::text[];
SELECT array_fill(7, '{16777216}') <%> '{7,8}' AS at_limit;
SELECT array_fill(7, '{16777217}') <%> '{7,8}';

SELECT opcname, amvalidate(c.oid) FROM pg_opclass AS c WHERE opcname LIKE 'flash%set_ops' ORDER BY 1;
