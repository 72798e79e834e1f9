\set ECHO none
-- For tests of operands of different types.  The table "items" has an id and the searched columns.

-- The ids that a statement gives for a value of its parameter, and what its plan reads.  A type of
-- "unknown" leaves the parameter's type to the server.
CREATE FUNCTION run(statement text, type text, value text, plan_mode text, OUT ids int[], OUT scans text)
SET enable_seqscan = off AS $$
DECLARE
	execution text := format('EXECUTE search(%L)', value);
	id int;
BEGIN
	PERFORM set_config('plan_cache_mode', format('force_%s_plan', plan_mode), true);
	EXECUTE format('PREPARE search(%s) AS %s', type, statement);
	scans := scans_of(execution);
	FOR id IN EXECUTE execution LOOP
		ids := ids || id;
	END LOOP;
	DEALLOCATE search;
END $$ LANGUAGE plpgsql;

-- Runs a statement, in which %1$s and %2$s are the operands, with a parameter of some type on
-- either side, and with either kind of plan.  Says what the plans read, and whether each gives the
-- rows that a sequential scan gives for a query of the column's own type.
CREATE FUNCTION compare(statement text, column_name text, type text, value text, clean text)
RETURNS text SET flash.recall = 1 SET enable_indexscan = off AS $$
DECLARE
	expected int[];
BEGIN
	EXECUTE format('SELECT ARRAY(%s)', format(statement, column_name, clean)) INTO expected;
	SET LOCAL enable_indexscan = on;
	RETURN (SELECT string_agg(DISTINCT scans || CASE WHEN ids = expected THEN '' ELSE ' is wrong' END, ', ')
		FROM unnest(ARRAY[format(statement, column_name, '$1'), format(statement, '$1', column_name)]) AS sql,
			unnest('{custom, generic}'::text[]) AS plan_mode, run(sql, type, value, plan_mode));
END $$ LANGUAGE plpgsql;

CREATE VIEW statements (statement) AS
SELECT format('SELECT id FROM items ORDER BY %%1$s %s %%2$s LIMIT 3', operator) FROM dense_operators
UNION ALL VALUES ('SELECT id FROM items WHERE %1$s <-> %2$s < 3 ORDER BY %1$s <-> %2$s LIMIT 1000'),
	('SELECT id FROM items WHERE 1 - (%1$s <=> %2$s) > 0.9 ORDER BY id + 0'),
	('SELECT id FROM items WHERE flash_within(%1$s, %2$s, 3, ''l2'') ORDER BY id + 0');

CREATE VIEW array_types (type) AS
VALUES ('real[]'), ('float8[]'), ('numeric[]'), ('smallint[]'), ('integer[]'), ('bigint[]');

-- The types that the server infers for a statement's parameters.
CREATE FUNCTION parameters_of(statement text, OUT types regtype[]) AS $$
BEGIN
	EXECUTE 'PREPARE described AS ' || statement;
	SELECT parameter_types INTO types FROM pg_prepared_statements WHERE name = 'described';
	DEALLOCATE described;
END $$ LANGUAGE plpgsql;
\pset format unaligned
\pset fieldsep '   '
\pset tuples_only
\set ECHO all
