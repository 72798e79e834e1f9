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
