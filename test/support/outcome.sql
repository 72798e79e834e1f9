\set ECHO none
-- For tests of input: the helpers, and a compact listing of results and errors.

\ir helpers.sql
\set ECHO none

-- What an expression gives, or how it fails.
CREATE FUNCTION outcome(expression text) RETURNS text AS $$
DECLARE
	result text;
	detail text;
BEGIN
	EXECUTE 'SELECT ' || expression INTO result;
	RETURN coalesce(result, 'NULL');
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
	RETURN concat_ws(' | ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''));
END $$ LANGUAGE plpgsql;
\pset format unaligned
\pset fieldsep '   '
\pset tuples_only
\set ECHO all
