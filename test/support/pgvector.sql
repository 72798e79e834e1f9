\set ECHO none
-- Sets no_pgvector, and says that the test is skipped if so.  Otherwise it includes the helpers, and
-- creates pgvector and flash_pgvector in their schema, which the next test empties.

SELECT count(*) = 0 AS no_pgvector FROM pg_available_extensions WHERE name = 'vector' \gset
\if :no_pgvector
\echo skipped: pgvector is not installed
\else
\ir helpers.sql
\set ECHO none
\ir whole.sql
\set ECHO none
CREATE EXTENSION vector;
CREATE EXTENSION flash_pgvector;

CREATE VIEW types (type) AS VALUES ('vector'), ('halfvec'), ('sparsevec');

CREATE FUNCTION literal(type text, value real[]) RETURNS text IMMUTABLE
RETURN CASE type WHEN 'sparsevec' THEN value::vector::sparsevec::text ELSE value::vector::text END;

-- Runs a statement for each type, with the type's name in the place of %1$s.
CREATE PROCEDURE for_each_type(statement text) AS $$
DECLARE
	name text;
BEGIN
	FOR name IN TABLE types LOOP
		EXECUTE format(statement, name);
	END LOOP;
END $$ LANGUAGE plpgsql;
\endif
\set ECHO all
