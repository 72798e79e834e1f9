-- The distance operators on real[].
SELECT a, b, a <-> b AS l2, a <=> b AS cosine, a <#> b AS ip
FROM (VALUES
	('{0,3}'::real[], '{4,0}'::real[]),
	('{1,2,2}', '{1,2,2}'),
	('{1,2,2}', '{-2,-4,-4}'),
	('{5}', '{7}'),
	('{3,4}', '{0,0}'),
	('{0,0}', '{-0,0}'),
	('[0:1]={0,3}', '[7:8]={4,0}'),
	('{1,2}', NULL)) AS pairs (a, b);

-- The ends of real's range neither overflow nor underflow.
SELECT x, (a <-> b) / x AS l2, a <=> b AS cosine, (a <#> b) / x / x AS ip
FROM unnest(ARRAY[2 ^ 127, 2 ^ -149]::real[]) AS x,
	LATERAL (SELECT array_fill(x, '{4}'), array_fill(-x, '{4}')) AS pair (a, b);

-- They agree with plain SQL on short, inline, compressed and out-of-line values.
CREATE TABLE pairs AS
SELECT n, array_agg((i % 7 - 3)::real) AS a, array_agg(sin(i)::real) AS b
FROM unnest('{1,15,16,17,300,3072,16000}'::int[]) AS n, generate_series(1, n) AS i
GROUP BY n;

SELECT n, abs((a <-> b) - l2) < 1e-9 AS l2, abs((a <=> b) - (1 - ab / sqrt(aa * bb))) < 1e-9 AS cosine,
	abs((a <#> b) + ab) < 1e-9 AS ip
FROM pairs, LATERAL (
	SELECT sqrt(sum((x - y) ^ 2)), sum(x * y), sum(x * x), sum(y * y)
	FROM unnest(a::float8[], b::float8[]) AS elements (x, y)) AS sums (l2, ab, aa, bb)
ORDER BY n;

DROP TABLE pairs;

-- A NULL element that was overwritten leaves a null bitmap behind.
CREATE TABLE patched AS SELECT '{3,NULL}'::real[] AS v;
UPDATE patched SET v[2] = 4;
SELECT v <-> '{0,0}' AS l2 FROM patched;
DROP TABLE patched;

-- Every operator refuses a bad vector on either side, and in the same words.
CREATE FUNCTION pg_temp.refusal(operator text, a real[], b real[]) RETURNS text AS $$
BEGIN
	EXECUTE format('SELECT $1 %s $2', operator) USING a, b;
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$ LANGUAGE plpgsql;

SELECT fault, refusal, count(*)
FROM (VALUES
		('NULL', '{1,NULL,3}'::real[]),
		('NaN', '{1,2,NaN}'),
		('infinity', '{Infinity,2,3}'),
		('infinity from 0', '[0:2]={1,-Infinity,3}'),
		('empty', '{}'),
		('matrix', '{{1,2,3}}'),
		('too long', array_fill(1::real, '{16001}')),
		('mismatch', '{1,2}')) AS faults (fault, bad),
	(VALUES ('{1,2,3}'::real[]), ('{0,0,0}')) AS others (good),
	LATERAL (VALUES (bad, good), (good, bad)) AS sides (a, b),
	unnest('{<->,<=>,<#>}'::text[]) AS operator,
	pg_temp.refusal(operator, a, b) AS refusal
GROUP BY fault, refusal
ORDER BY refusal COLLATE "C";

SELECT '{}'::real[] <-> '{}';
SELECT '{Infinity}'::real[] <-> '{Infinity}';

SELECT oprname, oprcom = o.oid AS commutes, provolatile, proisstrict, proparallel,
	obj_description(o.oid, 'pg_operator') AS description
FROM pg_operator AS o JOIN pg_proc AS p ON p.oid = oprcode
WHERE oprleft = 'real[]'::regtype AND oprright = 'real[]'::regtype
ORDER BY oprname;
