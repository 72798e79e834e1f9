\set ECHO none
-- Seeded exact searches, each beside a sequential scan.  It includes the helpers.
\ir helpers.sql
\set ECHO none

-- One of 0 to n - 1.
CREATE FUNCTION pick(seed bigint, turn int, n int) RETURNS int IMMUTABLE
RETURN floor((noise(seed, 1000000 + turn) + 1) / 2 * n);

-- A value's norm: mostly near 1, but also zero, huge or tiny.
CREATE FUNCTION odd_scale(seed bigint) RETURNS float8 IMMUTABLE
RETURN CASE pick(seed, 1, 40) WHEN 0 THEN 0 WHEN 1 THEN 10 ^ (36 * noise(seed, -1))
	ELSE 1.3 ^ noise(seed, -1) END;

-- Values have topics.  Some are copies, or differ by much less than a code can tell.
CREATE FUNCTION odd_vector(seed bigint, dimensions int) RETURNS real[] IMMUTABLE
RETURN topic_vector(seed, pick(seed, 2, 12), dimensions,
	('{0, 1e-6, 0.05, 0.3, 0.6, 1, 1, 3}'::float8[])[1 + pick(seed, 3, 8)], odd_scale(seed));

CREATE FUNCTION odd_set(seed bigint) RETURNS int[] IMMUTABLE
RETURN topic_set(seed / 3, pick(seed, 2, 12),
	CASE pick(seed, 3, 200) WHEN 0 THEN 1500 ELSE ('{0,1,2,3,8,20,20,21,40}'::int[])[1 + pick(seed, 4, 9)] END);

-- Elements of either sign, from all over the range of bigint.
CREATE FUNCTION wide_set(seed bigint) RETURNS bigint[] IMMUTABLE
RETURN ARRAY(SELECT hashint4extended(element, 1) FROM unnest(odd_set(seed)) AS element)
	|| ('{-9223372036854775808, 9223372036854775807, 0, -1}'::bigint[])[:pick(seed, 5, 40) - 35];

CREATE FUNCTION odd_sparse(seed bigint) RETURNS flash_sparse IMMUTABLE
RETURN (SELECT flash_sparse_from_arrays(coalesce(array_agg(i), '{}'),
		coalesce(array_agg(odd_scale(seed) * (1.5 * sign(noise(1, i)) + noise(seed, i))), '{}'), 2147483647)
	FROM (SELECT DISTINCT unnest(odd_set(seed))) AS indices (i));

-- Few indices, so that most rows share some, with weights of either sign.
CREATE FUNCTION signed_sparse(seed bigint) RETURNS flash_sparse IMMUTABLE
RETURN (SELECT flash_sparse_from_arrays(coalesce(array_agg(i), '{}'),
		coalesce(array_agg(odd_scale(seed) * round(4.4 * noise(seed, i))), '{}'), 60)
	FROM (SELECT DISTINCT 1 + pick(seed, 20 + n, 60) FROM generate_series(1, pick(seed, 4, 9)) AS n) AS indices (i));

-- Some have no ones, and some only a few.
CREATE FUNCTION odd_bits(seed bigint, length int) RETURNS varbit IMMUTABLE
RETURN topic_bits(seed, pick(seed, 2, 12), length, ('{0, 0.05, 0.3, 1, 3}'::float8[])[1 + pick(seed, 3, 5)],
	('{0, 0, 0, 0.9, 0.9, -0.9, 9}'::float8[])[1 + pick(seed, 4, 7)]);

-- Some are small integers, and some have no negative number.
CREATE FUNCTION odd_numbers(seed bigint, dimensions int) RETURNS real[] IMMUTABLE
RETURN ARRAY(SELECT CASE pick(seed, 6, 4) WHEN 0 THEN abs(x) WHEN 1 THEN round(abs(x) * 9) ELSE x END::real
	FROM unnest(odd_vector(seed, dimensions)) AS x);

-- Its vectors differ in their norms as rows do.
CREATE FUNCTION odd_matrix(seed bigint, dimensions int) RETURNS real[] IMMUTABLE
RETURN ARRAY(SELECT odd_vector(seed / 2 * 100 + i, dimensions)
	FROM generate_series(1, ('{1, 1, 2, 3, 5, 17}'::int[])[1 + pick(seed, 7, 6)]) AS i);

-- Makes a table of an expression of id, with an index NAME_v.  That has two segments and some pages
-- that are in neither.  Some rows are dead, and some are NULL.  The options may also be "turned", for
-- an index that has turned from inverted lists to LSH tables.
CREATE PROCEDURE make_rows(name text, expression text, rows int, options text = 'seed = 1',
	class text = '') AS $$
DECLARE
	fill text := format('INSERT INTO %I SELECT id, id %% 50, CASE WHEN id %% 97 > 0 THEN %s END '
		'FROM generate_series($1, $2) AS id', name, expression);
BEGIN
	EXECUTE format('CREATE TABLE %I WITH (autovacuum_enabled = off) AS '
		'SELECT id, id AS tenant, %s AS v FROM generate_series(1, 0) AS id', name, expression);
	IF options = 'turned' THEN
		EXECUTE format('CREATE INDEX %I ON %I USING flash (v, tenant)', name || '_v', name);
		CALL turn_to_lsh((name || '_v')::regclass, format('INSERT INTO %I (v) SELECT %s FROM generate_series(1, 9)', name,
			CASE WHEN expression ~ 'sparse' THEN 'flash_sparse_from_arrays($1, $1, 2147483647)' ELSE '$1' END));
	END IF;
	EXECUTE fill USING 1, rows;
	IF options = 'turned' THEN
		PERFORM flash_prewarm((name || '_v')::regclass);
	ELSE
		EXECUTE format('CREATE INDEX %I ON %I USING flash (v %s, tenant) WITH (%s)', name || '_v', name, class, options);
	END IF;
	EXECUTE fill USING rows + 1, rows * 9 / 8;
	PERFORM flash_prewarm((name || '_v')::regclass);
	EXECUTE fill USING rows * 9 / 8 + 1, rows * 9 / 8 + 40;
	EXECUTE format('DELETE FROM %1$I WHERE id %% 13 = 0; ANALYZE %1$I (id, tenant)', name);
END $$ LANGUAGE plpgsql;

-- The rows of a statement, which is read as a cursor.  It selects an id and a distance.
CREATE FUNCTION fetch_all(statement text, OUT ids int[], OUT distances float8[]) AS $$
DECLARE
	fetched record;
BEGIN
	EXECUTE 'DECLARE rows NO SCROLL CURSOR FOR ' || statement;
	FOR fetched IN EXECUTE 'FETCH ALL FROM rows' LOOP
		ids := ids || fetched.id;
		distances := distances || fetched.distance;
	END LOOP;
	EXECUTE 'CLOSE rows';
END $$ LANGUAGE plpgsql;

CREATE FUNCTION scan_all(statement text, OUT ids int[], OUT distances float8[])
SET enable_indexscan = off SET enable_seqscan = on SET enable_sort = on AS $$
BEGIN
	ASSERT scans_of('DECLARE rows NO SCROLL CURSOR FOR ' || statement) = 'seq scan', statement;
	SELECT * INTO ids, distances FROM fetch_all(statement);
END $$ LANGUAGE plpgsql;

-- Whether the index gives what a sequential scan gives.  Rows that tie may come in any order, and
-- where a LIMIT cuts them off, be any of them.
CREATE FUNCTION agrees(index regclass, statement text) RETURNS boolean
SET flash.recall = 1 SET enable_seqscan = off SET enable_sort = off AS $$
DECLARE
	given record := fetch_all(statement);
	expected record := scan_all(statement);
	plan text := scans_of('DECLARE rows NO SCROLL CURSOR FOR ' || statement);
BEGIN
	ASSERT strpos(plan, index::text) > 0, format('the plan reads %s: %s', plan, statement);
	RETURN (statement !~ 'ORDER BY' OR given.distances IS NOT DISTINCT FROM expected.distances)
		AND (statement ~ 'LIMIT \d+$' OR sorted(given.ids) = sorted(expected.ids))
		AND coalesce(cardinality(given.ids), 0) = coalesce(cardinality(expected.ids), 0);
END $$ LANGUAGE plpgsql;

-- A statement of some form.  A radius is the very distance of some row.
CREATE FUNCTION draw_statement(name text, expression text, metric text, form text, seed bigint)
RETURNS text AS $$
DECLARE
	operator text := '{"l2": "<->", "cosine": "<=>", "ip": "<#>", "jaccard": "<%>", "containment": "@->",
		"hamming": "<~>", "l1": "<+>", "maxsim": "@#"}'::jsonb->>metric;
	filter text := (ARRAY['true', 'true', 'true', 'tenant = 7', 'tenant < 30'])[1 + pick(seed, 10, 5)];
	k int := ('{1, 10, 10, 33, 200, 1400}'::int[])[1 + pick(seed, 11, 6)];
	query text;
	radius float8;
	search text;
	within text;
BEGIN
	EXECUTE format('SELECT format(''%%L::%%s'', v, pg_typeof(v)) FROM (SELECT %s FROM (VALUES ($1)) AS s (id)) AS s (v)',
		expression) INTO query USING pick(seed, 12, 2000) - 1000;
	search := format('SELECT id, v %s %s AS distance FROM %I WHERE %s', operator, query, name, filter);
	EXECUTE format('SELECT coalesce(max(distance), 0) FROM (SELECT distance + 0 AS distance FROM (%s) AS s '
		'WHERE distance < ''NaN'' ORDER BY 1 LIMIT %s) AS s', search, k) INTO radius;
	within := format('%s AND flash_within(v, %s, %L, %L)', search, query, radius, metric);

	RETURN CASE form
		WHEN 'top' THEN format('%s ORDER BY distance LIMIT %s', search, k)
		WHEN 'all' THEN search || ' ORDER BY distance'
		WHEN 'radius' THEN within
		WHEN 'radius in order' THEN within || ' ORDER BY distance'
		WHEN 'join' THEN format('SELECT a.id * 100000 + b.id AS id, b.distance FROM %1$I AS a, LATERAL ('
			'SELECT id, v %2$s a.v AS distance FROM %1$I WHERE %3$s AND flash_within(v, a.v, %4$L, %5$L) OFFSET 0'
			') AS b WHERE a.id %% 700 = %6$s', name, operator, filter, radius, metric, pick(seed, 13, 700))
	END;
END $$ LANGUAGE plpgsql;

-- Tries each form with each metric so many times, and names the statements that went wrong.
CREATE FUNCTION disagreements(name text, expression text, metrics text[], rounds int,
	OUT tried int, OUT failed text[]) AS $$
	SELECT count(*), array_agg(format('%s by %s, seed %s', form, metric, seed))
		FILTER (WHERE NOT agrees((name || '_v')::regclass, draw_statement(name, expression, metric, form, seed)))
	FROM unnest(metrics) AS metric, unnest('{top, all, radius, radius in order, join}'::text[]) AS form,
		generate_series(1, rounds) AS round,
		hashtextextended(name || metric || form, round) AS seed
$$ LANGUAGE sql;

-- The columns of each kind.  FLASH_ROUNDS makes a run longer.
CREATE VIEW kinds (name, expression, metrics, rows, options) AS VALUES
	('cells', 'odd_vector(id, 130)', '{l2, cosine, ip}'::text[], 2400, 'buckets = learned'),
	('tables', 'odd_vector(id, 70)', '{l2, cosine, ip}', 1600, 'buckets = lsh'),
	('points', 'odd_vector(id, 2)', '{l2, cosine, ip}', 2400, 'buckets = learned'),
	('terms', 'odd_sparse(id)', '{l2, cosine, ip}', 1600, 'buckets = lsh'),
	('sets', 'odd_set(id)', '{jaccard, containment}', 1600, 'buckets = lsh');

CREATE VIEW other_kinds (name, expression, metrics, rows, class) AS VALUES
	('hashes', 'odd_bits(id, 64)', '{hamming, jaccard}'::text[], 2400, ''),
	('prints', 'odd_bits(id, 555)', '{hamming, jaccard}', 1600, ''),
	('numbers', 'odd_numbers(id, 70)', '{l1}', 1600, 'flash_l1_ops'),
	('matrices', 'odd_matrix(id, 8)', '{maxsim}', 1200, 'flash_maxsim_ops');

\getenv rounds FLASH_ROUNDS
\if :{?rounds}
\else
\set rounds 3
\endif
\set ECHO all
