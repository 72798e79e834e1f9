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
