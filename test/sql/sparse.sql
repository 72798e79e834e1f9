-- The type flash_sparse: input, output, constructors, casts and distances.
\getenv tests PG_ABS_SRCDIR
\getenv scratch PG_ABS_BUILDDIR
\i :tests/support/outcome.sql

SELECT to_json(input), outcome(format('%L::flash_sparse', input)) FROM unnest(ARRAY[
	'{1:0.5,7:2}/1000', E' { 7 : +2. ,\n\t01:5E-1, 3:0, 4:-0 } / 1000\r\n', '{}/1', '{ }/5', '{2:0}/2',
	'{2147483647:1}/2147483647', '{1:3.4028235e38,2:-1e-45,3:0.1,4:16777217}/4',
	'{1:1}', '{}', '{"7": 2, ''1'': 0.5}/9', '{4294967295:1,2147483649:2,1:3}/4294967295', '{4294967296:1}/4294967296',
	'', '[1,2]', '{1,2}', '{1:1', '{"1:1}', '{"1'':1}', '{"a":1}', '{1:1}5', '{1:1}/', '{1:1}/5 x', '{1:1}/5.0', '{1:1,}/5', '{,}/5', '{:1}/5',
	'{1:}/5', '{1.5:1}/5', '{1:1 2:2}/5', '{1:0,5}/5', '{1:NULL}/5', '{1:one, 2:two, 3:three, 4:four}/5',
	'{}/0', '{}/-1', '{}/4294967297', '{}/' || repeat('9', 60),
	'{0:1}/5', '{-1:1}/5', '{6:1}/5', '{6:0}/5', '{4294967296:1}/4294967295', '{4294967297:1}', '{99999999999999999999:1}/5',
	'{3:1,2:1,3:2}/5', '{3:0,3:0}/5', '{2:NaN}/5', '{2:-Infinity}/5', '{2:1e39}/5', '{2:1e-46}/5']) AS input;

SELECT to_json(line), outcome(format('flash_sparse_from_libsvm(%L, 9, false)', line)) FROM unnest(ARRAY[
	'+1 1:0.5 7:2', '1:0.5 7:2', E'-1.5e2\t7:2  1:.5 \t3:0 \r\n', '3 qid:12 1:0.5 7:2 # 8:1, a comment',
	'qid:12 1:0.5 7:2#', E'1,20,3 1:0.5 7:2\r', E'\n 1 : 0.5 7: 2\n\n', '0', '2 qid:1 # no features',
	'', E' \r\n', '# a comment', E'# two\n1 1:1', E'1 1:1\n1 2:1', E'1 1:\n1', 'label features', '1,0.5,2',
	'1;1:0.5', '1 2 3', '1 1:0,5', '1 1:1,2:1', '1 1:1 2', '1 1:1 2:', '1 1:2:3', '1 qid:x 1:1', '1 a:1',
	'1 0:1', '1 10:1', '1 2:1 2:1', '1 2:nan']) AS line;

SELECT call, outcome(call) FROM unnest(ARRAY[
	$$flash_sparse_from_libsvm('', 0)$$,
	$$flash_sparse_from_arrays('{7,1,3}', '{2,0.5,0}', 9)$$,
	$$flash_sparse_from_arrays(ARRAY[7, 1], ARRAY[2, 0.1], 9)$$,
	$$flash_sparse_from_arrays(dimensions => 9, indices => '{1}'::int2[], "values" => '{0.1}'::real[])$$,
	$$flash_sparse_from_arrays('{}', '{}', 9)$$,
	$$flash_sparse_from_arrays('{1,2}', '{1}', 9)$$,
	$$flash_sparse_from_arrays('{1,NULL}', '{1,1}', 9)$$,
	$$flash_sparse_from_arrays('{1,2}', '{NULL,1}', 9)$$,
	$$flash_sparse_from_arrays('{{1},{2}}', '{1,1}', 9)$$,
	$$flash_sparse_from_arrays('{0}', '{1}', 9)$$,
	$$flash_sparse_from_arrays('{4294967297}', '{1}', 9)$$,
	$$flash_sparse_from_arrays('{4,4}', '{1,1}', 9)$$,
	$$flash_sparse_from_arrays('{4}', '{1e39}', 9)$$,
	$$flash_sparse_from_arrays('{4}', '{1e-60}', 9)$$,
	$$flash_sparse_from_arrays('{4}', '{Infinity}', 9)$$,
	$$flash_sparse_from_arrays('{4}', '{1}', 4294967305)$$,
	$$flash_sparse_dimensions(v => '{7:2,1:0.5}/9')$$,
	$$flash_sparse_indices(v => '{7:2,1:0.5}/9')$$,
	$$flash_sparse_values(v => '{7:2,1:0.5}/9')$$,
	$$flash_sparse_indices('{}/9') = '{}' AND flash_sparse_values('{}/9') = '{}'$$,
	$$'[0:3]={0,1.5,-0,-2}'::real[]::flash_sparse$$,
	$$'{}'::real[]::flash_sparse$$,
	$$'{1,NULL}'::real[]::flash_sparse$$,
	$$'{1,NaN}'::real[]::flash_sparse$$,
	$$'{{1},{2}}'::real[]::flash_sparse$$,
	$$'{2:1.5}/3'::flash_sparse::real[]$$,
	$$'{}/16777217'::flash_sparse::real[]$$,
	$$'{1:1}/3'::flash_sparse(3)$$,
	$$'{1:1}/3'::flash_sparse(4)$$,
	$$'{1,2}'::real[]::flash_sparse(3)$$,
	$$NULL::flash_sparse(0)$$,
	$$NULL::flash_sparse(2, 3)$$,
	$$NULL::flash_sparse(2147483648)$$,
	$$'{1:1}/3'::flash_sparse <-> '{1:1}/4'$$,
	$$flash_sparse_dimensions(array_fill(1::real, '{1000000}')::flash_sparse)$$,
	$$array_fill(1::real, '{1000001}')::flash_sparse$$]) AS call;

-- A column with a type modifier, and casts on assignment.
CREATE TABLE typed (sparse flash_sparse(3), dense real[]);
SELECT format_type(atttypid, atttypmod), attstorage FROM pg_attribute
WHERE attrelid = 'typed'::regclass AND attname = 'sparse';
INSERT INTO typed VALUES ('{0,2,0}'::real[], '{2:2}/3'::flash_sparse) RETURNING *;
INSERT INTO typed VALUES ('{2:2}/4');
COPY typed (sparse) FROM stdin;
{2:2}/4
\.

-- Binary input is checked as text is.
\set file :scratch '/results/sparse.copy'
CREATE TABLE raw (bytes bytea);
SELECT flash_sparse_send('{3:1,1:-2}/3');
\set send '\\copy raw TO ' :'file' ' (FORMAT binary)'
\set receive '\\copy typed (sparse) FROM ' :'file' ' (FORMAT binary)'
TRUNCATE typed;
INSERT INTO raw VALUES ('\x00000003 00000003 00000003 00000002 00000001 3f800000 00000000 c0000000');
:send
:receive
SELECT sparse FROM typed;
UPDATE raw SET bytes = '\x00000003';
:send
:receive
UPDATE raw SET bytes = '\x00000003 ffffffff';
:send
:receive
UPDATE raw SET bytes = '\x00000003 7fffffff 00000001 3f800000';
:send
:receive
UPDATE raw SET bytes = '\x00000003 00000000 00';
:send
:receive
UPDATE raw SET bytes = '\x00000000 00000001 00000000 3f800000';
:send
:receive
UPDATE raw SET bytes = '\x00000004 00000000';
:send
:receive
UPDATE raw SET bytes = '\x00000003 00000001 00000000 3f800000';
:send
:receive
UPDATE raw SET bytes = '\x00000003 00000001 00000004 3f800000';
:send
:receive
UPDATE raw SET bytes = '\x00000003 00000002 00000001 00000001 3f800000 3f800000';
:send
:receive
UPDATE raw SET bytes = '\x00000003 00000001 00000001 7fc00000';
:send
:receive
\pset format aligned
\pset tuples_only

SELECT a, b, a <-> b AS l2, a <=> b AS cosine, a <#> b AS ip
FROM (VALUES
	('{2:3}/2'::flash_sparse, '{1:4}/2'::flash_sparse),
	('{1:1,5:2,9:2}/9', '{1:-2,5:-4,9:-4}/9'),
	('{1:3,2:4}/2', '{}/2'),
	('{}/2', '{}/2'),
	('{1:1e20,2:1}/2', '{1:1e20}/2'),
	('{1:3e38,2:3e38}/2', '{1:-3e38,2:-3e38}/2'),
	('{1:1e-45}/2', '{2:1e-45}/2'),
	('{1:1}/2', NULL)) AS pairs (a, b);

-- Short and out-of-line values survive every way out and in again.
CREATE TABLE vectors AS
SELECT row_number() OVER () AS id, dense, dense::flash_sparse AS v
FROM unnest('{0.001,0.02,0.3,1}'::float8[]) AS share, generate_series(1, 3) AS seed, LATERAL (
	SELECT ARRAY(SELECT CASE WHEN abs(noise(seed, i)) < share THEN noise(-seed, i) ELSE 0 END::real
		FROM generate_series(1, 4000) AS i)) AS made (dense);
SELECT every(v::real[] = dense) AS by_array,
	every(flash_sparse_send(v::text::flash_sparse) = flash_sparse_send(v)) AS by_text,
	every(flash_sparse_from_arrays(flash_sparse_indices(v), flash_sparse_values(v),
		flash_sparse_dimensions(v))::text = v::text) AS by_parts,
	every(v <-> v = 0 AND v <=> v = 0) AS at_zero
FROM vectors;

-- They agree with the operators on real[], and have the same bits whichever side repeats.
CREATE TABLE measured AS
SELECT a, b, x <-> y AS l2, x <=> y AS cosine, x <#> y AS ip,
	abs((x <-> y) - l2) + abs((x <=> y) - cosine) + abs((x <#> y) - ip) AS error
FROM (SELECT a.id, b.id, a.v, b.v, a.dense <-> b.dense, a.dense <=> b.dense, a.dense <#> b.dense
	FROM vectors AS a, vectors AS b,
		LATERAL (VALUES (1, a.id * 100 + b.id), (2, b.id * 100 + a.id), (3, hashint8(a.id * 100 + b.id)))
			AS orders (repeating, place)
	ORDER BY repeating, place) AS pairs (a, b, x, y, l2, cosine, ip);
SELECT count(*), max(error) < 1e-10 AS agree,
	count(DISTINCT (least(a, b), greatest(a, b), l2, cosine, ip)) = 12 * 13 / 2 AS same_bits
FROM measured;

SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'flash_sparse_ops';
