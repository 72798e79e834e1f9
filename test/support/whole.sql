\set ECHO none
-- Checks of the whole-table functions against plain SQL, for tables with an integer key "id".
-- It is included after helpers.sql.  They run with their caller's rights and snapshot.

CREATE FUNCTION metric_of(operator text) RETURNS text IMMUTABLE
RETURN CASE operator WHEN '<->' THEN 'l2' WHEN '<=>' THEN 'cosine' WHEN '<#>' THEN 'ip'
	WHEN '@->' THEN 'containment' WHEN '<~>' THEN 'hamming' WHEN '<+>' THEN 'l1' WHEN '@#' THEN 'maxsim'
	ELSE 'jaccard' END;

-- Selects the id and the value of each row that an index covers.
CREATE FUNCTION values_sql(index regclass, condition text) RETURNS text
RETURN (SELECT format('SELECT id, (%s) AS value FROM %s WHERE (%s) AND (%s)',
		pg_get_indexdef(index, 1, false), indrelid::regclass,
		coalesce(pg_get_expr(indpred, indrelid), 'true'), coalesce(condition, 'true'))
	FROM pg_index WHERE indexrelid = index);

-- The value in the type whose operators give the functions' distances.  See also pgvector.sql.
CREATE FUNCTION precise(value anyelement) RETURNS anyelement IMMUTABLE AS 'SELECT value' LANGUAGE sql;

-- The distance from each query to each row, unless it is NaN or NULL.
CREATE FUNCTION all_distances(index regclass, operator text, queries text, filter text,
	max_distance float8) RETURNS TABLE (a bigint, b bigint, distance float8) STABLE AS $$
BEGIN
	RETURN QUERY EXECUTE format('WITH q AS MATERIALIZED (SELECT id, precise(value) AS value FROM (%s) AS q (id, value)), '
		't AS MATERIALIZED (SELECT id, precise(value) AS value FROM (%s) AS t) '
		'SELECT * FROM (SELECT q.id::bigint, t.id::bigint, t.value %s q.value FROM q, t OFFSET 0) '
		'AS s (a, b, d) WHERE d <= $1', queries, values_sql(index, filter), operator)
	USING coalesce(max_distance, 'Infinity');
END $$ LANGUAGE plpgsql;

CREATE TYPE edge AS (a bigint, b bigint, distance float8, rank int);

-- The share of the true neighbours that a call gives.  It is an error if it gives a row twice, or
-- one that it may not, or a wrong rank, or too few rows, or an estimate in place of an exact distance.
CREATE FUNCTION neighbour_recall(call text, index regclass, operator text, queries text, k int,
	filter text, max_distance float8, exact boolean, but_self boolean) RETURNS float8 STABLE AS $$
DECLARE
	given edge[];
	result record;
BEGIN
	EXECUTE format('SELECT array_agg(e::edge) FROM (SELECT * FROM %s AS f (a) '
		'WHERE a IN (SELECT id FROM (%s) AS q (id))) AS e', call, queries) INTO given;
	WITH truth AS (
		SELECT *, rank() OVER (PARTITION BY a ORDER BY distance),
			row_number() OVER (PARTITION BY a ORDER BY distance) AS number
		FROM all_distances(index, operator, queries, filter, max_distance)
		WHERE a <> b OR NOT but_self),
	found AS (
		SELECT *, row_number() OVER (PARTITION BY a ORDER BY distance, rank) AS number
		FROM unnest(given))
	SELECT count(*) AS rows, count(DISTINCT (a, b)) AS different,
		count(*) FILTER (WHERE truth.rank <= k) AS hits,
		count(*) FILTER (WHERE truth.rank IS NULL OR found.rank <> found.number
			OR (exact AND found.distance <> truth.distance)) AS wrong,
		(SELECT count(*) FROM truth WHERE number <= k) AS expected
	INTO result FROM found LEFT JOIN truth USING (a, b);

	IF result.wrong > 0 OR result.different <> result.rows OR result.rows > result.expected
		OR (max_distance IS NULL AND result.rows < result.expected) THEN
		RAISE '%: %', call, to_json(result);
	END IF;
	RETURN result.hits::float8 / result.expected;
END $$ LANGUAGE plpgsql;

-- Only the sources that meet "sample" are checked.
CREATE FUNCTION graph_recall(index regclass, operator text, k int = 10, filter text = NULL,
	sources text = NULL, max_distance float8 = NULL, exact boolean = true, sample text = 'true')
RETURNS float8 STABLE
RETURN neighbour_recall(format('flash_knn_graph(%L, %s, metric => %L, filter => %L, sources => %L, '
		'max_distance => %L, exact => %L)', index, k, metric_of(operator), filter, sources,
		max_distance, exact),
	index, operator, values_sql(index, concat_ws(' AND ', sources, sample)), k, filter,
	max_distance, exact, true);

CREATE FUNCTION batch_recall(index regclass, operator text, queries text, k int = 10,
	filter text = NULL, max_distance float8 = NULL, exact boolean = true) RETURNS float8 STABLE
RETURN neighbour_recall(format('flash_search_batch(%L, %L, %s, metric => %L, filter => %L, '
		'max_distance => %L, exact => %L)', index, queries, k, metric_of(operator), filter,
		max_distance, exact),
	index, operator, queries, k, filter, max_distance, exact, false);

CREATE FUNCTION true_pairs(index regclass, operator text, max_distance float8, filter text,
	sources text) RETURNS TABLE (a bigint, b bigint, distance float8) STABLE
BEGIN ATOMIC
	SELECT DISTINCT CASE WHEN operator IN ('@->', '@#') THEN a ELSE least(a, b) END,
		CASE WHEN operator IN ('@->', '@#') THEN b ELSE greatest(a, b) END, distance
	FROM all_distances(index, operator, values_sql(index, coalesce(sources, filter)), filter, max_distance)
	WHERE a <> b;
END;

-- The share of the true pairs that flash_pairs gives.  It is an error if it gives any other row.
CREATE FUNCTION pair_recall(index regclass, operator text, max_distance float8, filter text = NULL,
	sources text = NULL) RETURNS float8 STABLE AS $$
DECLARE
	result record;
BEGIN
	SELECT count(found.a) AS rows, count(DISTINCT (a, b)) AS expected,
		count(*) - count(truth.a) + count(*) - count(DISTINCT (a, b)) AS wrong
	INTO result
	FROM flash_pairs(index, max_distance, metric => metric_of(operator), filter => filter,
			sources => sources) AS found
		FULL JOIN true_pairs(index, operator, max_distance, filter, sources) AS truth
			USING (a, b, distance);
	IF result.wrong > 0 THEN
		RAISE 'pairs of %: %', index, to_json(result);
	END IF;
	RETURN result.rows::float8 / result.expected;
END $$ LANGUAGE plpgsql;

-- Whether flash_duplicates gives the components of the true pairs, of which there must be some.
CREATE FUNCTION groups_are_exact(index regclass, operator text, max_distance float8,
	filter text = NULL, sources text = NULL) RETURNS boolean STABLE
RETURN (WITH RECURSIVE
	pairs AS MATERIALIZED (SELECT * FROM true_pairs(index, operator, max_distance, filter, sources)),
	edges AS (SELECT a, b FROM pairs UNION ALL SELECT b, a FROM pairs),
	reach (start, id) AS (
		SELECT a, a FROM edges GROUP BY a HAVING a < min(b)
		UNION SELECT start, b FROM reach JOIN edges ON a = id)
	SELECT ARRAY(SELECT (id, min(start)) FROM reach GROUP BY id ORDER BY id) =
		(SELECT array_agg((id, group_id) ORDER BY id) FROM flash_duplicates(index, max_distance,
			metric => metric_of(operator), filter => filter, sources => sources)));

-- The least of the recalls of all four functions, where the groups count as 0 or 1.
CREATE FUNCTION whole_recall(index regclass, operator text, max_distance float8,
	sources text = NULL, filter text = NULL) RETURNS float8 STABLE
RETURN least(graph_recall(index, operator, 5, filter, sources),
	batch_recall(index, operator, values_sql(index, sources), 5, filter),
	pair_recall(index, operator, max_distance, filter, sources),
	coalesce(groups_are_exact(index, operator, max_distance, filter, sources), false)::int);
\set ECHO all
