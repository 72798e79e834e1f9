\echo Use "CREATE EXTENSION flash" to load this file. \quit

-- Distances between dense vectors

CREATE FUNCTION flash_l2_distance(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE FUNCTION flash_cosine_distance(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE FUNCTION flash_negative_inner_product(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;

CREATE OPERATOR <-> (
	LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_l2_distance, COMMUTATOR = <->);
CREATE OPERATOR <=> (
	LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_cosine_distance, COMMUTATOR = <=>);
CREATE OPERATOR <#> (
	LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_negative_inner_product, COMMUTATOR = <#>);

COMMENT ON FUNCTION flash_l2_distance(real[], real[]) IS 'implementation of <-> operator';
COMMENT ON FUNCTION flash_cosine_distance(real[], real[]) IS 'implementation of <=> operator';
COMMENT ON FUNCTION flash_negative_inner_product(real[], real[]) IS 'implementation of <#> operator';
COMMENT ON OPERATOR <-> (real[], real[]) IS 'Euclidean distance';
COMMENT ON OPERATOR <=> (real[], real[]) IS 'cosine distance';
COMMENT ON OPERATOR <#> (real[], real[]) IS 'negative inner product';

-- Search as a function

CREATE FUNCTION flash_search(index regclass, query anycompatible, k integer,
		metric text DEFAULT NULL, key text DEFAULT NULL)
	RETURNS TABLE (id bigint, distance float8)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 ROWS 10;
-- PostgreSQL takes the type of id from the fourth argument as written, even if arguments are named.
CREATE FUNCTION flash_search(index regclass, query anycompatible, k integer, key_type anyelement,
		metric text DEFAULT NULL, key text DEFAULT NULL)
	RETURNS TABLE (id anyelement, distance float8)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 ROWS 10;

COMMENT ON FUNCTION flash_search(regclass, anycompatible, integer, text, text)
	IS 'the k rows nearest to a value, by the metric cosine (the default), l2 or ip';
COMMENT ON FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text)
	IS 'the k rows nearest to a value, with keys of the type of key_type, which must be written fourth';
