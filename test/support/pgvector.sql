\set ECHO none
-- Includes the helpers, and creates pgvector and flash_pgvector in their schema, which the next test
-- empties.

\ir helpers.sql
\set ECHO none
\ir whole.sql
\set ECHO none
CREATE EXTENSION vector;
CREATE EXTENSION flash_pgvector;

-- The whole-table functions sum in double precision, as the operators of flash's own types do.
CREATE FUNCTION precise(value vector) RETURNS real[] IMMUTABLE RETURN value::real[];
CREATE FUNCTION precise(value halfvec) RETURNS real[] IMMUTABLE RETURN value::vector::real[];
CREATE FUNCTION precise(value sparsevec) RETURNS flash_sparse STABLE RETURN value::text::flash_sparse;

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
\set ECHO all
