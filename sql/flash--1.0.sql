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

-- About one index

CREATE FUNCTION flash_prewarm(index regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION flash_info(index regclass)
	RETURNS TABLE (index_name regclass, format_version integer, dimensions integer, buckets text,
		tables integer, hashes_per_table integer, bucket_bits integer, reservoir_size integer,
		insert_probes integer, reservoir_fraction real, seed bigint, recall float8,
		rows bigint, null_rows bigint, unfolded_rows bigint, dead_slots bigint, segments integer,
		page_bytes bigint, image_bytes bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 1;

COMMENT ON FUNCTION flash_prewarm(regclass)
	IS 'brings an index''s image up to date and onto the device, and returns its size in bytes';
COMMENT ON FUNCTION flash_info(regclass)
	IS 'the options in force and the size of an index, or of each of its partitions';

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

-- About devices

CREATE FUNCTION flash_devices()
	RETURNS TABLE (name text, type text, usable boolean, in_use boolean, platform text,
		memory_bytes bigint, rejection text)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 2;

-- It starts a process, which loads the drivers.
REVOKE ALL ON FUNCTION flash_devices() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION flash_devices() TO pg_monitor;

COMMENT ON FUNCTION flash_devices()
	IS 'the OpenCL devices that the server can see, with the reason for any that is not usable';
