\set ECHO none
-- Runs a statement with a custom and with a generic plan, and compares it with an exact scan.
--
-- In the statement, $1 is the query and $2 is the LIMIT.  'plan' lists flash's nodes and the kind of
-- search, for both plans if they differ.  'stops' tells whether no search returned 1,000 rows.
CREATE FUNCTION compared(statement text, query anyelement, k int = 10,
	OUT plan text, OUT rows int, OUT same boolean, OUT stops boolean) AS $$
DECLARE
	execution text := format('EXECUTE compared (%L, %s)', query, coalesce(k::text, 'NULL'));
	mode text;
	explained jsonb;
	plans text[];
	fetched record;
	given text[];
	expected text[] := '{}';
BEGIN
	SET LOCAL enable_indexscan = off;
	FOR fetched IN EXECUTE statement USING query, k LOOP
		expected := expected || fetched::text;
	END LOOP;
	SET LOCAL enable_indexscan = on;
	SELECT cardinality(expected), true, true INTO rows, same, stops;

	EXECUTE format('PREPARE compared (%s, int) AS %s', pg_typeof(query), statement);
	FOREACH mode IN ARRAY '{force_custom_plan,force_generic_plan}'::text[] LOOP
		PERFORM set_config('plan_cache_mode', mode, true);
		EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) ' || execution INTO explained;
		plans := plans || concat_ws(' ', VARIADIC ARRAY(
			SELECT replace(name #>> '{}', 'Flash', '')
			FROM jsonb_path_query(explained, 'strict $.** ? (exists (@."Custom Plan Provider")
				&& !exists (@.Exact))."Custom Plan Provider"') AS name)
			|| CASE WHEN explained @? 'strict $.** ? (exists (@.Exact) && exists (@.Limit))' THEN 'approximate'
				WHEN explained @? 'strict $.** ? (exists (@.Exact))' THEN 'exact' ELSE 'none' END);
		stops := stops AND NOT explained @? 'strict $.** ? (exists (@.Exact) && @."Actual Rows" >= 1000)';

		given := '{}';
		FOR fetched IN EXECUTE execution LOOP
			given := given || fetched::text;
		END LOOP;
		same := same AND given = expected;
	END LOOP;
	EXECUTE 'DEALLOCATE compared';
	SET LOCAL plan_cache_mode = auto;
	plan := concat_ws(', then ', plans[1], nullif(plans[2], plans[1]));
END $$ LANGUAGE plpgsql;
\set ECHO all
