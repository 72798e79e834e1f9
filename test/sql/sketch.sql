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

-- So must these: one for each key type, one with a cut key, and an aggregate's partial result.
BEGIN;
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = ISO;
CREATE CAST (bytea AS flash_sketch) WITHOUT FUNCTION;
CREATE AGGREGATE partial_sketch(text, bigint, integer, integer) (SFUNC = flash_sketch_agg_step, STYPE = flash_sketch);
\set empty 'flash_sketch_from_shape(4, 2, -2)'
CREATE TABLE kept (name, made, printed, hex) AS VALUES
	('empty', :empty,
		'version=1 type=unknown width=4 depth=2 seed=-2 counts={{0*4},{0*4}} keys={}',
		'0100000204000000feffffffffffffff000000000000000069fd42de00f64220000800'),
	('integer', flash_sketch_add(:empty, -7, 70),
		'version=1 type=numeric width=4 depth=2 seed=-2 counts={{0*2,70,0},{70,0*3}} keys={x00f9ffffffffffffff}',
		'0100010204000000feffffffffffffff0000000000000000a265572d79d58c4e00028c0100018c010003011200f9ffffffffffffff'),
	('fraction', flash_sketch_add(:empty, 1.5, 70),
		'version=1 type=numeric width=4 depth=2 seed=-2 counts={{0*3,70},{0*3,70}} keys={x312e35}',
		'0100010204000000feffffffffffffff0000000000000000d837345b11921de100038c0100038c010106312e35'),
	('text', flash_sketch_add(:empty, U&'caf\00e9'::text, 70),
		'version=1 type=text width=4 depth=2 seed=-2 counts={{0,70,0*2},{0*2,70,0}} keys={x636166c3a9}',
		'0100020204000000feffffffffffffff0000000000000000cd9e6f2eaadeaec000018c0100048c010001010a636166c3a9'),
	('char', flash_sketch_add(:empty, U&'caf\00e9'::char(8), 70),
		'version=1 type=bpchar width=4 depth=2 seed=-2 counts={{0,70,0*2},{0*2,70,0}} keys={x636166c3a9}',
		'01000d0204000000feffffffffffffff00000000000000003f325ea47ab583a300018c0100048c010001010a636166c3a9'),
	('bytea', flash_sketch_add(:empty, bytea '\x00ff', 70),
		'version=1 type=bytea width=4 depth=2 seed=-2 counts={{70,0*3},{70,0*3}} keys={x00ff}',
		'0100030204000000feffffffffffffff000000000000000040cfae009a5d9f5d8c0100038c010003010400ff'),
	('boolean', flash_sketch_add(:empty, true, 70),
		'version=1 type=boolean width=4 depth=2 seed=-2 counts={{70,0*3},{0,70,0*2}} keys={x01}',
		'0100040204000000feffffffffffffff00000000000000000e81e67ea3d8ec968c0100048c010002010201'),
	('real', flash_sketch_add(:empty, 0.1::real, 70),
		'version=1 type=float4 width=4 depth=2 seed=-2 counts={{0*2,70,0},{0*2,70,0}} keys={xcdcccc3d}',
		'0100050204000000feffffffffffffff00000000000000003fb9c8279ddacd5300028c0100038c0100010108cdcccc3d'),
	('float8', flash_sketch_add(:empty, 0.1::float8, 70),
		'version=1 type=float8 width=4 depth=2 seed=-2 counts={{70,0*3},{70,0*3}} keys={x9a9999999999b93f}',
		'0100060204000000feffffffffffffff000000000000000000e034edb55978128c0100038c01000301109a9999999999b93f'),
	('uuid', flash_sketch_add(:empty, uuid 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 70),
		'version=1 type=uuid width=4 depth=2 seed=-2 counts={{0*3,70},{0*2,70,0}} keys={xa0eebc999c0b4ef8bb6d6bb9bd380a11}',
		'0100070204000000feffffffffffffff0000000000000000591d8f0b4db4136800038c0100028c0100010120a0eebc999c0b4ef8bb6d6bb9bd380a11'),
	('date', flash_sketch_add(:empty, date '1999-12-31', 70),
		'version=1 type=date width=4 depth=2 seed=-2 counts={{70,0*3},{0*2,70,0}} keys={xffffffff}',
		'0100080204000000feffffffffffffff00000000000000007c63f22e13ae9fd18c0100058c0100010108ffffffff'),
	('time', flash_sketch_add(:empty, time '12:34:56.789', 70),
		'version=1 type=time width=4 depth=2 seed=-2 counts={{0*3,70},{0*2,70,0}} keys={x0826e68b0a000000}',
		'0100090204000000feffffffffffffff0000000000000000a47a3a2d692d97b900038c0100028c01000101100826e68b0a000000'),
	('timestamp', flash_sketch_add(:empty, timestamp '2024-02-29 12:00', 70),
		'version=1 type=timestamp width=4 depth=2 seed=-2 counts={{70,0*3},{0,70,0*2}} keys={x001078c482b50200}',
		'01000a0204000000feffffffffffffff0000000000000000bf7b5cca174cd4c88c0100048c0100020110001078c482b50200'),
	('timestamptz', flash_sketch_add(:empty, timestamptz '2024-02-29 12:00+05:30', 70),
		'version=1 type=timestamptz width=4 depth=2 seed=-2 counts={{0*2,70,0},{0,70,0*2}} keys={x000a4c287eb50200}',
		'01000b0204000000feffffffffffffff00000000000000009f19a7850cce4dca00028c0100028c0100020110000a4c287eb50200'),
	('IPv4', flash_sketch_add(:empty, inet '10.1.2.3/8', 70),
		'version=1 type=inet width=4 depth=2 seed=-2 counts={{0*2,70,0},{0*3,70}} keys={x080a010203}',
		'01000c0204000000feffffffffffffff00000000000000009ae25e21338b7f7500028c0100048c01010a080a010203'),
	('IPv6', flash_sketch_add(:empty, inet '2001:db8::1', 70),
		'version=1 type=inet width=4 depth=2 seed=-2 counts={{0*3,70},{0*2,70,0}} keys={x8020010db8000000000000000000000001}',
		'01000c0204000000feffffffffffffff000000000000000011d07ad7e3fb250f00038c0100028c01000101228020010db8000000000000000000000001'),
	('cut', flash_sketch_add(:empty, repeat('k', 5000), 70),
		'version=1 type=text width=4 depth=2 seed=-2 counts={{70,0*3},{0*2,70,0}} keys={x' || repeat('6b', 2048) || '#-7786595169942717414}',
		'0100020204000000feffffffffffffff0000000000000000556fd752b7cca5c48c0100058c010001018120' || repeat('6b', 2048) || '1abccab5f274f093'),
	('taken', (SELECT partial_sketch(k, w, 4, 2) FROM (VALUES ('to', 5), ('be', -3)) AS v (k, w)),
		'version=1 type=text width=4 depth=2 seed=0 taken=3 counts={{0*2,5,-3},{0,-3,5,0}} keys={x746f,x6265}',
		'01000202040000000000000000000000030000000000000037fbd9df793b9e7300020a050001050a00010204746f046265');
SELECT name, stored::text = printed AS loads, flash_sketch_send(printed::flash_sketch) = bytes AS parses,
	flash_sketch_send(made) = bytes AS is_made
FROM kept, decode(hex, 'hex') AS bytes, CAST(bytes AS flash_sketch) AS stored;
SELECT name, key_type, right(key, 40) AS key, count
FROM (SELECT name, decode(hex, 'hex')::flash_sketch AS stored FROM kept WHERE name <> 'taken') AS t,
	flash_sketch_info(stored), flash_sketch_top(stored);
ROLLBACK;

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
