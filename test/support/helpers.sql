\set ECHO none
-- What the tests of the index share: seeded data, plans, and comparisons with an exact scan.
--
-- A test that includes this file works in the schema "test", which the next one empties.

SET client_min_messages = warning;
DROP SCHEMA IF EXISTS test CASCADE;
CREATE SCHEMA test;
GRANT USAGE ON SCHEMA test TO PUBLIC;
RESET client_min_messages;
SET search_path = test, public;
SET jit = off;
SET flash.device = cpu;
\set SHOW_CONTEXT never

-- Data.  The same arguments give the same value on every server.
--
-- PostgreSQL 18 would plan a series of a given length anew for each row, which takes five times as
-- long as making the row.  So these functions ask for generic plans.

-- From -1 to 1.
CREATE FUNCTION noise(seed bigint, n bigint) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN hashint8extended(n, seed) / 2::float8 ^ 63;

CREATE FUNCTION random_vector(seed bigint, dimensions int, scale float8 = 1, shift float8 = 0)
RETURNS real[] IMMUTABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT (shift + scale * noise(seed, i))::real FROM generate_series(1, dimensions) AS i);

-- Vectors of one topic lie around a common centre.
CREATE FUNCTION topic_vector(seed bigint, topic bigint, dimensions int, spread float8 = 0.5,
	scale float8 = 1)
RETURNS real[] IMMUTABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT (scale * (noise(topic + (1::bigint << 40), i) + spread * noise(seed, i)))::real
	FROM generate_series(1, dimensions) AS i);

-- Sets of one topic have about four fifths of their elements from a common list.
CREATE FUNCTION topic_set(seed bigint, topic bigint, size int)
RETURNS int[] IMMUTABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT (1e9 + 1 + 1e9 * noise(CASE WHEN noise(seed, -i) < 0.6
		THEN topic + (1::bigint << 40) ELSE seed END, i))::int
	FROM generate_series(1, size) AS i);

-- The signs of a topic's vector.  With a greater threshold, fewer bits are set.
CREATE FUNCTION topic_bits(seed bigint, topic bigint, length int, spread float8 = 0.5, threshold float8 = 0)
RETURNS varbit IMMUTABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan
RETURN (SELECT string_agg((noise(topic + (1::bigint << 40), i) + spread * noise(seed, i) > threshold)::int::text, '')
	FROM generate_series(1, length) AS i)::varbit;

-- A multi-vector row.  Its vectors lie around words, which come mostly from a range that its topic has.
CREATE FUNCTION topic_matrix(seed bigint, topic bigint, vectors int, dimensions int, scale float8 = 1)
RETURNS real[] IMMUTABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT topic_vector(seed * 1000 + i, (20 * topic + 40 * noise(seed, -i) ^ 3)::bigint, dimensions, 0.5, scale)
	FROM generate_series(1, vectors) AS i);

CREATE VIEW dense_operators (operator) AS VALUES ('<->'), ('<=>'), ('<#>');

-- Statements

-- A statement's plan.  The option may be ANALYZE or VERBOSE.
CREATE FUNCTION plan_of(statement text, option text = 'COSTS') RETURNS jsonb AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE format('EXPLAIN (%s, TIMING OFF, FORMAT JSON) %s', option, statement) INTO plan;
	RETURN plan;
END $$ LANGUAGE plpgsql;

-- What a statement's plan reads: the names of indexes, and "seq scan".
CREATE FUNCTION scans_of(statement text) RETURNS text
RETURN (SELECT string_agg(DISTINCT coalesce(node->>'Index Name', 'seq scan') COLLATE "C", ', ')
	FROM jsonb_path_query(plan_of(statement),
		'strict $.** ? (exists (@."Index Name") || @."Node Type" == "Seq Scan")') AS node);

-- How a statement's plan searches: "exact" or "approximate", "both", or "none" without a FlashScan.
CREATE FUNCTION search_of(statement text) RETURNS text
RETURN (SELECT CASE WHEN count(*) = 0 THEN 'none' WHEN every(exact::boolean) THEN 'exact'
		WHEN bool_or(exact::boolean) THEN 'both' ELSE 'approximate' END
	FROM jsonb_path_query(plan_of(statement), 'strict $.** ? (exists (@.Exact)).Exact') AS exact);

-- The columns in a plan's index conditions, and "filter" if the executor has conditions of its own.
CREATE FUNCTION conditions_of(statement text) RETURNS text
RETURN (SELECT string_agg(DISTINCT name COLLATE "C", ', ')
	FROM jsonb_path_query(plan_of(statement, 'VERBOSE'), 'strict $.** ? (exists (@."Index Name"))') AS node,
		LATERAL (SELECT (regexp_matches(node->>'Index Cond', '\([a-z]+\.([a-z]+)', 'g'))[1]
			UNION SELECT 'filter' WHERE node ? 'Filter') AS names (name));

-- The SQLSTATE and message with which a statement fails.
CREATE FUNCTION error_of(statement text) RETURNS text AS $$
BEGIN
	EXECUTE statement;
	RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$ LANGUAGE plpgsql;

-- Searches, for any column type and operator.  "queries" is a statement that yields values.

-- Selects the name and the distance of each row that an index covers.
CREATE FUNCTION distances_sql(index regclass, operator text, query text, filter text) RETURNS text
RETURN (SELECT format('SELECT tableoid::text || ctid::text AS name, (%s) %s %L AS distance '
		'FROM %s WHERE (%s) AND (%s)', pg_get_indexdef(index, 1, false), operator, query,
		indrelid::regclass, coalesce(pg_get_expr(indpred, indrelid), 'true'), filter)
	FROM pg_index WHERE indexrelid = index);

CREATE PROCEDURE assert_scans(index regclass, statement text) AS $$
DECLARE
	leaves text := (SELECT string_agg(DISTINCT relname::text COLLATE "C", ', ') FROM pg_class
		WHERE relkind = 'i' AND (oid = index OR oid IN (SELECT relid FROM pg_partition_tree(index))));
BEGIN
	IF scans_of(statement) IS DISTINCT FROM leaves THEN
		RAISE 'the plan reads %, not %: %', scans_of(statement), leaves, statement;
	END IF;
END $$ LANGUAGE plpgsql;

-- For each query, the first k distances by the index and by sorting.  It is an error if the index
-- is not used, or gives a row twice, or gives fewer rows than the sort.
CREATE FUNCTION both_answers(index regclass, operator text, queries text, k int, filter text,
	OUT given float8[], OUT exact float8[])
RETURNS SETOF record SET enable_sort = off AS $$
DECLARE
	query text;
	all_rows text;
	search text;
	names text[];
	rows int;
BEGIN
	FOR query IN EXECUTE queries LOOP
		all_rows := distances_sql(index, operator, query, filter);
		search := format('%s ORDER BY distance LIMIT %s', all_rows, k);
		CALL assert_scans(index, search);
		EXECUTE format('SELECT array_agg(distance), array_agg(name) FROM (%s) AS s', search)
		INTO given, names;
		rows := (SELECT count(DISTINCT name) FROM unnest(names) AS name);
		EXECUTE format('SELECT ARRAY(SELECT distance + 0 FROM (%s) AS s ORDER BY 1 LIMIT %s)',
			all_rows, k)
		INTO exact;
		IF rows <> cardinality(exact) OR rows <> cardinality(given) THEN
			RAISE 'the index gave % rows, % of them distinct, where a sort gave %: %',
				cardinality(given), rows, cardinality(exact), search;
		END IF;
		RETURN NEXT;
	END LOOP;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION sorted(distances float8[]) RETURNS float8[] IMMUTABLE
RETURN ARRAY(SELECT unnest(distances) ORDER BY 1);

-- The share of the rows found that are no farther than the true kth.  NULL if any is out of order.
CREATE FUNCTION recall(index regclass, operator text, queries text, k int = 10,
	filter text = 'true') RETURNS float8
RETURN (SELECT avg((SELECT avg((distance <= exact[cardinality(exact)])::int)
			FROM unnest(given) AS distance))
	FROM both_answers(index, operator, queries, k, filter)
	HAVING every(given = sorted(given)));

CREATE FUNCTION is_exact(index regclass, operator text, queries text, k int = 10,
	filter text = 'true') RETURNS boolean
RETURN (SELECT every(given IS NOT DISTINCT FROM exact)
	FROM both_answers(index, operator, queries, k, filter));

-- Whether a cursor gives every row once and in order, with NaN and then NULL at the end.
CREATE FUNCTION is_complete(index regclass, operator text, query text) RETURNS boolean
SET enable_sort = off AS $$
DECLARE
	all_rows text := distances_sql(index, operator, query, 'true');
	declaration text := format('DECLARE complete NO SCROLL CURSOR FOR %s ORDER BY distance', all_rows);
	fetched record;
	names text[] := '{}';
	expected text[];
	previous float8 := '-Infinity';
	descents int := 0;
BEGIN
	CALL assert_scans(index, declaration);
	EXECUTE declaration;
	FOR fetched IN EXECUTE 'FETCH ALL FROM complete' LOOP
		IF previous IS NULL AND fetched.distance IS NOT NULL THEN
			RAISE 'distance % follows NULL', fetched.distance;
		END IF;
		descents := descents + ((fetched.distance < previous) IS TRUE)::int;
		previous := fetched.distance;
		names := names || fetched.name;
	END LOOP;
	EXECUTE 'CLOSE complete';

	EXECUTE format('SELECT ARRAY(SELECT name FROM (%s) AS s ORDER BY 1)', all_rows) INTO expected;
	RETURN descents = 0 AND ARRAY(SELECT unnest(names) ORDER BY 1) = expected;
END $$ LANGUAGE plpgsql;

-- Reads all the rows that pass a filter, which the index has to apply.  Gives their number, whether
-- a sequential scan has the same, and how many others the index gave, for the executor to drop.
CREATE FUNCTION filtered(index regclass, operator text, query text, filter text,
	OUT rows int, OUT same boolean, OUT dropped int) SET enable_sort = off AS $$
DECLARE
	all_rows text := distances_sql(index, operator, query, filter);
	search text := all_rows || ' ORDER BY distance LIMIT 1000000';
	plan jsonb;
	given text[];
	expected text[];
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || search INTO plan;
	plan := jsonb_path_query_first(plan, 'strict $.** ? (exists (@."Index Cond"))');
	IF plan ? 'Filter' OR (plan->>'Index Name')::regclass IS DISTINCT FROM index THEN
		RAISE 'the index does not apply %: %', filter, plan;
	END IF;
	dropped := plan->'Rows Removed by Index Recheck';

	EXECUTE format('SELECT ARRAY(SELECT name FROM (%s) AS s)', search) INTO given;
	EXECUTE format('SELECT ARRAY(SELECT name FROM (%s) AS s)', all_rows) INTO expected;
	rows := cardinality(given);
	same := rows = cardinality(expected) AND NOT EXISTS (SELECT unnest(expected) EXCEPT SELECT unnest(given));
END $$ LANGUAGE plpgsql;

-- The mean number of heap pages that the index reads to find a query's nearest row.
CREATE FUNCTION pages_read(index regclass, operator text, queries text) RETURNS float8
SET enable_sort = off AS $$
DECLARE
	heap oid := (SELECT indrelid FROM pg_index WHERE indexrelid = index);
	before bigint := pg_stat_get_xact_blocks_fetched(heap);
	searches float8 := 0;
	query text;
	search text;
BEGIN
	FOR query IN EXECUTE queries LOOP
		search := distances_sql(index, operator, query, 'true') || ' ORDER BY distance LIMIT 1';
		CALL assert_scans(index, search);
		EXECUTE search;
		searches := searches + 1;
	END LOOP;
	RETURN (pg_stat_get_xact_blocks_fetched(heap) - before) / searches;
END $$ LANGUAGE plpgsql;

-- Makes an index that has inverted lists turn to LSH tables, by inserting long values until it does.
-- Those are then rolled back, so that it has tables and features, but only the test's own values.
CREATE PROCEDURE turn_to_lsh(index regclass, insert text) AS $$
BEGIN
	WHILE (SELECT buckets FROM flash_info(index)) = 'inverted' LOOP
		EXECUTE insert USING topic_set(0, 0, 800);
	END LOOP;
	RAISE SQLSTATE 'T0001';
EXCEPTION WHEN SQLSTATE 'T0001' THEN
	RETURN;
END $$ LANGUAGE plpgsql;

-- The segments of an index, finished or not.
CREATE FUNCTION image_files(file_number oid) RETURNS SETOF text AS $$
	SELECT concat_ws('/', 'pg_flash', image, file)
	FROM pg_ls_dir('pg_flash', true, false) AS image,
		pg_ls_dir(CASE WHEN split_part(image, '.', 3) = file_number::text
			THEN 'pg_flash/' || image END, true, false) AS file
	WHERE file LIKE '%.segment' OR file LIKE '%.draft.%'
$$ LANGUAGE sql;
\set ECHO all
