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

-- Arrays as operands.  pgvector casts a vector to real[] implicitly, so without these operators a
-- vector and an array would get the operator of real[], which no index on the vector serves.  A
-- halfvec has no such cast, and gets the operators of flash_operand.
DO $$
DECLARE
	pgvector pg_catalog.regnamespace;
	flash pg_catalog.regnamespace;
	operator text;
	metric text;
	operands text[];
BEGIN
	SELECT extnamespace INTO STRICT pgvector FROM pg_catalog.pg_extension
	WHERE extname OPERATOR(pg_catalog.=) 'vector';
	SELECT extnamespace INTO flash FROM pg_catalog.pg_extension
	WHERE extname OPERATOR(pg_catalog.=) 'flash' AND extversion OPERATOR(pg_catalog.<>) '1.0';
	IF NOT FOUND THEN
		RAISE object_not_in_prerequisite_state USING MESSAGE = 'flash_pgvector 1.1 needs flash 1.1',
			HINT = 'Run ALTER EXTENSION flash UPDATE first.';
	END IF;

	EXECUTE pg_catalog.format($sql$
		CREATE FUNCTION flash_halfvec_to_operand(%1$s.halfvec) RETURNS %2$s.flash_operand
			IMMUTABLE STRICT PARALLEL SAFE
			RETURN %2$s.flash_operand_from($1::real[]);
		CREATE CAST (%1$s.halfvec AS %2$s.flash_operand)
			WITH FUNCTION flash_halfvec_to_operand(%1$s.halfvec) AS IMPLICIT;
		COMMENT ON FUNCTION flash_halfvec_to_operand(%1$s.halfvec)
			IS 'converts halfvec to flash_operand'
		$sql$, pgvector, flash);

	FOREACH operands SLICE 1 IN ARRAY ARRAY[[pg_catalog.format('%s.vector', pgvector), 'real[]'],
		['real[]', pg_catalog.format('%s.vector', pgvector)]]
	LOOP
		FOR operator, metric IN VALUES ('<->', 'l2'), ('<=>', 'cosine'), ('<#>', 'ip') LOOP
			EXECUTE pg_catalog.format($sql$
				CREATE FUNCTION flash_vector_%4$s(%1$s, %2$s) RETURNS float8
					IMMUTABLE STRICT PARALLEL SAFE
					RETURN %5$s.flash_mixed_distance($1::real[], $2::real[], %4$L::text);
				CREATE OPERATOR %3$s (LEFTARG = %1$s, RIGHTARG = %2$s, FUNCTION = flash_vector_%4$s);
				COMMENT ON FUNCTION flash_vector_%4$s(%1$s, %2$s) IS 'implementation of %3$s operator';
				COMMENT ON OPERATOR %3$s (%1$s, %2$s) IS 'distance by the metric %4$s'
				$sql$, operands[1], operands[2], operator, metric, flash);
		END LOOP;
	END LOOP;
END $$;
