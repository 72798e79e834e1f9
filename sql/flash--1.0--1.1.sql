\echo Use "ALTER EXTENSION flash UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs this script too, after that of 1.0.
--
-- It runs as a superuser, in a schema where others may have put objects.  So it qualifies every
-- function and operator that it calls, gives the argument types of every function that it names,
-- and does not use CREATE OR REPLACE for a new object.
--
-- Sessions that began before the update may still have the library of 1.0.  So an object of 1.0
-- must not come to depend on a symbol that is new.

-- flash_search runs SQL that its caller wrote, which may not be allowed in a parallel query.
ALTER FUNCTION flash_search(regclass, anycompatible, integer, text, text, float8, text)
	PARALLEL UNSAFE;
ALTER FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text, float8, text)
	PARALLEL UNSAFE;

-- Filter columns of fractional numbers.  They share a family, so that a numeric column can take the
-- operators of float8, to which PostgreSQL casts it for a comparison with a float.
CREATE OPERATOR FAMILY flash_number_ops USING flash;
CREATE OPERATOR CLASS flash_numeric_ops DEFAULT FOR TYPE numeric USING flash
	FAMILY flash_number_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS flash_float4_ops DEFAULT FOR TYPE float4 USING flash
	FAMILY flash_number_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS flash_float8_ops DEFAULT FOR TYPE float8 USING flash
	FAMILY flash_number_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
ALTER OPERATOR FAMILY flash_number_ops USING flash ADD
	OPERATOR 1 < (float4, float8), OPERATOR 2 <= (float4, float8),
	OPERATOR 3 = (float4, float8),
	OPERATOR 4 >= (float4, float8), OPERATOR 5 > (float4, float8),
	OPERATOR 1 < (float8, float4), OPERATOR 2 <= (float8, float4),
	OPERATOR 3 = (float8, float4),
	OPERATOR 4 >= (float8, float4), OPERATOR 5 > (float8, float4);

-- PostgreSQL takes the type of a polymorphic result column from the argument that is written in
-- key_type's position, whatever its name.  Overloads for the usual types of key lift that rule.
DO $$
DECLARE
	key_type text;
	name text;
	required text;
	optional text;
	result text;
	properties text;
	signature text;
BEGIN
	FOREACH key_type IN ARRAY ARRAY['smallint', 'integer', 'bigint', 'numeric', 'uuid'] LOOP
		FOR name, required, optional, result, properties IN VALUES
			('flash_search', 'query anycompatible, k integer',
				'max_distance float8 DEFAULT NULL, filter text DEFAULT NULL',
				'id %1$s, distance float8', 'COST 10000 ROWS 10'),
			('flash_search_batch', 'queries_sql text, k integer',
				'max_distance float8 DEFAULT NULL, filter text DEFAULT NULL,
					exact boolean DEFAULT true',
				'query_id %1$s, id %1$s, distance float8, rank integer',
				'COST 1000000 ROWS 10000 SUPPORT flash_neighbours_support'),
			('flash_knn_graph', 'k integer',
				'max_distance float8 DEFAULT NULL, filter text DEFAULT NULL,
					sources text DEFAULT NULL, exact boolean DEFAULT true',
				'source %1$s, target %1$s, distance float8, rank integer',
				'COST 1000000 ROWS 100000 SUPPORT flash_neighbours_support'),
			('flash_pairs', 'max_distance float8',
				'filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true',
				'a %1$s, b %1$s, distance float8', 'COST 1000000 ROWS 10000'),
			('flash_duplicates', 'max_distance float8',
				'filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true',
				'id %1$s, group_id %1$s', 'COST 1000000 ROWS 10000')
		LOOP
			signature := pg_catalog.format('%s(index regclass, %s, key_type %s, '
				'metric text DEFAULT NULL, key text DEFAULT NULL, %s)',
				name, required, key_type, optional);
			EXECUTE pg_catalog.format($sql$
				CREATE FUNCTION %s RETURNS TABLE (%s) AS 'MODULE_PATHNAME' LANGUAGE C STABLE %s;
				COMMENT ON FUNCTION %s IS '%s, with keys of type %s'
			$sql$, signature, pg_catalog.format(result, key_type), properties,
				pg_catalog.regexp_replace(signature, ' DEFAULT [a-zA-Z]+', '', 'g'), name, key_type);
		END LOOP;
	END LOOP;
END $$;

-- A key_type of type text in fourth place could not be told from a metric.  It needs no overload
-- there, because every optional argument but max_distance has its type.
CREATE FUNCTION flash_search(index regclass, query anycompatible, k integer, max_distance float8,
		key_type text, metric text DEFAULT NULL, key text DEFAULT NULL, filter text DEFAULT NULL)
	RETURNS TABLE (id text, distance float8)
	AS 'MODULE_PATHNAME', 'flash_search_text_keys' LANGUAGE C STABLE COST 10000 ROWS 10;
COMMENT ON FUNCTION flash_search(regclass, anycompatible, integer, float8, text, text, text, text)
	IS 'flash_search, with keys of type text';
COMMENT ON FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text, float8, text)
	IS 'the k rows nearest to a value, with keys of the type of key_type';

-- For any other type, planner support names an argument that is out of place.
ALTER FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text, float8, text)
	SUPPORT flash_distance_support;
ALTER FUNCTION flash_pairs(regclass, float8, anyelement, text, text, text, text, boolean)
	SUPPORT flash_distance_support;
ALTER FUNCTION flash_duplicates(regclass, float8, anyelement, text, text, text, text, boolean)
	SUPPORT flash_distance_support;

-- The argument within.  Views may depend on the functions of 1.0, which therefore cannot get another
-- argument.  In these overloads it has a type of its own, to which no text is cast implicitly.  A call
-- that has a metric or a key_type in its position would otherwise be ambiguous.
CREATE TYPE flash_column;
CREATE FUNCTION flash_column_in(cstring) RETURNS flash_column
	AS 'textin' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_column_out(flash_column) RETURNS cstring
	AS 'textout' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE flash_column (INPUT = flash_column_in, OUTPUT = flash_column_out, STORAGE = extended);

COMMENT ON TYPE flash_column IS 'the name of a column, as the argument within takes it';
COMMENT ON FUNCTION flash_column_in(cstring) IS 'I/O';
COMMENT ON FUNCTION flash_column_out(flash_column) IS 'I/O';

DO $$
DECLARE
	key_type text;
	name text;
	required text;
	limits text;
	result text;
	properties text;
	signature text;
BEGIN
	FOREACH key_type IN ARRAY
		ARRAY[NULL, 'anyelement', 'smallint', 'integer', 'bigint', 'numeric', 'uuid']
	LOOP
		FOR name, required, limits, result, properties IN VALUES
			('flash_knn_graph', 'k integer', 'max_distance float8 DEFAULT NULL, ',
				'source %1$s, target %1$s, distance float8, rank integer',
				'ROWS 100000 SUPPORT flash_neighbours_support'),
			('flash_pairs', 'max_distance float8', '', 'a %1$s, b %1$s, distance float8',
				'ROWS 10000 SUPPORT flash_distance_support'),
			('flash_duplicates', 'max_distance float8', '', 'id %1$s, group_id %1$s',
				'ROWS 10000 SUPPORT flash_distance_support')
		LOOP
			signature := pg_catalog.format('%s(index regclass, %s, %s"within" flash_column, '
				'metric text DEFAULT NULL, key text DEFAULT NULL, %sfilter text DEFAULT NULL, '
				'sources text DEFAULT NULL, exact boolean DEFAULT true)', name, required,
				CASE WHEN key_type IS NOT NULL THEN pg_catalog.format('key_type %s, ', key_type) END,
				limits);
			EXECUTE pg_catalog.format($sql$
				CREATE FUNCTION %s RETURNS TABLE (%s) AS 'MODULE_PATHNAME', '%s_within'
					LANGUAGE C STABLE COST 1000000 %s;
				COMMENT ON FUNCTION %s IS '%s, among the rows that have the same value in a column'
			$sql$, signature, pg_catalog.format(result, COALESCE(key_type, 'bigint')), name, properties,
				pg_catalog.regexp_replace(signature, ' DEFAULT [a-zA-Z]+', '', 'g'), name);
		END LOOP;
	END LOOP;
END $$;

DO $$
DECLARE
	key_type text;
	signature text;
BEGIN
	FOREACH key_type IN ARRAY
		ARRAY[NULL, 'anyelement', 'smallint', 'integer', 'bigint', 'numeric', 'uuid']
	LOOP
		signature := pg_catalog.format('flash_cluster(index regclass, clusters integer, %s'
			'metric text DEFAULT NULL, key text DEFAULT NULL, filter text DEFAULT NULL)',
			CASE WHEN key_type IS NOT NULL THEN pg_catalog.format('key_type %s, ', key_type) END);
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION %s RETURNS TABLE (id %s, cluster integer, distance float8)
				AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 100000
				SUPPORT flash_neighbours_support;
			COMMENT ON FUNCTION %s IS 'the k-means cluster of each row, and its distance from the centroid'
		$sql$, signature, COALESCE(key_type, 'bigint'),
			pg_catalog.regexp_replace(signature, ' DEFAULT [a-zA-Z]+', '', 'g'));
	END LOOP;
END $$;

CREATE FUNCTION flash_centroids(index regclass, clusters integer,
		metric text DEFAULT NULL, filter text DEFAULT NULL)
	RETURNS TABLE (cluster integer, centroid real[])
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 100;
COMMENT ON FUNCTION flash_centroids(regclass, integer, text, text)
	IS 'the centroid of each cluster that flash_cluster gives';

CREATE FUNCTION flash_stat_get_index(index oid)
	RETURNS TABLE (state text, page_bytes bigint, image_bytes bigint, segments integer,
		unfolded_bytes bigint, device_state text)
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 1;
CREATE VIEW flash_stat_indexes AS
	SELECT t.oid AS relid, i.oid AS indexrelid, n.nspname AS schemaname, t.relname,
		i.relname AS indexrelname, s.state, s.page_bytes, s.image_bytes, s.segments, s.unfolded_bytes,
		s.device_state
	FROM pg_catalog.pg_index AS x
		JOIN pg_catalog.pg_class AS i ON i.oid OPERATOR(pg_catalog.=) x.indexrelid
		JOIN pg_catalog.pg_class AS t ON t.oid OPERATOR(pg_catalog.=) x.indrelid
		JOIN pg_catalog.pg_namespace AS n ON n.oid OPERATOR(pg_catalog.=) t.relnamespace
		JOIN pg_catalog.pg_am AS a ON a.oid OPERATOR(pg_catalog.=) i.relam,
		flash_stat_get_index(i.oid) AS s
	WHERE a.amname OPERATOR(pg_catalog.=) 'flash'::pg_catalog.name;

REVOKE ALL ON FUNCTION flash_stat_get_index(oid) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION flash_stat_get_index(oid) TO pg_monitor;
GRANT SELECT ON flash_stat_indexes TO pg_monitor;

COMMENT ON FUNCTION flash_stat_get_index(oid) IS 'implementation of the view flash_stat_indexes';
COMMENT ON VIEW flash_stat_indexes IS 'the size and state of each flash index in this database';

CREATE FUNCTION flash_image_size(relation regclass)
	RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL SAFE;
CREATE FUNCTION flash_image_size()
	RETURNS bigint AS 'MODULE_PATHNAME', 'flash_cluster_image_size' LANGUAGE C PARALLEL SAFE;

REVOKE ALL ON FUNCTION flash_image_size() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION flash_image_size() TO pg_read_all_stats;

COMMENT ON FUNCTION flash_image_size(regclass)
	IS 'disk space used by the image of an index, or by those of a table''s indexes';
COMMENT ON FUNCTION flash_image_size() IS 'disk space used by the images of all databases';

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

-- Keyword vectors, whose inner product is a BM25 score

CREATE FUNCTION flash_bm25(document tsvector, average_length float8, k1 float8 DEFAULT 1.2,
		b float8 DEFAULT 0.75, weights real[] DEFAULT '{1,1,1,1}') RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE FUNCTION flash_bm25_length(document tsvector) RETURNS integer
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE FUNCTION flash_bm25_terms(keywords flash_sparse) RETURNS SETOF integer
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50 ROWS 50;
-- A parallel worker could not read counts that are in a temporary table.
CREATE FUNCTION flash_bm25_query(query tsvector, counts regclass) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 2000;
-- Without this, a string would be read as a tsvector, and its words would not be stemmed.
CREATE FUNCTION flash_bm25_query(query text, counts regclass) RETURNS flash_sparse
	STABLE STRICT PARALLEL RESTRICTED
	RETURN flash_bm25_query(pg_catalog.to_tsvector(query), counts);

COMMENT ON FUNCTION flash_bm25(tsvector, float8, float8, float8, real[])
	IS 'the keyword vector of a document, which has its saturated term frequencies';
COMMENT ON FUNCTION flash_bm25_length(tsvector) IS 'the number of words in a document, with repeats';
COMMENT ON FUNCTION flash_bm25_terms(flash_sparse)
	IS 'the number 0, which stands for every document, and the terms of a keyword vector';
COMMENT ON FUNCTION flash_bm25_query(tsvector, regclass)
	IS 'the keyword vector of a query, which has the inverse document frequencies of its terms';
COMMENT ON FUNCTION flash_bm25_query(text, regclass)
	IS 'the keyword vector of a query, in the default text search configuration';

-- Dense operands of other types than real[].  src/pg/types/operand.c explains flash_operand.  The
-- functions in SQL are all inlined, so a plan has only the operator of the column's own type.

CREATE TYPE flash_operand;
CREATE FUNCTION flash_operand_in(cstring) RETURNS flash_operand
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_operand_out(flash_operand) RETURNS cstring
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE flash_operand (
	INPUT = flash_operand_in, OUTPUT = flash_operand_out, CATEGORY = 'A', STORAGE = extended);

CREATE FUNCTION flash_operand_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION flash_operand_to_dense(flash_operand) RETURNS real[]
	AS 'MODULE_PATHNAME', 'flash_operand_relabel' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
	SUPPORT flash_operand_support;
CREATE FUNCTION flash_operand_from(real[]) RETURNS flash_operand
	AS 'MODULE_PATHNAME', 'flash_operand_relabel' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_operand_from(float8[]) RETURNS flash_operand IMMUTABLE STRICT PARALLEL SAFE
	RETURN flash_operand_from($1::real[]);

CREATE CAST (float8[] AS flash_operand) WITH FUNCTION flash_operand_from(float8[]) AS IMPLICIT;
CREATE CAST (flash_operand AS real[]) WITH FUNCTION flash_operand_to_dense(flash_operand);

CREATE FUNCTION flash_mixed_distance_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION flash_mixed_distance(real[], real[], metric text) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_mixed_distance_support;

-- Where an untyped argument fits both real[] and flash_operand, PostgreSQL takes the overload of
-- flash_within that has the preferred type float8 as its radius.  So the others have this instead.
CREATE DOMAIN flash_radius AS float8;

COMMENT ON TYPE flash_operand IS 'a dense vector on its way to an operator of real[]';
COMMENT ON DOMAIN flash_radius IS 'the radius of flash_within, for operands of different types';
COMMENT ON FUNCTION flash_operand_in(cstring) IS 'I/O';
COMMENT ON FUNCTION flash_operand_out(flash_operand) IS 'I/O';
COMMENT ON FUNCTION flash_operand_support(internal) IS 'planner support for flash_operand_to_dense';
COMMENT ON FUNCTION flash_operand_to_dense(flash_operand) IS 'converts flash_operand to real[]';
COMMENT ON FUNCTION flash_operand_from(real[]) IS 'converts real[] to flash_operand';
COMMENT ON FUNCTION flash_operand_from(float8[]) IS 'converts float8[] to flash_operand';
COMMENT ON FUNCTION flash_mixed_distance_support(internal)
	IS 'planner support for flash_mixed_distance';
COMMENT ON FUNCTION flash_mixed_distance(real[], real[], text)
	IS 'the distance between two dense vectors, by the operator of the one that is a column';

DO $$
DECLARE
	operands text[];
	operator text;
	metric text;
BEGIN
	FOREACH operands SLICE 1 IN ARRAY ARRAY[['real[]', 'flash_operand'], ['flash_operand', 'real[]'],
		['flash_operand', 'flash_operand']]
	LOOP
		FOR operator, metric IN VALUES ('<->', 'l2'), ('<=>', 'cosine'), ('<#>', 'ip'), ('<+>', 'l1')
		LOOP
			EXECUTE pg_catalog.format($sql$
				CREATE FUNCTION flash_mixed_%4$s(%1$s, %2$s) RETURNS float8
					IMMUTABLE STRICT PARALLEL SAFE
					RETURN flash_mixed_distance($1::real[], $2::real[], %4$L::text);
				CREATE OPERATOR %3$s (LEFTARG = %1$s, RIGHTARG = %2$s, FUNCTION = flash_mixed_%4$s);
				COMMENT ON FUNCTION flash_mixed_%4$s(%1$s, %2$s) IS 'implementation of %3$s operator';
				COMMENT ON OPERATOR %3$s (%1$s, %2$s) IS 'distance by the metric %4$s'
				$sql$, operands[1], operands[2], operator, metric);
		END LOOP;

		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_within(value %1$s, query %2$s, max_distance flash_radius,
					metric text DEFAULT 'default') RETURNS boolean
				IMMUTABLE STRICT PARALLEL SAFE
				RETURN flash_within(value::real[], query::real[], max_distance::float8, metric);
			COMMENT ON FUNCTION flash_within(%1$s, %2$s, flash_radius, text)
				IS 'whether the distance between two values is at most max_distance'
			$sql$, operands[1], operands[2]);
	END LOOP;
END $$;

-- Sets of smallint, varchar and uuid

CREATE FUNCTION flash_jaccard_distance(smallint[], smallint[]) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_jaccard_any_integers' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
	COST 500 SUPPORT flash_distance_support;
CREATE FUNCTION flash_jaccard_distance(uuid[], uuid[]) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_jaccard_words' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
	COST 2000 SUPPORT flash_distance_support;

-- text[] and varchar[] each have an implicit cast to the other, so an overload for varchar[] would
-- make a call with one of each ambiguous.  That is why flash_within has none either.
CREATE FUNCTION flash_set_distance(varchar[], varchar[]) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_jaccard_words' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
	COST 2000 SUPPORT flash_distance_support;

CREATE FUNCTION flash_any_set_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION flash_any_set_support(internal) IS 'tells a flash index how to read a set';

DO $$
DECLARE
	element text;
	other text;
	function text;
	symbol text;
	cost integer;
BEGIN
	FOR element, function IN VALUES ('smallint', 'flash_jaccard_distance'),
		('uuid', 'flash_jaccard_distance'), ('varchar', 'flash_set_distance')
	LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE OPERATOR <%%> (LEFTARG = %1$s[], RIGHTARG = %1$s[], FUNCTION = %2$s,
				COMMUTATOR = <%%>);
			CREATE FUNCTION flash_in_ball(%1$s[], record) RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
			CREATE OPERATOR <@> (LEFTARG = %1$s[], RIGHTARG = record, FUNCTION = flash_in_ball,
				RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);
			CREATE OPERATOR CLASS flash_%1$s_set_ops DEFAULT FOR TYPE %1$s[] USING flash AS
				OPERATOR 4 <%%> FOR ORDER BY float_ops,
				OPERATOR 5 <@> (%1$s[], record), FUNCTION 1 flash_any_set_support(internal);

			COMMENT ON FUNCTION %2$s(%1$s[], %1$s[]) IS 'implementation of <%%> operator';
			COMMENT ON OPERATOR <%%> (%1$s[], %1$s[]) IS 'Jaccard distance';
			COMMENT ON FUNCTION flash_in_ball(%1$s[], record) IS 'implementation of <@> operator';
			COMMENT ON OPERATOR <@> (%1$s[], record) IS 'flash_within as an index condition'
			$sql$, element, function);
	END LOOP;

	FOR element IN VALUES ('smallint'), ('uuid') LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_within(value %1$s[], query %1$s[], max_distance float8,
					metric text DEFAULT 'jaccard') RETURNS boolean
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
				SUPPORT flash_within_support;
			COMMENT ON FUNCTION flash_within(%1$s[], %1$s[], float8, text)
				IS 'whether the distance between two values is at most max_distance'
			$sql$, element);
	END LOOP;

	-- Two types of set are compared without a cast, so the index of either can be used.
	FOR element, other, symbol, cost IN VALUES
		('smallint', 'integer', 'flash_jaccard_any_integers', 500),
		('integer', 'smallint', 'flash_jaccard_any_integers', 500),
		('smallint', 'bigint', 'flash_jaccard_any_integers', 500),
		('bigint', 'smallint', 'flash_jaccard_any_integers', 500),
		('integer', 'bigint', 'flash_jaccard_integers', 500),
		('bigint', 'integer', 'flash_jaccard_integers', 500),
		('text', 'varchar', 'flash_jaccard_texts', 2000),
		('varchar', 'text', 'flash_jaccard_texts', 2000)
	LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_set_distance(%1$s[], %2$s[]) RETURNS float8
				AS 'MODULE_PATHNAME', %3$L LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST %4$s
				SUPPORT flash_distance_support;
			CREATE OPERATOR <%%> (LEFTARG = %1$s[], RIGHTARG = %2$s[], FUNCTION = flash_set_distance,
				COMMUTATOR = <%%>);
			ALTER OPERATOR FAMILY flash_%1$s_set_ops USING flash
				ADD OPERATOR 4 <%%> (%1$s[], %2$s[]) FOR ORDER BY float_ops;
			ALTER OPERATOR FAMILY flash_%2$s_set_ops USING flash
				ADD OPERATOR 4 <%%> (%1$s[], %2$s[]) FOR ORDER BY float_ops;

			COMMENT ON FUNCTION flash_set_distance(%1$s[], %2$s[]) IS 'implementation of <%%> operator';
			COMMENT ON OPERATOR <%%> (%1$s[], %2$s[]) IS 'Jaccard distance'
			$sql$, element, other, symbol, cost);
	END LOOP;
END $$;

-- Containment.  It is not symmetric, so an operator family has only the operator whose left operand
-- is the row, and the planner commutes the other.

DO $$
DECLARE
	element text;
	other text;
	symbol text;
	cost integer;
BEGIN
	FOR element, other, symbol, cost IN
		WITH sets (element, symbol, cost, kind) AS (VALUES
			('smallint', 'flash_containment_integers', 500, 1),
			('integer', 'flash_containment_integers', 500, 1),
			('bigint', 'flash_containment_integers', 500, 1),
			('text', 'flash_containment_words', 2000, 2),
			('varchar', 'flash_containment_words', 2000, 2),
			('uuid', 'flash_containment_words', 2000, 3))
		SELECT a.element, b.element, a.symbol, a.cost
		FROM sets AS a, sets AS b WHERE a.kind OPERATOR(pg_catalog.=) b.kind
	LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_containment_distance(value %1$s[], query %2$s[]) RETURNS float8
				AS 'MODULE_PATHNAME', '%3$s' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST %4$s;
			CREATE FUNCTION flash_containment_commutator(query %2$s[], value %1$s[]) RETURNS float8
				AS 'MODULE_PATHNAME', '%3$s_commutator'
				LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST %4$s;
			CREATE OPERATOR @-> (LEFTARG = %1$s[], RIGHTARG = %2$s[],
				FUNCTION = flash_containment_distance);
			CREATE OPERATOR <-@ (LEFTARG = %2$s[], RIGHTARG = %1$s[],
				FUNCTION = flash_containment_commutator, COMMUTATOR = @->);
			ALTER OPERATOR FAMILY flash_%1$s_set_ops USING flash
				ADD OPERATOR 6 @-> (%1$s[], %2$s[]) FOR ORDER BY float_ops;

			COMMENT ON FUNCTION flash_containment_distance(%1$s[], %2$s[])
				IS 'implementation of @-> operator';
			COMMENT ON FUNCTION flash_containment_commutator(%2$s[], %1$s[])
				IS 'implementation of <-@ operator';
			COMMENT ON OPERATOR @-> (%1$s[], %2$s[])
				IS 'the share of the right set that the left one lacks';
			COMMENT ON OPERATOR <-@ (%2$s[], %1$s[])
				IS 'the share of the left set that the right one lacks'
			$sql$, element, other, symbol, cost);
	END LOOP;
END $$;

-- The L1 distance, which needs codes of its own and so an operator class

CREATE FUNCTION flash_l1_distance(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE OPERATOR <+> (LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_l1_distance,
	COMMUTATOR = <+>);
CREATE FUNCTION flash_dense_l1_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OPERATOR CLASS flash_l1_ops FOR TYPE real[] USING flash AS
	OPERATOR 8 <+> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (real[], record), FUNCTION 1 flash_dense_l1_support(internal);

COMMENT ON FUNCTION flash_l1_distance(real[], real[]) IS 'implementation of <+> operator';
COMMENT ON OPERATOR <+> (real[], real[]) IS 'L1 distance';
COMMENT ON FUNCTION flash_dense_l1_support(internal)
	IS 'tells a flash index how to read real[] for the L1 distance';

-- Bit vectors.  src/pg/types/bits.c explains why the operators take bit varying.

CREATE FUNCTION flash_hamming_distance(varbit, varbit) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_bit_hamming_distance'
	LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE FUNCTION flash_jaccard_distance(varbit, varbit) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_bit_jaccard_distance'
	LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE OPERATOR <~> (LEFTARG = varbit, RIGHTARG = varbit, FUNCTION = flash_hamming_distance,
	COMMUTATOR = <~>);
CREATE OPERATOR <%> (LEFTARG = varbit, RIGHTARG = varbit, FUNCTION = flash_jaccard_distance,
	COMMUTATOR = <%>);
CREATE FUNCTION flash_within(value varbit, query varbit, max_distance float8,
		metric text DEFAULT 'default') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10
	SUPPORT flash_within_support;
CREATE FUNCTION flash_in_ball(varbit, record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
CREATE OPERATOR <@> (LEFTARG = varbit, RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);

CREATE FUNCTION flash_bit_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OPERATOR CLASS flash_bit_ops DEFAULT FOR TYPE varbit USING flash AS
	OPERATOR 7 <~> FOR ORDER BY float_ops, OPERATOR 4 <%> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (varbit, record), FUNCTION 1 flash_bit_support(internal);
CREATE OPERATOR CLASS bit_hamming_ops FOR TYPE varbit USING flash AS
	OPERATOR 7 <~> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (varbit, record), FUNCTION 1 flash_bit_support(internal);
CREATE OPERATOR CLASS bit_jaccard_ops FOR TYPE varbit USING flash AS
	OPERATOR 4 <%> FOR ORDER BY float_ops,
	OPERATOR 5 <@> (varbit, record), FUNCTION 1 flash_bit_support(internal);

COMMENT ON FUNCTION flash_hamming_distance(varbit, varbit) IS 'implementation of <~> operator';
COMMENT ON FUNCTION flash_jaccard_distance(varbit, varbit) IS 'implementation of <%> operator';
COMMENT ON OPERATOR <~> (varbit, varbit) IS 'Hamming distance';
COMMENT ON OPERATOR <%> (varbit, varbit) IS 'Jaccard distance';
COMMENT ON FUNCTION flash_within(varbit, varbit, float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(varbit, record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (varbit, record) IS 'flash_within as an index condition';
COMMENT ON FUNCTION flash_bit_support(internal) IS 'tells a flash index how to read a bit vector';

-- Multi-vector rows.  MaxSim is not symmetric: the row is on the left, and the query on the right.

CREATE FUNCTION flash_maxsim(value real[], query real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 5000;
CREATE OPERATOR @# (LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_maxsim);
CREATE FUNCTION flash_mixed_maxsim(real[], flash_operand) RETURNS float8
	IMMUTABLE STRICT PARALLEL SAFE
	RETURN $1 @# $2::real[];
CREATE OPERATOR @# (LEFTARG = real[], RIGHTARG = flash_operand, FUNCTION = flash_mixed_maxsim);

CREATE FUNCTION flash_maxsim_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OPERATOR CLASS flash_maxsim_ops FOR TYPE real[] USING flash AS
	OPERATOR 9 @# FOR ORDER BY float_ops,
	OPERATOR 5 <@> (real[], record), FUNCTION 1 flash_maxsim_support(internal);

COMMENT ON FUNCTION flash_maxsim(real[], real[]) IS 'implementation of @# operator';
COMMENT ON FUNCTION flash_mixed_maxsim(real[], flash_operand) IS 'implementation of @# operator';
COMMENT ON OPERATOR @# (real[], real[]) IS 'negated MaxSim';
COMMENT ON OPERATOR @# (real[], flash_operand) IS 'negated MaxSim';
COMMENT ON FUNCTION flash_maxsim_support(internal)
	IS 'tells a flash index how to read real[] as a multi-vector row';

-- Shingles are now made from normalized text, which changes some of those that are not ASCII.
CREATE OR REPLACE FUNCTION flash_shingles(text text, size integer DEFAULT 5,
		unit text DEFAULT 'character', fold boolean DEFAULT true) RETURNS bigint[]
	AS 'MODULE_PATHNAME', 'flash_normalized_shingles'
	LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000;

-- An index with the old shingles would miss rows, so it is rebuilt before anyone can search it for
-- new ones.  Stored values are only named, because changing them would fire triggers.
--
-- This must come last.  A rebuild runs the functions of the index's owner, and while an extension's
-- script runs, PostgreSQL lets the owner of its schema replace the extension's objects.
DO $$
DECLARE
	script_path text := pg_catalog.current_setting('search_path');
	flash_schema pg_catalog.regnamespace;
	functions pg_catalog.oid[];
	item record;
	is_stale boolean;
BEGIN
	SET LOCAL search_path = pg_catalog, pg_temp;
	SELECT extnamespace INTO STRICT flash_schema FROM pg_extension WHERE extname = 'flash';

	-- A function whose body is a string has no recorded dependencies, so its words are searched.
	WITH RECURSIVE callers (id, name) AS (
		SELECT oid, proname FROM pg_proc
		WHERE oid = format('%s.flash_shingles(text, integer, text, boolean)', flash_schema)::regprocedure
		UNION
		SELECT oid, proname FROM callers, pg_proc
		WHERE provolatile = 'i' AND pronamespace <> 'pg_catalog'::regnamespace AND probin IS NULL
			AND (lower(name) = ANY (regexp_split_to_array(lower(prosrc), '\W+') COLLATE "C")
				OR EXISTS (SELECT FROM pg_depend WHERE (classid, objid, refclassid, refobjid)
					= (pg_proc.tableoid, pg_proc.oid, pg_proc.tableoid, id))))
	SELECT array_agg(id) INTO functions FROM callers;

	-- flash_check does not notice a row that a predicate no longer selects.
	FOR item IN
		SELECT i.oid::regclass::text AS name, format('REINDEX INDEX %s', i.oid::regclass) AS rebuild,
			format('LOCK TABLE ONLY %s IN SHARE MODE', t.oid::regclass) AS stop_writes,
			format('SELECT EXISTS (SELECT FROM %s.flash_check(%s::pg_catalog.regclass))',
				flash_schema, i.oid) AS compare,
			amname = 'flash' AND t.relkind = 'r' AND NOT EXISTS (
				SELECT FROM regexp_matches(indpred::text, 'funcid (\d+)', 'g') AS called
				WHERE called[1]::oid = ANY (functions)) AS can_compare
		FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_class AS t ON t.oid = indrelid
			JOIN pg_am ON pg_am.oid = i.relam
		WHERE i.relkind = 'i' AND indisvalid AND i.oid IN (
			SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass
				AND refclassid = 'pg_proc'::regclass AND refobjid = ANY (functions))
		ORDER BY i.oid
	LOOP
		BEGIN
			-- The index's own functions may rely on finding flash's.
			PERFORM pg_catalog.set_config('search_path', script_path, true);
			is_stale := true;
			IF item.can_compare THEN
				EXECUTE item.stop_writes;
				EXECUTE item.compare INTO is_stale;
			END IF;
			IF is_stale THEN
				RAISE INFO 'rebuilding index %, because flash_shingles has changed', item.name;
				EXECUTE item.rebuild;
			ELSE
				RAISE INFO 'index % uses flash_shingles, and needs no rebuild', item.name;
			END IF;
			SET LOCAL search_path = pg_catalog, pg_temp;
		EXCEPTION WHEN feature_not_supported THEN
			RAISE WARNING 'index % must be rebuilt, because flash_shingles has changed', item.name
				USING DETAIL = SQLERRM, HINT = item.rebuild;
		END;
	END LOOP;

	FOR item IN
		WITH users AS (SELECT classid, objid FROM pg_depend
			WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (functions))
		SELECT pg_describe_object(t.tableoid, t.oid, adnum) AS name, t.oid AS relation, adnum,
			format('UPDATE ONLY %s SET %2$I = %2$I WHERE %I IS DISTINCT FROM %s',
				t.oid::regclass, source, attname, pg_get_expr(adbin, adrelid)) AS remedy
		FROM pg_attrdef AS d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
			JOIN pg_class AS t ON t.oid = adrelid,
			-- A generated column is computed again only if a column that it reads is assigned.
			LATERAL (SELECT attname FROM pg_depend
					JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
				WHERE (classid, objid, refclassid) = (d.tableoid, d.oid, t.tableoid) AND attnum <> adnum
				ORDER BY attidentity, attnum LIMIT 1) AS sources (source)
		WHERE attgenerated = 's' AND relkind = 'r' AND (d.tableoid, d.oid) IN (TABLE users)
		UNION ALL
		SELECT pg_describe_object(t.tableoid, t.oid, 0), t.oid, NULL,
			format('REFRESH MATERIALIZED VIEW %s', t.oid::regclass)
		FROM pg_rewrite AS r JOIN pg_class AS t ON t.oid = ev_class
		WHERE relkind = 'm' AND (r.tableoid, r.oid) IN (TABLE users)
		ORDER BY relation, adnum
	LOOP
		RAISE WARNING '% must be recomputed, because flash_shingles has changed', item.name
			USING HINT = item.remedy, DETAIL = (
				SELECT coalesce('That also corrects the indexes '
					|| string_agg(DISTINCT objid::regclass::text, ', ') || '.', 'It has no index.')
				FROM pg_depend JOIN pg_index ON (classid, objid) = ('pg_class'::regclass, indexrelid)
				WHERE refclassid = 'pg_class'::regclass AND refobjid = item.relation
					AND refobjsubid = coalesce(item.adnum, refobjsubid));
	END LOOP;
	PERFORM pg_catalog.set_config('search_path', script_path, true);
END $$;
