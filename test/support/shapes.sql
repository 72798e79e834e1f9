\set ECHO none
-- Compares a statement's result with that of a plain scan.  Include it after the helpers.

CREATE FUNCTION rows_of(statement text) RETURNS text[] AS $$
DECLARE
	fetched record;
	rows text[] := '{}';
BEGIN
	FOR fetched IN EXECUTE statement LOOP
		rows := rows || fetched::text;
	END LOOP;
	RETURN rows;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION plain_rows_of(statement text) RETURNS text[] SET enable_indexscan = off
RETURN rows_of(statement);

CREATE FUNCTION exact_rows_of(statement text) RETURNS text[] SET flash.recall = 1
RETURN rows_of(statement);

-- The most rows that any FlashScan of a statement looks up in the table, for each of its loops.
CREATE FUNCTION candidates_per_loop(statement text) RETURNS float8
RETURN (SELECT max((node->'Candidates')::float8 / greatest(1, (node->'Actual Loops')::float8))
	FROM jsonb_path_query(plan_of(statement, 'ANALYZE'), 'strict $.** ? (exists (@.Candidates))') AS node);

-- Prepares a statement and tries its custom and its generic plan.  Says how they search, and "long"
-- if they look at over 500 rows.  It is an error if, at a recall of 1, the rows or their order are
-- not those of a plain scan.  Each argument ends in a cast, which gives its parameter's type.
CREATE FUNCTION tried(statement text, arguments text, OUT custom text, OUT generic text,
	OUT rows int) SET plan_cache_mode = auto AS $$
DECLARE
	types text := (SELECT string_agg(type[1], ', ')
		FROM regexp_matches(arguments, '::([][a-z0-9_]+)(?:,|$)', 'g') AS type);
	preparation text := format('DEALLOCATE ALL; PREPARE tried (%s) AS %s', types, statement);
	call text := format('EXECUTE tried (%s)', arguments);
	expected text[];
	mode text;
BEGIN
	EXECUTE preparation;
	expected := plain_rows_of(call);
	rows := cardinality(expected);

	FOREACH mode IN ARRAY '{custom,generic}'::text[] LOOP
		EXECUTE preparation;
		PERFORM set_config('plan_cache_mode', format('force_%s_plan', mode), true);
		generic := search_of(call) || CASE WHEN candidates_per_loop(call) > 500 THEN ', long' ELSE '' END;
		custom := coalesce(custom, generic);
		IF exact_rows_of(call) <> expected THEN
			RAISE 'the % plan gives %, not %: %', mode, exact_rows_of(call), expected, statement;
		END IF;
	END LOOP;
END $$ LANGUAGE plpgsql;

-- D stands for the cosine distance from the first argument.
CREATE FUNCTION filled(statement text) RETURNS text RETURN regexp_replace(statement, '\mD\M', '(v <=> $1)', 'g');

-- Some values are NULL, some are zero, and each of the others occurs twice.
CREATE TABLE items (id int PRIMARY KEY, tenant int, v real[]);
INSERT INTO items SELECT id, id % 7, CASE WHEN id % 1001 > 0
	THEN random_vector(id % 1500, 8, sign(id % 997)) END FROM generate_series(1, 3000) AS id;
CREATE INDEX items_v ON items USING flash (v);
ANALYZE items;
\set q 'random_vector(7, 8)::real[]'
\set ECHO all
