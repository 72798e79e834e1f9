\echo Use "CREATE EXTENSION flash" to load this file. \quit

-- This script runs as a superuser, in a schema where others may have put objects.  A function or
-- an operator there would be chosen over one in pg_catalog if it fitted the arguments better.  So
-- every call is qualified, and every function that is named has its argument types.

CREATE FUNCTION flash_distance_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION flash_distance_support(internal)
	IS 'planner support for the distance operators';

-- Distances between dense vectors

CREATE FUNCTION flash_l2_distance(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_distance_support;
CREATE FUNCTION flash_cosine_distance(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_distance_support;
CREATE FUNCTION flash_negative_inner_product(real[], real[]) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_distance_support;

CREATE OPERATOR <-> (
	LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_l2_distance, COMMUTATOR = <->);
CREATE OPERATOR <=> (
	LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_cosine_distance, COMMUTATOR = <=>);
CREATE OPERATOR <#> (
	LEFTARG = real[], RIGHTARG = real[], FUNCTION = flash_negative_inner_product, COMMUTATOR = <#>);

COMMENT ON FUNCTION flash_l2_distance(real[], real[]) IS 'implementation of <-> operator';
COMMENT ON FUNCTION flash_cosine_distance(real[], real[]) IS 'implementation of <=> operator';
COMMENT ON FUNCTION flash_negative_inner_product(real[], real[])
	IS 'implementation of <#> operator';
COMMENT ON OPERATOR <-> (real[], real[]) IS 'Euclidean distance';
COMMENT ON OPERATOR <=> (real[], real[]) IS 'cosine distance';
COMMENT ON OPERATOR <#> (real[], real[]) IS 'negative inner product';

-- The access method

CREATE FUNCTION flash_handler(internal) RETURNS index_am_handler
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE ACCESS METHOD flash TYPE INDEX HANDLER flash_handler;

CREATE FUNCTION flash_dense_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OPERATOR CLASS flash_dense_ops DEFAULT FOR TYPE real[] USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	FUNCTION 1 flash_dense_support(internal);

COMMENT ON FUNCTION flash_handler(internal) IS 'flash index access method handler';
COMMENT ON ACCESS METHOD flash IS 'index for similarity search, on the GPU or the CPU';
COMMENT ON FUNCTION flash_dense_support(internal) IS 'tells a flash index how to read real[]';

-- Sets

CREATE FUNCTION flash_jaccard_distance(integer[], integer[]) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_jaccard_integers' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_distance_support;
CREATE FUNCTION flash_jaccard_distance(bigint[], bigint[]) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_jaccard_integers' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_distance_support;
CREATE FUNCTION flash_jaccard_distance(text[], text[]) RETURNS float8
	AS 'MODULE_PATHNAME', 'flash_jaccard_texts' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000
	SUPPORT flash_distance_support;

CREATE OPERATOR <%> (
	LEFTARG = integer[], RIGHTARG = integer[], FUNCTION = flash_jaccard_distance, COMMUTATOR = <%>);
CREATE OPERATOR <%> (
	LEFTARG = bigint[], RIGHTARG = bigint[], FUNCTION = flash_jaccard_distance, COMMUTATOR = <%>);
CREATE OPERATOR <%> (
	LEFTARG = text[], RIGHTARG = text[], FUNCTION = flash_jaccard_distance, COMMUTATOR = <%>);

CREATE FUNCTION flash_set_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OPERATOR CLASS flash_integer_set_ops DEFAULT FOR TYPE integer[] USING flash AS
	OPERATOR 4 <%> FOR ORDER BY float_ops,
	FUNCTION 1 flash_set_support(internal);
CREATE OPERATOR CLASS flash_bigint_set_ops DEFAULT FOR TYPE bigint[] USING flash AS
	OPERATOR 4 <%> FOR ORDER BY float_ops,
	FUNCTION 1 flash_set_support(internal);
CREATE OPERATOR CLASS flash_text_set_ops DEFAULT FOR TYPE text[] USING flash AS
	OPERATOR 4 <%> FOR ORDER BY float_ops,
	FUNCTION 1 flash_set_support(internal);

CREATE FUNCTION flash_shingles(text text, size integer DEFAULT 5, unit text DEFAULT 'character',
		fold boolean DEFAULT true) RETURNS bigint[]
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000;

COMMENT ON FUNCTION flash_jaccard_distance(integer[], integer[])
	IS 'implementation of <%> operator';
COMMENT ON FUNCTION flash_jaccard_distance(bigint[], bigint[]) IS 'implementation of <%> operator';
COMMENT ON FUNCTION flash_jaccard_distance(text[], text[]) IS 'implementation of <%> operator';
COMMENT ON OPERATOR <%> (integer[], integer[]) IS 'Jaccard distance';
COMMENT ON OPERATOR <%> (bigint[], bigint[]) IS 'Jaccard distance';
COMMENT ON OPERATOR <%> (text[], text[]) IS 'Jaccard distance';
COMMENT ON FUNCTION flash_set_support(internal) IS 'tells a flash index how to read a set';
COMMENT ON FUNCTION flash_shingles(text, integer, text, boolean)
	IS 'the hashes of a text''s runs of size characters or words, as a set';

-- Sparse vectors

CREATE TYPE flash_sparse;

CREATE FUNCTION flash_sparse_in(cstring, oid, integer) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sparse_out(flash_sparse) RETURNS cstring
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sparse_recv(internal, oid, integer) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sparse_send(flash_sparse) RETURNS bytea
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sparse_typmod_in(cstring[]) RETURNS integer
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE flash_sparse (
	INPUT = flash_sparse_in, OUTPUT = flash_sparse_out,
	RECEIVE = flash_sparse_recv, SEND = flash_sparse_send, TYPMOD_IN = flash_sparse_typmod_in,
	ALIGNMENT = double, STORAGE = external);

-- These argument types are the widest, so that arrays of any integers and any numbers are taken.
CREATE FUNCTION flash_sparse_from_arrays(indices bigint[], "values" float8[], dimensions bigint)
	RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE FUNCTION flash_sparse_from_libsvm(line text, dimensions bigint) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2000;
CREATE FUNCTION flash_sparse_dimensions(v flash_sparse) RETURNS integer
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sparse_indices(v flash_sparse) RETURNS integer[]
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE FUNCTION flash_sparse_values(v flash_sparse) RETURNS real[]
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;

CREATE FUNCTION flash_sparse_typmod_check(flash_sparse, integer, boolean) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sparse_from_dense(real[]) RETURNS flash_sparse
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE FUNCTION flash_sparse_to_dense(flash_sparse) RETURNS real[]
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;

CREATE CAST (flash_sparse AS flash_sparse)
	WITH FUNCTION flash_sparse_typmod_check(flash_sparse, integer, boolean) AS IMPLICIT;
CREATE CAST (real[] AS flash_sparse) WITH FUNCTION flash_sparse_from_dense(real[]) AS ASSIGNMENT;
CREATE CAST (flash_sparse AS real[])
	WITH FUNCTION flash_sparse_to_dense(flash_sparse) AS ASSIGNMENT;

CREATE FUNCTION flash_sparse_l2_distance(flash_sparse, flash_sparse) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_distance_support;
CREATE FUNCTION flash_sparse_cosine_distance(flash_sparse, flash_sparse) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_distance_support;
CREATE FUNCTION flash_sparse_negative_inner_product(flash_sparse, flash_sparse) RETURNS float8
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_distance_support;

CREATE OPERATOR <-> (LEFTARG = flash_sparse, RIGHTARG = flash_sparse,
	FUNCTION = flash_sparse_l2_distance, COMMUTATOR = <->);
CREATE OPERATOR <=> (LEFTARG = flash_sparse, RIGHTARG = flash_sparse,
	FUNCTION = flash_sparse_cosine_distance, COMMUTATOR = <=>);
CREATE OPERATOR <#> (LEFTARG = flash_sparse, RIGHTARG = flash_sparse,
	FUNCTION = flash_sparse_negative_inner_product, COMMUTATOR = <#>);

CREATE FUNCTION flash_sparse_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OPERATOR CLASS flash_sparse_ops DEFAULT FOR TYPE flash_sparse USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops,
	OPERATOR 2 <=> FOR ORDER BY float_ops,
	OPERATOR 3 <#> FOR ORDER BY float_ops,
	FUNCTION 1 flash_sparse_support(internal);

COMMENT ON TYPE flash_sparse IS 'sparse vector, written {index:value,...}/dimensions';
COMMENT ON FUNCTION flash_sparse_in(cstring, oid, integer) IS 'I/O';
COMMENT ON FUNCTION flash_sparse_out(flash_sparse) IS 'I/O';
COMMENT ON FUNCTION flash_sparse_recv(internal, oid, integer) IS 'I/O';
COMMENT ON FUNCTION flash_sparse_send(flash_sparse) IS 'I/O';
COMMENT ON FUNCTION flash_sparse_typmod_in(cstring[]) IS 'I/O typmod';
COMMENT ON FUNCTION flash_sparse_from_arrays(bigint[], float8[], bigint)
	IS 'a sparse vector with these values at these indices, from 1';
COMMENT ON FUNCTION flash_sparse_from_libsvm(text, bigint)
	IS 'the sparse vector on a line of a LIBSVM file; NULL for a blank line or a comment';
COMMENT ON FUNCTION flash_sparse_dimensions(flash_sparse) IS 'the dimensions of a sparse vector';
COMMENT ON FUNCTION flash_sparse_indices(flash_sparse)
	IS 'the indices of the non-zero elements, ascending from 1';
COMMENT ON FUNCTION flash_sparse_values(flash_sparse) IS 'the non-zero elements, in order of index';
COMMENT ON FUNCTION flash_sparse_typmod_check(flash_sparse, integer, boolean)
	IS 'holds a sparse vector to a type modifier';
COMMENT ON FUNCTION flash_sparse_from_dense(real[]) IS 'converts real[] to flash_sparse';
COMMENT ON FUNCTION flash_sparse_to_dense(flash_sparse) IS 'converts flash_sparse to real[]';
COMMENT ON FUNCTION flash_sparse_l2_distance(flash_sparse, flash_sparse)
	IS 'implementation of <-> operator';
COMMENT ON FUNCTION flash_sparse_cosine_distance(flash_sparse, flash_sparse)
	IS 'implementation of <=> operator';
COMMENT ON FUNCTION flash_sparse_negative_inner_product(flash_sparse, flash_sparse)
	IS 'implementation of <#> operator';
COMMENT ON OPERATOR <-> (flash_sparse, flash_sparse) IS 'Euclidean distance';
COMMENT ON OPERATOR <=> (flash_sparse, flash_sparse) IS 'cosine distance';
COMMENT ON OPERATOR <#> (flash_sparse, flash_sparse) IS 'negative inner product';
COMMENT ON FUNCTION flash_sparse_support(internal)
	IS 'tells a flash index how to read flash_sparse';

-- Radius search

CREATE FUNCTION flash_within_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION flash_within_support(internal) IS 'planner support for flash_within';

CREATE FUNCTION flash_within(value real[], query real[], max_distance float8,
		metric text DEFAULT 'cosine') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50
	SUPPORT flash_within_support;
CREATE FUNCTION flash_in_ball(real[], record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
CREATE OPERATOR <@> (LEFTARG = real[], RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);
ALTER OPERATOR FAMILY flash_dense_ops USING flash ADD OPERATOR 5 <@> (real[], record);
COMMENT ON FUNCTION flash_within(real[], real[], float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(real[], record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (real[], record) IS 'flash_within as an index condition';

CREATE FUNCTION flash_within(value flash_sparse, query flash_sparse, max_distance float8,
		metric text DEFAULT 'cosine') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_within_support;
CREATE FUNCTION flash_in_ball(flash_sparse, record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE OPERATOR <@> (LEFTARG = flash_sparse, RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);
ALTER OPERATOR FAMILY flash_sparse_ops USING flash ADD OPERATOR 5 <@> (flash_sparse, record);
COMMENT ON FUNCTION flash_within(flash_sparse, flash_sparse, float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(flash_sparse, record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (flash_sparse, record) IS 'flash_within as an index condition';

CREATE FUNCTION flash_within(value integer[], query integer[], max_distance float8,
		metric text DEFAULT 'jaccard') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_within_support;
CREATE FUNCTION flash_in_ball(integer[], record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE OPERATOR <@> (LEFTARG = integer[], RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);
ALTER OPERATOR FAMILY flash_integer_set_ops USING flash ADD OPERATOR 5 <@> (integer[], record);
COMMENT ON FUNCTION flash_within(integer[], integer[], float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(integer[], record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (integer[], record) IS 'flash_within as an index condition';

CREATE FUNCTION flash_within(value bigint[], query bigint[], max_distance float8,
		metric text DEFAULT 'jaccard') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_within_support;
CREATE FUNCTION flash_in_ball(bigint[], record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE OPERATOR <@> (LEFTARG = bigint[], RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);
ALTER OPERATOR FAMILY flash_bigint_set_ops USING flash ADD OPERATOR 5 <@> (bigint[], record);
COMMENT ON FUNCTION flash_within(bigint[], bigint[], float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(bigint[], record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (bigint[], record) IS 'flash_within as an index condition';

CREATE FUNCTION flash_within(value text[], query text[], max_distance float8,
		metric text DEFAULT 'jaccard') RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500
	SUPPORT flash_within_support;
CREATE FUNCTION flash_in_ball(text[], record) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 500;
CREATE OPERATOR <@> (LEFTARG = text[], RIGHTARG = record, FUNCTION = flash_in_ball,
	RESTRICT = pg_catalog.contsel, JOIN = pg_catalog.contjoinsel);
ALTER OPERATOR FAMILY flash_text_set_ops USING flash ADD OPERATOR 5 <@> (text[], record);
COMMENT ON FUNCTION flash_within(text[], text[], float8, text)
	IS 'whether the distance between two values is at most max_distance';
COMMENT ON FUNCTION flash_in_ball(text[], record) IS 'implementation of <@> operator';
COMMENT ON OPERATOR <@> (text[], record) IS 'flash_within as an index condition';

-- Filter columns.  Strategies are those of a B-tree.

CREATE OPERATOR FAMILY flash_integer_ops USING flash;
CREATE OPERATOR CLASS flash_int2_ops DEFAULT FOR TYPE int2 USING flash
	FAMILY flash_integer_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS flash_int4_ops DEFAULT FOR TYPE int4 USING flash
	FAMILY flash_integer_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS flash_int8_ops DEFAULT FOR TYPE int8 USING flash
	FAMILY flash_integer_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
ALTER OPERATOR FAMILY flash_integer_ops USING flash ADD
	OPERATOR 1 < (int2, int4), OPERATOR 2 <= (int2, int4),
	OPERATOR 3 = (int2, int4),
	OPERATOR 4 >= (int2, int4), OPERATOR 5 > (int2, int4),
	OPERATOR 1 < (int2, int8), OPERATOR 2 <= (int2, int8),
	OPERATOR 3 = (int2, int8),
	OPERATOR 4 >= (int2, int8), OPERATOR 5 > (int2, int8),
	OPERATOR 1 < (int4, int2), OPERATOR 2 <= (int4, int2),
	OPERATOR 3 = (int4, int2),
	OPERATOR 4 >= (int4, int2), OPERATOR 5 > (int4, int2),
	OPERATOR 1 < (int4, int8), OPERATOR 2 <= (int4, int8),
	OPERATOR 3 = (int4, int8),
	OPERATOR 4 >= (int4, int8), OPERATOR 5 > (int4, int8),
	OPERATOR 1 < (int8, int2), OPERATOR 2 <= (int8, int2),
	OPERATOR 3 = (int8, int2),
	OPERATOR 4 >= (int8, int2), OPERATOR 5 > (int8, int2),
	OPERATOR 1 < (int8, int4), OPERATOR 2 <= (int8, int4),
	OPERATOR 3 = (int8, int4),
	OPERATOR 4 >= (int8, int4), OPERATOR 5 > (int8, int4);

CREATE OPERATOR FAMILY flash_datetime_ops USING flash;
CREATE OPERATOR CLASS flash_date_ops DEFAULT FOR TYPE date USING flash
	FAMILY flash_datetime_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS flash_timestamp_ops DEFAULT FOR TYPE timestamp USING flash
	FAMILY flash_datetime_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS flash_timestamptz_ops DEFAULT FOR TYPE timestamptz USING flash
	FAMILY flash_datetime_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
ALTER OPERATOR FAMILY flash_datetime_ops USING flash ADD
	OPERATOR 1 < (date, timestamp), OPERATOR 2 <= (date, timestamp),
	OPERATOR 3 = (date, timestamp),
	OPERATOR 4 >= (date, timestamp), OPERATOR 5 > (date, timestamp),
	OPERATOR 1 < (date, timestamptz), OPERATOR 2 <= (date, timestamptz),
	OPERATOR 3 = (date, timestamptz),
	OPERATOR 4 >= (date, timestamptz), OPERATOR 5 > (date, timestamptz),
	OPERATOR 1 < (timestamp, date), OPERATOR 2 <= (timestamp, date),
	OPERATOR 3 = (timestamp, date),
	OPERATOR 4 >= (timestamp, date), OPERATOR 5 > (timestamp, date),
	OPERATOR 1 < (timestamp, timestamptz), OPERATOR 2 <= (timestamp, timestamptz),
	OPERATOR 3 = (timestamp, timestamptz),
	OPERATOR 4 >= (timestamp, timestamptz), OPERATOR 5 > (timestamp, timestamptz),
	OPERATOR 1 < (timestamptz, date), OPERATOR 2 <= (timestamptz, date),
	OPERATOR 3 = (timestamptz, date),
	OPERATOR 4 >= (timestamptz, date), OPERATOR 5 > (timestamptz, date),
	OPERATOR 1 < (timestamptz, timestamp), OPERATOR 2 <= (timestamptz, timestamp),
	OPERATOR 3 = (timestamptz, timestamp),
	OPERATOR 4 >= (timestamptz, timestamp), OPERATOR 5 > (timestamptz, timestamp);

CREATE OPERATOR CLASS flash_bool_ops DEFAULT FOR TYPE boolean USING flash AS
	OPERATOR 3 =;
CREATE OPERATOR CLASS flash_enum_ops DEFAULT FOR TYPE anyenum USING flash AS
	OPERATOR 3 =;
CREATE OPERATOR CLASS flash_uuid_ops DEFAULT FOR TYPE uuid USING flash AS
	OPERATOR 3 =, FUNCTION 2 uuid_hash_extended(uuid, bigint);
CREATE OPERATOR CLASS flash_text_ops DEFAULT FOR TYPE text USING flash AS
	OPERATOR 3 =, FUNCTION 2 hashtextextended(text, bigint);
CREATE OPERATOR CLASS flash_bpchar_ops DEFAULT FOR TYPE bpchar USING flash AS
	OPERATOR 3 =, FUNCTION 2 hashbpcharextended(bpchar, bigint);

-- About one index

CREATE FUNCTION flash_prewarm(index regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION flash_info(index regclass)
	RETURNS TABLE (index_name regclass, format_version integer, dimensions integer, buckets text,
		cells integer, tables integer, hashes_per_table integer, bucket_bits integer, reservoir_size integer,
		insert_probes integer, reservoir_fraction real, seed bigint, recall float8,
		rows bigint, null_rows bigint, unfolded_rows bigint, dead_slots bigint, segments integer,
		page_bytes bigint, image_bytes bigint, device_bytes bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 1;
CREATE FUNCTION flash_load(index regclass)
	RETURNS TABLE (index_name regclass, segment integer, table_number integer, buckets integer,
		reservoirs integer, used_reservoirs integer, overflowed_reservoirs integer,
		rows bigint, overflow_rows bigint, occupancy float8,
		hottest_buckets integer[], hottest_rows integer[])
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 16;
CREATE FUNCTION flash_buckets(index regclass, table_number integer DEFAULT 1,
		bucket integer DEFAULT NULL)
	RETURNS TABLE (index_name regclass, segment integer, table_number integer, bucket integer,
		reservoir integer, heap_tid tid)
	AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION flash_hashes(index regclass, value anycompatible)
	RETURNS TABLE (index_name regclass, segment integer, table_number integer, signature bytea,
		key bigint, bucket integer, reservoir integer, rows bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 16;
CREATE FUNCTION flash_explain(index regclass, query anycompatible, k integer DEFAULT 10,
		metric text DEFAULT NULL, filter text DEFAULT NULL)
	RETURNS TABLE (step integer, index_name regclass, segment integer, stage text,
		on_device boolean, buckets bigint, rows bigint, offered bigint, late bigint,
		frontier float8, milliseconds float8, reason text,
		probed integer[], candidates tid[], counts integer[])
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 5;
CREATE FUNCTION flash_recall(index regclass, k integer DEFAULT 10,
		metric text DEFAULT NULL, filter text DEFAULT NULL, samples integer DEFAULT 100)
	RETURNS TABLE (recall float8, worst_recall float8, queries bigint,
		index_milliseconds float8, exact_milliseconds float8)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;
CREATE FUNCTION flash_recall(index regclass, queries_sql text, k integer DEFAULT 10,
		metric text DEFAULT NULL, filter text DEFAULT NULL)
	RETURNS TABLE (recall float8, worst_recall float8, queries bigint,
		index_milliseconds float8, exact_milliseconds float8)
	AS 'MODULE_PATHNAME', 'flash_recall_of_queries' LANGUAGE C ROWS 1;
CREATE FUNCTION flash_check(index regclass)
	RETURNS TABLE (index_name regclass, part text, segment integer, slot tid, heap_tid tid,
		problem text)
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 1;

-- It loads the device, and may push other images off it.
REVOKE ALL ON FUNCTION flash_prewarm(regclass) FROM PUBLIC;

COMMENT ON FUNCTION flash_load(regclass) IS 'how full each table of an index''s image is';
COMMENT ON FUNCTION flash_buckets(regclass, integer, integer)
	IS 'the rows in one table of an index''s image, or in one bucket';
COMMENT ON FUNCTION flash_hashes(regclass, anycompatible)
	IS 'a value''s signature, and its bucket in each table';
COMMENT ON FUNCTION flash_explain(regclass, anycompatible, integer, text, text)
	IS 'the steps that a search for the k nearest rows takes';
COMMENT ON FUNCTION flash_recall(regclass, integer, text, text, integer)
	IS 'the share of the k nearest other rows that an index finds, for a sample of its rows';
COMMENT ON FUNCTION flash_recall(regclass, text, integer, text, text)
	IS 'the share of the k nearest rows that an index finds, for the values that a SELECT yields';
COMMENT ON FUNCTION flash_check(regclass)
	IS 'the faults of an index''s pages and image, and their differences from the table';
COMMENT ON FUNCTION flash_prewarm(regclass)
	IS 'brings an index''s image up to date and onto the device, and returns its size in bytes';
COMMENT ON FUNCTION flash_info(regclass)
	IS 'the options in force and the size of an index, or of each of its partitions';

-- Search as a function

CREATE FUNCTION flash_search(index regclass, query anycompatible, k integer,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL)
	RETURNS TABLE (id bigint, distance float8)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 ROWS 10;
-- PostgreSQL takes the type of id from the fourth argument as written, even if arguments are named.
CREATE FUNCTION flash_search(index regclass, query anycompatible, k integer, key_type anyelement,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL)
	RETURNS TABLE (id anyelement, distance float8)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 ROWS 10;

COMMENT ON FUNCTION flash_search(regclass, anycompatible, integer, text, text, float8, text)
	IS 'the k rows nearest to a value, by the metric cosine (the default), l2 or ip';
COMMENT ON FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text, float8, text)
	IS 'the k rows nearest to a value, with keys of the type of key_type, which must be written fourth';

-- Whole tables.  As for flash_search, key_type must be written as the first optional argument.

CREATE FUNCTION flash_neighbours_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION flash_neighbours_support(internal)
	IS 'planner support for flash_search_batch and flash_knn_graph';

CREATE FUNCTION flash_search_batch(index regclass, queries_sql text, k integer,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (query_id bigint, id bigint, distance float8, rank integer)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000 SUPPORT flash_neighbours_support;
CREATE FUNCTION flash_search_batch(index regclass, queries_sql text, k integer, key_type anyelement,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (query_id anyelement, id anyelement, distance float8, rank integer)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000 SUPPORT flash_neighbours_support;
CREATE FUNCTION flash_search_batch(index regclass, queries_sql text, k integer, key_type anyelement,
		query_id_type anycompatible,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (query_id anycompatible, id anyelement, distance float8, rank integer)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000 SUPPORT flash_neighbours_support;

CREATE FUNCTION flash_knn_graph(index regclass, k integer,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (source bigint, target bigint, distance float8, rank integer)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 100000 SUPPORT flash_neighbours_support;
CREATE FUNCTION flash_knn_graph(index regclass, k integer, key_type anyelement,
		metric text DEFAULT NULL, key text DEFAULT NULL, max_distance float8 DEFAULT NULL,
		filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (source anyelement, target anyelement, distance float8, rank integer)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 100000 SUPPORT flash_neighbours_support;

CREATE FUNCTION flash_pairs(index regclass, max_distance float8,
		metric text DEFAULT NULL, key text DEFAULT NULL,
		filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (a bigint, b bigint, distance float8)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000;
CREATE FUNCTION flash_pairs(index regclass, max_distance float8, key_type anyelement,
		metric text DEFAULT NULL, key text DEFAULT NULL,
		filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (a anyelement, b anyelement, distance float8)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000;

CREATE FUNCTION flash_duplicates(index regclass, max_distance float8,
		metric text DEFAULT NULL, key text DEFAULT NULL,
		filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (id bigint, group_id bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000;
CREATE FUNCTION flash_duplicates(index regclass, max_distance float8, key_type anyelement,
		metric text DEFAULT NULL, key text DEFAULT NULL,
		filter text DEFAULT NULL, sources text DEFAULT NULL, exact boolean DEFAULT true)
	RETURNS TABLE (id anyelement, group_id anyelement)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000;

CREATE FUNCTION flash_stat_get_progress()
	RETURNS TABLE (pid integer, datid oid, function text, index_relid oid, started timestamptz,
		phase text, rows_done bigint, rows_total bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;
CREATE VIEW flash_stat_progress AS
	SELECT s.pid, s.datid, d.datname, s.function, s.index_relid, s.started, s.phase,
		s.rows_done, s.rows_total
	FROM flash_stat_get_progress() AS s
		LEFT JOIN pg_catalog.pg_database AS d ON d.oid OPERATOR(pg_catalog.=) s.datid;
GRANT SELECT ON flash_stat_progress TO PUBLIC;

COMMENT ON FUNCTION flash_search_batch(regclass, text, integer, text, text, float8, text, boolean)
	IS 'the k rows nearest to each (id, value) that a SELECT yields';
COMMENT ON FUNCTION flash_search_batch(regclass, text, integer, anyelement, text, text, float8, text, boolean)
	IS 'the k rows nearest to each (id, value) that a SELECT yields, with ids and keys of the type of key_type';
COMMENT ON FUNCTION flash_search_batch(regclass, text, integer, anyelement, anycompatible, text, text, float8, text, boolean)
	IS 'the k rows nearest to each (id, value) that a SELECT yields, with ids and keys of different types';
COMMENT ON FUNCTION flash_knn_graph(regclass, integer, text, text, float8, text, text, boolean)
	IS 'the k other rows nearest to each row';
COMMENT ON FUNCTION flash_knn_graph(regclass, integer, anyelement, text, text, float8, text, text, boolean)
	IS 'the k other rows nearest to each row, with keys of the type of key_type';
COMMENT ON FUNCTION flash_pairs(regclass, float8, text, text, text, text, boolean)
	IS 'each pair of rows within a distance, once';
COMMENT ON FUNCTION flash_pairs(regclass, float8, anyelement, text, text, text, text, boolean)
	IS 'each pair of rows within a distance, once, with keys of the type of key_type';
COMMENT ON FUNCTION flash_duplicates(regclass, float8, text, text, text, text, boolean)
	IS 'the rows that have another within a distance, and the least key of their connected group';
COMMENT ON FUNCTION flash_duplicates(regclass, float8, anyelement, text, text, text, text, boolean)
	IS 'the rows that have another within a distance, and their groups, with keys of the type of key_type';
COMMENT ON FUNCTION flash_stat_get_progress() IS 'implementation of the view flash_stat_progress';
COMMENT ON VIEW flash_stat_progress IS 'the whole-table searches that are running';

-- PageRank

CREATE FUNCTION flash_pagerank(edges_sql text,
		reset float8 DEFAULT 0.15, walks bigint DEFAULT NULL, seed bigint DEFAULT 0)
	RETURNS TABLE (node bigint, rank float8, visits bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000;
CREATE FUNCTION flash_pagerank_from(edges_sql text, starts_sql text, top bigint DEFAULT NULL,
		reset float8 DEFAULT 0.15, walks bigint DEFAULT NULL, seed bigint DEFAULT 0)
	RETURNS TABLE (group_id bigint, node bigint, rank float8, visits bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000 ROWS 10000;

COMMENT ON FUNCTION flash_pagerank(text, float8, bigint, bigint)
	IS 'the PageRank of each node among the (source, target[, weight]) that a SELECT yields';
COMMENT ON FUNCTION flash_pagerank_from(text, text, bigint, float8, bigint, bigint)
	IS 'personalised PageRank for each group among the (group, node[, weight]) that a second SELECT yields';

-- Count-min sketches

CREATE TYPE flash_sketch;

CREATE FUNCTION flash_sketch_in(cstring) RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sketch_out(flash_sketch) RETURNS cstring
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sketch_recv(internal) RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION flash_sketch_send(flash_sketch) RETURNS bytea
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE flash_sketch (
	INPUT = flash_sketch_in, OUTPUT = flash_sketch_out,
	RECEIVE = flash_sketch_recv, SEND = flash_sketch_send, STORAGE = external);

CREATE FUNCTION flash_sketch_from_shape(width integer DEFAULT 16384, depth integer DEFAULT 5,
		seed bigint DEFAULT 0, key_type regtype DEFAULT 'unknown') RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;
CREATE FUNCTION flash_sketch_from_error(error float8, confidence float8,
		seed bigint DEFAULT 0, key_type regtype DEFAULT 'unknown') RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;
CREATE FUNCTION flash_sketch_from_matrix(counts bigint[],
		seed bigint DEFAULT 0, key_type regtype DEFAULT 'unknown') RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;

-- Those that read or print a key as text depend on settings such as TimeZone.
CREATE FUNCTION flash_sketch_add(sketch flash_sketch, value anycompatible, weight bigint DEFAULT 1)
	RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE COST 10000;
CREATE FUNCTION flash_sketch_add_all(sketch flash_sketch, "values" anycompatiblearray,
		weight bigint DEFAULT 1) RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE COST 10000;
CREATE FUNCTION flash_sketch_merge(a flash_sketch, b flash_sketch) RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
CREATE FUNCTION flash_sketch_count(sketch flash_sketch, value anycompatible) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 5;
CREATE FUNCTION flash_sketch_top(sketch flash_sketch, n integer DEFAULT 10)
	RETURNS TABLE (key text, count bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10000 ROWS 10;
CREATE FUNCTION flash_sketch_matrix(sketch flash_sketch) RETURNS bigint[]
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
CREATE FUNCTION flash_sketch_info(sketch flash_sketch, OUT width integer, OUT depth integer,
		OUT seed bigint, OUT key_type regtype, OUT total bigint, OUT error float8, OUT confidence float8)
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;

CREATE FUNCTION flash_sketch_agg_combine(flash_sketch, flash_sketch) RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 5000;
CREATE FUNCTION flash_sketch_agg_final(flash_sketch) RETURNS flash_sketch
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 5000;
CREATE AGGREGATE flash_sketch_merge(flash_sketch) (
	SFUNC = flash_sketch_agg_combine, STYPE = flash_sketch, SSPACE = 700000, PARALLEL = SAFE,
	COMBINEFUNC = flash_sketch_agg_combine, FINALFUNC = flash_sketch_agg_final);

-- Citus runs an aggregate on its workers only if the argument types are declared exactly, so each
-- has aggregates of its own.  The last are for enums, and give any other type its error.
DO $$
DECLARE
	arguments text;
BEGIN
	FOR arguments IN
		SELECT value OPERATOR(pg_catalog.||) others
		FROM pg_catalog.unnest('{smallint, integer, bigint, numeric, text, bytea, boolean, real, float8,
				uuid, date, time, timestamp, timestamptz, inet, anycompatible}'::text[]) AS value,
			pg_catalog.unnest(ARRAY['', ', bigint', ', bigint, integer, integer']) AS others
	LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION flash_sketch_agg_step(flash_sketch, %1$s) RETURNS flash_sketch
				AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 2;
			CREATE AGGREGATE flash_sketch_agg(%1$s) (
				SFUNC = flash_sketch_agg_step, STYPE = flash_sketch, SSPACE = 700000, PARALLEL = SAFE,
				COMBINEFUNC = flash_sketch_agg_combine, FINALFUNC = flash_sketch_agg_final);
			COMMENT ON FUNCTION flash_sketch_agg_step(flash_sketch, %1$s)
				IS 'aggregate transition function';
			COMMENT ON AGGREGATE flash_sketch_agg(%1$s)
				IS 'a sketch of (value [, weight [, width, depth]])'
			$sql$, arguments);
	END LOOP;
END $$;

COMMENT ON TYPE flash_sketch IS 'count-min sketch, with a list of its heaviest keys';
COMMENT ON FUNCTION flash_sketch_in(cstring) IS 'I/O';
COMMENT ON FUNCTION flash_sketch_out(flash_sketch) IS 'I/O';
COMMENT ON FUNCTION flash_sketch_recv(internal) IS 'I/O';
COMMENT ON FUNCTION flash_sketch_send(flash_sketch) IS 'I/O';
COMMENT ON FUNCTION flash_sketch_from_shape(integer, integer, bigint, regtype)
	IS 'an empty sketch of a width and a depth';
COMMENT ON FUNCTION flash_sketch_from_error(float8, float8, bigint, regtype)
	IS 'an empty sketch whose counts exceed the truth by at most error times the total, with a confidence';
COMMENT ON FUNCTION flash_sketch_from_matrix(bigint[], bigint, regtype)
	IS 'a sketch with these counters, and no list of keys';
COMMENT ON FUNCTION flash_sketch_add(flash_sketch, anycompatible, bigint)
	IS 'a sketch with a value added';
COMMENT ON FUNCTION flash_sketch_add_all(flash_sketch, anycompatiblearray, bigint)
	IS 'a sketch with each element of an array added';
COMMENT ON FUNCTION flash_sketch_merge(flash_sketch, flash_sketch) IS 'the sum of two sketches';
COMMENT ON AGGREGATE flash_sketch_merge(flash_sketch) IS 'the sum of sketches';
COMMENT ON FUNCTION flash_sketch_count(flash_sketch, anycompatible)
	IS 'the estimated count of a value, never below the true one';
COMMENT ON FUNCTION flash_sketch_top(flash_sketch, integer)
	IS 'the n heaviest keys of a sketch, with their estimated counts';
COMMENT ON FUNCTION flash_sketch_matrix(flash_sketch) IS 'the counters of a sketch, depth by width';
COMMENT ON FUNCTION flash_sketch_info(flash_sketch)
	IS 'the shape, key type, total weight and error bound of a sketch';
COMMENT ON FUNCTION flash_sketch_agg_combine(flash_sketch, flash_sketch)
	IS 'aggregate combine function';
COMMENT ON FUNCTION flash_sketch_agg_final(flash_sketch) IS 'aggregate final function';

-- About devices

CREATE FUNCTION flash_devices()
	RETURNS TABLE (number integer, name text, type text, usable boolean, in_use boolean,
		platform text, memory_bytes bigint, rejection text)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 2;

-- It starts a process, which loads the drivers.
REVOKE ALL ON FUNCTION flash_devices() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION flash_devices() TO pg_monitor;

COMMENT ON FUNCTION flash_devices()
	IS 'the OpenCL devices that the server can see, with the reason for any that is not usable';

CREATE FUNCTION flash_device_test()
	RETURNS TABLE (test text, passed boolean, milliseconds float8, gigabytes_per_second float8,
		detail text)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 18;

CREATE FUNCTION flash_stat_get_kernels()
	RETURNS TABLE (kernel text, calls bigint, timed_calls bigint, milliseconds float8, bytes bigint,
		gigabytes_per_second float8, fallbacks bigint, fallback_cause text, stats_reset timestamptz)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 40;
CREATE VIEW flash_stat_kernels AS SELECT * FROM flash_stat_get_kernels();
CREATE FUNCTION flash_stat_reset_kernels() RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;

REVOKE ALL ON FUNCTION flash_device_test(), flash_stat_get_kernels(), flash_stat_reset_kernels()
	FROM PUBLIC;
GRANT EXECUTE ON FUNCTION flash_stat_get_kernels() TO pg_monitor;
GRANT SELECT ON flash_stat_kernels TO pg_monitor;

COMMENT ON FUNCTION flash_device_test()
	IS 'tests the device''s memory and transfers, and compares its kernels'' results with the CPU''s';
COMMENT ON FUNCTION flash_stat_get_kernels() IS 'implementation of the view flash_stat_kernels';
COMMENT ON VIEW flash_stat_kernels
	IS 'the work of each kernel on the device, and how often the CPU did it instead';
COMMENT ON FUNCTION flash_stat_reset_kernels() IS 'sets the counts of flash_stat_kernels to zero';
