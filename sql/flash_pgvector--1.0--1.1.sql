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
		FOR operator, metric IN VALUES ('<->', 'l2'), ('<=>', 'cosine'), ('<#>', 'ip'), ('<+>', 'l1')
		LOOP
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

-- The L1 distance, and multi-vector rows.
--
-- The right operand of @# is a domain over the array, to which an array is cast without a
-- conversion.  So the operators can be in one schema with VectorChord's, which take two arrays.
DO $$
DECLARE
	pgvector pg_catalog.regnamespace;
	own pg_catalog.regnamespace;
	type_name text;
BEGIN
	SELECT extnamespace INTO STRICT pgvector FROM pg_catalog.pg_extension
	WHERE extname OPERATOR(pg_catalog.=) 'vector';
	SELECT extnamespace INTO STRICT own FROM pg_catalog.pg_extension
	WHERE extname OPERATOR(pg_catalog.=) 'flash_pgvector';

	FOR type_name IN VALUES ('vector'), ('halfvec'), ('sparsevec') LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_%2$s_l1_support(internal) RETURNS internal
				AS 'MODULE_PATHNAME' LANGUAGE C;
			CREATE OPERATOR CLASS %2$s_l1_ops FOR TYPE %1$s.%2$s USING flash AS
				OPERATOR 8 %1$s.<+> FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s.%2$s, record), FUNCTION 1 flash_%2$s_l1_support(internal);
			COMMENT ON FUNCTION flash_%2$s_l1_support(internal)
				IS 'tells a flash index how to read %2$s for the L1 distance'
			$sql$, pgvector, type_name);
	END LOOP;

	FOR type_name IN VALUES ('vector'), ('halfvec') LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE DOMAIN flash_%2$s_query AS %1$s.%2$s[];
			CREATE FUNCTION flash_%2$s_maxsim(value %1$s.%2$s[], query %3$s.flash_%2$s_query)
				RETURNS float8
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 5000;
			CREATE OPERATOR @# (LEFTARG = %1$s.%2$s[], RIGHTARG = %3$s.flash_%2$s_query,
				FUNCTION = flash_%2$s_maxsim);
			CREATE FUNCTION flash_within(value %1$s.%2$s[], query %1$s.%2$s[], max_distance float8,
					metric text DEFAULT 'maxsim') RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 5000
				SUPPORT flash_pgvector_within_support;
			CREATE FUNCTION flash_in_ball(%1$s.%2$s[], record) RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 5000;
			CREATE OPERATOR <@> (LEFTARG = %1$s.%2$s[], RIGHTARG = record, FUNCTION = flash_in_ball,
				RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);

			CREATE FUNCTION flash_%2$s_maxsim_support(internal) RETURNS internal
				AS 'MODULE_PATHNAME' LANGUAGE C;
			CREATE OPERATOR CLASS %2$s_maxsim_ops DEFAULT FOR TYPE %1$s.%2$s[] USING flash AS
				OPERATOR 9 @# (%1$s.%2$s[], %3$s.flash_%2$s_query) FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s.%2$s[], record),
				FUNCTION 1 flash_%2$s_maxsim_support(internal);

			COMMENT ON DOMAIN %3$s.flash_%2$s_query IS 'the right operand of @#';
			COMMENT ON FUNCTION flash_%2$s_maxsim(%1$s.%2$s[], %3$s.flash_%2$s_query)
				IS 'implementation of @# operator';
			COMMENT ON OPERATOR @# (%1$s.%2$s[], %3$s.flash_%2$s_query) IS 'negated MaxSim';
			COMMENT ON FUNCTION flash_within(%1$s.%2$s[], %1$s.%2$s[], float8, text)
				IS 'whether the distance between two values is at most max_distance';
			COMMENT ON FUNCTION flash_in_ball(%1$s.%2$s[], record) IS 'implementation of <@> operator';
			COMMENT ON OPERATOR <@> (%1$s.%2$s[], record) IS 'flash_within as an index condition';
			COMMENT ON FUNCTION flash_%2$s_maxsim_support(internal)
				IS 'tells a flash index how to read %2$s[]'
			$sql$, pgvector, type_name, own);
	END LOOP;
END $$;
