\echo Use "CREATE EXTENSION flash_pgvector" to load this file. \quit

-- This script runs as a superuser.  Its search path has the target schema, and then those of flash
-- and of pgvector, in any of which others may have put objects.  So it names pgvector's types and
-- operators with their schema, which PostgreSQL 15 can only substitute in a DO block.

CREATE FUNCTION flash_pgvector_within_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'flash_within_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION flash_pgvector_within_support(internal) IS 'planner support for flash_within';

DO $$
DECLARE
	pgvector pg_catalog.pg_extension;
	type_name text;
	cost integer;
BEGIN
	SELECT * INTO STRICT pgvector FROM pg_catalog.pg_extension
	WHERE extname OPERATOR(pg_catalog.=) 'vector';
	IF pgvector.extversion OPERATOR(pg_catalog.~) '^0[.][0-6][.]' THEN
		RAISE feature_not_supported USING MESSAGE = 'flash_pgvector needs pgvector 0.7 or later',
			HINT = 'Install a newer pgvector, and run ALTER EXTENSION vector UPDATE.';
	END IF;

	FOR type_name, cost IN VALUES ('vector', 50), ('halfvec', 50), ('sparsevec', 500) LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_%2$s_support(internal) RETURNS internal
				AS 'MODULE_PATHNAME' LANGUAGE C;
			CREATE FUNCTION flash_within(value %1$s.%2$s, query %1$s.%2$s, max_distance float8,
					metric text DEFAULT 'cosine') RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST %3$s
				SUPPORT flash_pgvector_within_support;
			CREATE FUNCTION flash_in_ball(%1$s.%2$s, record) RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST %3$s;
			CREATE OPERATOR <@> (LEFTARG = %1$s.%2$s, RIGHTARG = record, FUNCTION = flash_in_ball,
				RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);

			CREATE OPERATOR CLASS flash_%2$s_ops DEFAULT FOR TYPE %1$s.%2$s USING flash AS
				OPERATOR 1 %1$s.<-> FOR ORDER BY float_ops,
				OPERATOR 2 %1$s.<=> FOR ORDER BY float_ops,
				OPERATOR 3 %1$s.<#> FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s.%2$s, record), FUNCTION 1 flash_%2$s_support(internal);
			CREATE OPERATOR CLASS %2$s_l2_ops FOR TYPE %1$s.%2$s USING flash AS
				OPERATOR 1 %1$s.<-> FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s.%2$s, record), FUNCTION 1 flash_%2$s_support(internal);
			CREATE OPERATOR CLASS %2$s_cosine_ops FOR TYPE %1$s.%2$s USING flash AS
				OPERATOR 2 %1$s.<=> FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s.%2$s, record), FUNCTION 1 flash_%2$s_support(internal);
			CREATE OPERATOR CLASS %2$s_ip_ops FOR TYPE %1$s.%2$s USING flash AS
				OPERATOR 3 %1$s.<#> FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s.%2$s, record), FUNCTION 1 flash_%2$s_support(internal);

			COMMENT ON FUNCTION flash_%2$s_support(internal) IS 'tells a flash index how to read %2$s';
			COMMENT ON FUNCTION flash_within(%1$s.%2$s, %1$s.%2$s, float8, text)
				IS 'whether the distance between two values is at most max_distance';
			COMMENT ON FUNCTION flash_in_ball(%1$s.%2$s, record) IS 'implementation of <@> operator';
			COMMENT ON OPERATOR <@> (%1$s.%2$s, record) IS 'flash_within as an index condition'
			$sql$, pgvector.extnamespace::pg_catalog.regnamespace, type_name, cost);
	END LOOP;
END $$;
