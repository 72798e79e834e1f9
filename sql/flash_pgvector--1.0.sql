\echo Use "CREATE EXTENSION flash_pgvector" to load this file. \quit

-- While this runs, the search path has pgvector's schema, wherever that is.

DO $$
BEGIN
	IF pg_catalog.to_regtype('sparsevec') IS NULL THEN
		RAISE feature_not_supported USING MESSAGE = 'flash_pgvector needs pgvector 0.7 or later',
			HINT = 'Install a newer pgvector, and run ALTER EXTENSION vector UPDATE.';
	END IF;
END $$;

CREATE FUNCTION flash_pgvector_within_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'flash_within_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION flash_pgvector_within_support(internal) IS 'planner support for flash_within';

-- vector

CREATE FUNCTION flash_vector_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION flash_within(value vector, query vector, max_distance float8,
		metric text DEFAULT 'cosine') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_pgvector_within_support;
CREATE FUNCTION flash_in_ball(vector, record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE OPERATOR <@> (LEFTARG = vector, RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = contsel, JOIN = contjoinsel);

CREATE OPERATOR CLASS flash_vector_ops DEFAULT FOR TYPE vector USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (vector, record), FUNCTION 1 flash_vector_support(internal);
CREATE OPERATOR CLASS vector_l2_ops FOR TYPE vector USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (vector, record), FUNCTION 1 flash_vector_support(internal);
CREATE OPERATOR CLASS vector_cosine_ops FOR TYPE vector USING flash AS
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (vector, record), FUNCTION 1 flash_vector_support(internal);
CREATE OPERATOR CLASS vector_ip_ops FOR TYPE vector USING flash AS
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (vector, record), FUNCTION 1 flash_vector_support(internal);

COMMENT ON FUNCTION flash_vector_support(internal) IS 'tells a flash index how to read vector';
COMMENT ON FUNCTION flash_within(vector, vector, float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(vector, record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (vector, record) IS 'flash_within as an index condition';

-- halfvec

CREATE FUNCTION flash_halfvec_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION flash_within(value halfvec, query halfvec, max_distance float8,
		metric text DEFAULT 'cosine') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_pgvector_within_support;
CREATE FUNCTION flash_in_ball(halfvec, record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE OPERATOR <@> (LEFTARG = halfvec, RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = contsel, JOIN = contjoinsel);

CREATE OPERATOR CLASS flash_halfvec_ops DEFAULT FOR TYPE halfvec USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (halfvec, record), FUNCTION 1 flash_halfvec_support(internal);
CREATE OPERATOR CLASS halfvec_l2_ops FOR TYPE halfvec USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (halfvec, record), FUNCTION 1 flash_halfvec_support(internal);
CREATE OPERATOR CLASS halfvec_cosine_ops FOR TYPE halfvec USING flash AS
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (halfvec, record), FUNCTION 1 flash_halfvec_support(internal);
CREATE OPERATOR CLASS halfvec_ip_ops FOR TYPE halfvec USING flash AS
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (halfvec, record), FUNCTION 1 flash_halfvec_support(internal);

COMMENT ON FUNCTION flash_halfvec_support(internal) IS 'tells a flash index how to read halfvec';
COMMENT ON FUNCTION flash_within(halfvec, halfvec, float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(halfvec, record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (halfvec, record) IS 'flash_within as an index condition';

-- sparsevec

CREATE FUNCTION flash_sparsevec_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION flash_within(value sparsevec, query sparsevec, max_distance float8,
		metric text DEFAULT 'cosine') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_pgvector_within_support;
CREATE FUNCTION flash_in_ball(sparsevec, record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE OPERATOR <@> (LEFTARG = sparsevec, RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = contsel, JOIN = contjoinsel);

CREATE OPERATOR CLASS flash_sparsevec_ops DEFAULT FOR TYPE sparsevec USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (sparsevec, record), FUNCTION 1 flash_sparsevec_support(internal);
CREATE OPERATOR CLASS sparsevec_l2_ops FOR TYPE sparsevec USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (sparsevec, record), FUNCTION 1 flash_sparsevec_support(internal);
CREATE OPERATOR CLASS sparsevec_cosine_ops FOR TYPE sparsevec USING flash AS
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (sparsevec, record), FUNCTION 1 flash_sparsevec_support(internal);
CREATE OPERATOR CLASS sparsevec_ip_ops FOR TYPE sparsevec USING flash AS
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (sparsevec, record), FUNCTION 1 flash_sparsevec_support(internal);

COMMENT ON FUNCTION flash_sparsevec_support(internal) IS 'tells a flash index how to read sparsevec';
COMMENT ON FUNCTION flash_within(sparsevec, sparsevec, float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(sparsevec, record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (sparsevec, record) IS 'flash_within as an index condition';
