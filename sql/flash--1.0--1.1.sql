\echo Use "ALTER EXTENSION flash UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs this script too, after that of 1.0.
--
-- It runs as a superuser, in a schema where others may have put objects.  So it qualifies every
-- function and operator that it calls, gives the argument types of every function that it names,
-- and does not use CREATE OR REPLACE for a new object.

-- flash_search runs SQL that its caller wrote, which may not be allowed in a parallel query.
ALTER FUNCTION flash_search(regclass, anycompatible, integer, text, text, float8, text)
	PARALLEL UNSAFE;
ALTER FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text, float8, text)
	PARALLEL UNSAFE;

-- Without aggregates of its own, char(n) is cast to text, and the sketch cannot know that trailing
-- spaces do not count.
CREATE FUNCTION flash_sketch_agg_step(flash_sketch, character)
	RETURNS flash_sketch AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 2;
CREATE AGGREGATE flash_sketch_agg(character) (
	SFUNC = flash_sketch_agg_step, STYPE = flash_sketch, SSPACE = 700000, PARALLEL = SAFE,
	COMBINEFUNC = flash_sketch_agg_combine, FINALFUNC = flash_sketch_agg_final);
COMMENT ON FUNCTION flash_sketch_agg_step(flash_sketch, character)
	IS 'aggregate transition function';
COMMENT ON AGGREGATE flash_sketch_agg(character)
	IS 'a sketch of (value [, weight [, width, depth]])';

CREATE FUNCTION flash_sketch_agg_step(flash_sketch, character, bigint)
	RETURNS flash_sketch AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 2;
CREATE AGGREGATE flash_sketch_agg(character, bigint) (
	SFUNC = flash_sketch_agg_step, STYPE = flash_sketch, SSPACE = 700000, PARALLEL = SAFE,
	COMBINEFUNC = flash_sketch_agg_combine, FINALFUNC = flash_sketch_agg_final);
COMMENT ON FUNCTION flash_sketch_agg_step(flash_sketch, character, bigint)
	IS 'aggregate transition function';
COMMENT ON AGGREGATE flash_sketch_agg(character, bigint)
	IS 'a sketch of (value [, weight [, width, depth]])';

CREATE FUNCTION flash_sketch_agg_step(flash_sketch, character, bigint, integer, integer)
	RETURNS flash_sketch AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 2;
CREATE AGGREGATE flash_sketch_agg(character, bigint, integer, integer) (
	SFUNC = flash_sketch_agg_step, STYPE = flash_sketch, SSPACE = 700000, PARALLEL = SAFE,
	COMBINEFUNC = flash_sketch_agg_combine, FINALFUNC = flash_sketch_agg_final);
COMMENT ON FUNCTION flash_sketch_agg_step(flash_sketch, character, bigint, integer, integer)
	IS 'aggregate transition function';
COMMENT ON AGGREGATE flash_sketch_agg(character, bigint, integer, integer)
	IS 'a sketch of (value [, weight [, width, depth]])';

-- A metric that was left out can now be told from one that was given.  It still means the cosine,
-- but is refused where the column's index would give flash_search another.  Sets have one metric.
CREATE OR REPLACE FUNCTION flash_within(value real[], query real[], max_distance float8,
		metric text DEFAULT 'default') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_within_support;
CREATE OR REPLACE FUNCTION flash_within(value flash_sparse, query flash_sparse, max_distance float8,
		metric text DEFAULT 'default') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_within_support;

-- Dense vectors from text and JSON.  A cast between two built-in types could clash with another
-- extension's, so these are functions.

CREATE FUNCTION flash_dense(list text) RETURNS real[]
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000;
CREATE FUNCTION flash_dense(list json) RETURNS real[] IMMUTABLE STRICT PARALLEL SAFE
	RETURN flash_dense(list OPERATOR(pg_catalog.#>>) '{}'::text[]);
CREATE FUNCTION flash_dense(list jsonb) RETURNS real[] IMMUTABLE STRICT PARALLEL SAFE
	RETURN flash_dense(list OPERATOR(pg_catalog.#>>) '{}'::text[]);

COMMENT ON FUNCTION flash_dense(text) IS 'the dense vector that is written as [value,...]';
COMMENT ON FUNCTION flash_dense(json) IS 'the dense vector in a JSON array';
COMMENT ON FUNCTION flash_dense(jsonb) IS 'the dense vector in a JSON array';

-- Sparse vectors from JSON and from whole LIBSVM files, and with indices from 0

CREATE CAST (json AS flash_sparse) WITH INOUT AS ASSIGNMENT;
CREATE CAST (jsonb AS flash_sparse) WITH INOUT AS ASSIGNMENT;

CREATE FUNCTION flash_sparse_from_json(object jsonb, dimensions bigint,
		zero_based boolean DEFAULT false) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000;
CREATE FUNCTION flash_sparse_from_arrays(indices bigint[], "values" float8[], dimensions bigint,
		zero_based boolean) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE FUNCTION flash_sparse_to_arrays(v flash_sparse, zero_based boolean DEFAULT false,
		OUT indices bigint[], OUT "values" real[], OUT dimensions bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE FUNCTION flash_sparse_from_libsvm(line text, dimensions bigint, zero_based boolean)
	RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000;
CREATE FUNCTION flash_read_libsvm(contents text, dimensions bigint)
	RETURNS TABLE (line_number bigint, label text, query_id bigint, features flash_sparse)
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000000;
CREATE FUNCTION flash_read_libsvm(contents text, dimensions bigint, zero_based boolean)
	RETURNS TABLE (line_number bigint, label text, query_id bigint, features flash_sparse)
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000000;

COMMENT ON FUNCTION flash_sparse_from_json(jsonb, bigint, boolean)
	IS 'the sparse vector in a JSON object of indices and values';
COMMENT ON FUNCTION flash_sparse_from_arrays(bigint[], float8[], bigint, boolean)
	IS 'a sparse vector with these values at these indices, from 0 or from 1';
COMMENT ON FUNCTION flash_sparse_to_arrays(flash_sparse, boolean)
	IS 'the indices and values of a sparse vector''s non-zero elements, and its dimensions';
COMMENT ON FUNCTION flash_sparse_from_libsvm(text, bigint, boolean)
	IS 'the sparse vector on a line of a LIBSVM file whose indices are from 0 or from 1';
COMMENT ON FUNCTION flash_read_libsvm(text, bigint)
	IS 'the rows of a LIBSVM file that shows whether its indices are from 0 or from 1';
COMMENT ON FUNCTION flash_read_libsvm(text, bigint, boolean)
	IS 'the rows of a LIBSVM file whose indices are from 0 or from 1';
