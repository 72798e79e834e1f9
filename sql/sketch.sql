-- Sketches: their keys, their stored and text forms, and what they refuse.
\set VERBOSITY default
\set SHOW_CONTEXT never
\pset format unaligned

-- Version 1 of the format.  This value must always load, in both forms, and be what its words give.
\set s 'version=1 type=text width=8 depth=2 seed=7 counts={{0*2,2,0*2,1,2,2},{4,2,0*5,1}} keys={x6265,x6e6f74,x746f,x6f72,x7468617420697320746865207175657374696f6e}'
CREATE TABLE frozen (s flash_sketch);
\copy (SELECT decode('010002020800000007000000000000000000000000000000e4cc4d567ea0923f0002040002020404080400050205046265066e6f7404746f046f72287468617420697320746865207175657374696f6e', 'hex')) TO 'results/sketches.data' (FORMAT binary)
\copy frozen FROM 'results/sketches.data' (FORMAT binary)
SELECT s::text = :'s' AS loads, flash_sketch_send(s) = flash_sketch_send(:'s') AS parses,
	flash_sketch_send(s) = flash_sketch_send(flash_sketch_add_all(flash_sketch_from_shape(8, 2, 7),
		'{to,be,or,not,NULL,to,be,that is the question}')) AS is_made
FROM frozen;
SELECT * FROM flash_sketch_top(:'s', 3);
SELECT flash_sketch_count(:'s', 'be'), flash_sketch_matrix(:'s'), i.* FROM flash_sketch_info(:'s') AS i;

-- Equal values are one key.  A key's text finds it again, as a literal would.
CREATE TYPE mood AS ENUM ('a');
CREATE DOMAIN small AS integer;
CREATE FUNCTION sketch_of(items text) RETURNS flash_sketch AS $$
DECLARE
	item text;
	one flash_sketch;
	result flash_sketch;
BEGIN
	FOREACH item IN ARRAY string_to_array(items, ';') LOOP
		EXECUTE format('SELECT flash_sketch_agg(%s, 1, 64, 1)', item) INTO one;
		result := flash_sketch_merge(result, one);
	END LOOP;
	RETURN result;
END $$ LANGUAGE plpgsql;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SELECT key, count, flash_sketch_count(s, key) AS again, substring(s::text FROM 'counts.*') AS stored
FROM unnest(ARRAY[
	'-7::int2;-7;-7::int8;-7.00;(-7)::small', '1.5;1.50', '1e20', $$'NaN'::numeric$$,
	$$'a';'a'::varchar;'a'::char(3);'a'::name;'a'::mood$$, $$''$$, $$'\x00ff'::bytea$$, 'true',
	$$0::real;'-0'::real$$, '0.1::real', $$'NaN'::float8;-'NaN'::float8$$,
	$$'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid$$, $$date '1999-12-31'$$, $$time '12:00'$$,
	$$timestamp 'infinity'$$, $$timestamptz '2020-01-01 00:00Z';timestamptz '2020-01-01 02:00+02'$$,
	$$inet '10.0.0.0/8';cidr '10/8'$$, $$inet '::1'$$]) AS items,
	sketch_of(items) AS s, flash_sketch_top(s);
SELECT flash_sketch_count(sketch_of('42'), '42') AS literal, flash_sketch_count(sketch_of('0.1::real'), 0.1) AS number,
	flash_sketch_count(sketch_of('0.1::real::float8'), 0.1::real) AS wider;
SELECT length(key), right(key, 4), count, flash_sketch_count(s, repeat('k', 5000) || 'a')
FROM (SELECT flash_sketch_agg(repeat('k', 5000) || c)::text::flash_sketch FROM unnest('{a,a,b,NULL}'::text[]) AS c) AS t (s),
	flash_sketch_top(s);

-- Constructors, NULLs, and taking back.
SELECT width, depth, seed FROM flash_sketch_info(flash_sketch_from_error(0.001, 0.99, seed => 3));
SELECT flash_sketch_count(flash_sketch_from_matrix(flash_sketch_matrix(:'s'), seed => 7), 'to');
SELECT flash_sketch_agg(1) IS NULL AS no_rows WHERE false;
SELECT flash_sketch_count(flash_sketch_agg(k, w), 1) FROM (VALUES (1, 5000000000), (1, NULL), (NULL, 3), (1, -1)) AS v (k, w);
SELECT flash_sketch_count(flash_sketch_from_matrix(flash_sketch_matrix(sketch_of('5;5')), key_type => 'integer'), '5');
SELECT flash_sketch_merge(flash_sketch_from_shape(), flash_sketch_agg(NULL::integer));
SELECT flash_sketch_add(flash_sketch_add(sketch_of('1;2'), 1, -1), NULL);

-- Each row's own sketch is read, wherever it is stored, and both forms of COPY keep it.
CREATE TABLE sketches AS
SELECT n, flash_sketch_agg(k, n) AS s FROM generate_series(1, 70) AS n, generate_series(1, 1 + n % 2 * 500) AS k GROUP BY n;
SELECT count(*), bool_and(flash_sketch_count(s, k) = n) FROM (VALUES (1), (1)) AS v (k), LATERAL (SELECT k AS o, * FROM sketches OFFSET 0) AS t;
CREATE TABLE copies (LIKE sketches);
\copy sketches TO 'results/sketches.data' (FORMAT binary)
\copy copies FROM 'results/sketches.data' (FORMAT binary)
\copy sketches TO 'results/sketches.data'
\copy copies FROM 'results/sketches.data'
SELECT count(*) FROM sketches AS a JOIN copies AS b USING (n) WHERE flash_sketch_send(a.s) = flash_sketch_send(b.s);
\copy (SELECT 1, substr(flash_sketch_send(s), 1, 36) FROM sketches WHERE n = 1) TO 'results/sketches.data' (FORMAT binary)
\copy copies FROM 'results/sketches.data' (FORMAT binary)

SELECT flash_sketch_merge(sketch_of('1'), flash_sketch_from_shape(64, 2));
SELECT flash_sketch_merge(sketch_of('1'), flash_sketch_from_shape(64, 1, seed => -1));
SELECT sketch_of('1;true');
SELECT flash_sketch_count(sketch_of('true'), 1);
SELECT flash_sketch_count(sketch_of('1'), 'word');
SELECT flash_sketch_agg(point(1, 2));
SELECT flash_sketch_add(sketch_of('1'), 1, -2);
SELECT flash_sketch_add(sketch_of('1'), 2, 9223372036854775807);
SELECT flash_sketch_agg(1, 1, n, 1) FROM generate_series(1, 2) AS n;
SELECT flash_sketch_agg(1, 1, NULL, 1);
SELECT flash_sketch_merge(flash_sketch_add(s, 2, 4611686018427387904)) FROM sketch_of('1') AS s, generate_series(1, 2);
SELECT flash_sketch_agg_step(sketch_of('1'), 1);
SELECT flash_sketch_from_shape(0, 1);
SELECT flash_sketch_from_shape(4194304, 5);
SELECT flash_sketch_from_error(1e-300, 0.9);
SELECT flash_sketch_from_error(0.1, 'NaN');
SELECT flash_sketch_from_matrix('{1,2}');
SELECT flash_sketch_from_matrix('{{1,2},{2,2}}');
SELECT flash_sketch_from_matrix('{{1,-1}}');
SELECT flash_sketch_top(:'s', 1001);
SELECT replace(:'s', 'version=1', 'version=2')::flash_sketch;
SELECT replace(:'s', 'width=8', 'width=9')::flash_sketch;
SELECT left(:'s', -1)::flash_sketch;
SELECT 'version=1 type=uuid width=1 depth=1 seed=0 counts={{1}} keys={x62}'::flash_sketch;
SELECT flash_sketch_top('version=1 type=date width=1 depth=1 seed=0 counts={{1}} keys={xfeffff7f}');
BEGIN;
CREATE CAST (bytea AS flash_sketch) WITHOUT FUNCTION;
\set VERBOSITY sqlstate
SELECT flash_sketch_top(substr(flash_sketch_send(:'s'), 1, 40)::flash_sketch);
ROLLBACK;

DROP TABLE frozen, sketches, copies;
DROP FUNCTION sketch_of;
DROP TYPE mood, small;
