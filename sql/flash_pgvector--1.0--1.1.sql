\echo Use "ALTER EXTENSION flash_pgvector UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs this script too, after that of 1.0.  Like that one, it names pgvector's
-- types with their schema, because others may have put objects on its search path.

-- A metric that was left out can now be told from one that was given.  It still means the cosine,
-- but is refused where the column's index would give flash_search another.
DO $$
DECLARE
	pgvector pg_catalog.regnamespace;
	type_name text;
	cost integer;
BEGIN
	SELECT extnamespace INTO STRICT pgvector FROM pg_catalog.pg_extension
	WHERE extname OPERATOR(pg_catalog.=) 'vector';

	FOR type_name, cost IN VALUES ('vector', 50), ('halfvec', 50), ('sparsevec', 500) LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE OR REPLACE FUNCTION flash_within(value %1$s.%2$s, query %1$s.%2$s,
					max_distance float8, metric text DEFAULT 'default') RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST %3$s
				SUPPORT flash_pgvector_within_support
			$sql$, pgvector, type_name, cost);
	END LOOP;
END $$;
