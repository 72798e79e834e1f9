\set ECHO none
-- What the tests of conditions that are no filter columns share.  The table's vectors are called v.

-- The methods by which a statement's search listed rows, or NULL if it has no such search.
CREATE FUNCTION prefilter_of(statement text) RETURNS text
RETURN (SELECT string_agg(method #>> '{}', ', ')
	FROM jsonb_path_query(plan_of(statement, 'ANALYZE'), 'strict $.** ? (exists (@."Prefilter Used"))."Prefilter Used"[*]') AS method);

-- The rows that a statement's first search looks up in the table, over all of its loops.
CREATE FUNCTION candidates_of(statement text) RETURNS int
RETURN jsonb_path_query_first(plan_of(statement, 'ANALYZE'), 'strict $.** ? (exists (@.Candidates)).Candidates')::int;

CREATE FUNCTION search_sql(relation regclass, condition text, query real[], k int) RETURNS text
RETURN format('SELECT ctid, v <=> %L AS distance FROM %s WHERE %s ORDER BY distance LIMIT %s',
	query, relation, condition, k);

CREATE FUNCTION distances_of(statement text) RETURNS float8[] AS $$
DECLARE
	distances float8[];
BEGIN
	EXECUTE format('SELECT ARRAY(SELECT distance FROM (%s) AS s)', statement) INTO distances;
	RETURN distances;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION exact_distances_of(statement text) RETURNS float8[] SET enable_indexscan = off
RETURN distances_of(statement);

-- A top 10 for each row of the view "queries", beside a sort.
CREATE FUNCTION trial(relation regclass, condition text,
	OUT prefilter text, OUT few_candidates bool, OUT fills_limit bool, OUT has_recall bool) AS $$
BEGIN
	SELECT string_agg(DISTINCT prefilter_of(statement) COLLATE "C", ' or '), max(candidates_of(statement)) < 400,
		every(cardinality(given) = cardinality(exact)),
		avg((SELECT avg((distance <= exact[cardinality(exact)])::int) FROM unnest(given) AS distance)) >= 0.9
	INTO prefilter, few_candidates, fills_limit, has_recall
	FROM queries, search_sql(relation, condition, query, 10) AS statement,
		distances_of(statement) AS given, exact_distances_of(statement) AS exact;
END $$ LANGUAGE plpgsql;

-- Reads all the rows that pass, through a search, and compares them with those of a sort.
CREATE FUNCTION whole(relation regclass, condition text, OUT prefilter text, OUT rows int, OUT same bool)
SET enable_sort = off AS $$
DECLARE
	statement text := search_sql(relation, condition, topic_vector(-1, 0, 16), 100000);
	given float8[] := distances_of(statement);
BEGIN
	IF search_of(statement) = 'none' THEN
		RAISE 'there is no search for %', statement;
	END IF;
	prefilter := prefilter_of(statement);
	rows := cardinality(given);
	same := given = exact_distances_of(statement);
END $$ LANGUAGE plpgsql;
\set ECHO all
