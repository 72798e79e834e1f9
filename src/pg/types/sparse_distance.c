/*
 * sparse_distance.c
 *	  The distance operators on flash_sparse, and how an index reads that type.
 */
#include "postgres.h"

#include "pg/types/column.h"
#include "pg/types/distance_cache.h"
#include "pg/types/sparse.h"

PG_FUNCTION_INFO_V1(flash_sparse_support);
PG_FUNCTION_INFO_V1(flash_sparse_l2_distance);
PG_FUNCTION_INFO_V1(flash_sparse_cosine_distance);
PG_FUNCTION_INFO_V1(flash_sparse_negative_inner_product);

static FlashValue
read_sparse(Datum datum)
{
	FlashSparse vector = flash_sparse_read(datum);

	return (FlashValue){.count = vector.count,
						.numbers = vector.values,
						.indices = vector.indices,
						.dimensions = (uint32) Min(vector.dimensions, FLASH_MAX_SHAPE_DIMENSIONS)};
}

static bool
view_sparse(Datum datum, FlashExact *exact)
{
	FlashSparse vector = flash_sparse_read(datum);

	*exact =
		(FlashExact){vector.count, sizeof(int32), vector.indices, vector.values, vector.squares};
	return true;
}

const FlashColumnType flash_sparse_column_type = {FLASH_SPARSE, read_sparse, view_sparse};

Datum
flash_sparse_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&flash_sparse_column_type);
}

static const void *
prepare(Datum datum, bool repeats)
{
	FlashSparse vector = flash_sparse_read(datum);
	FlashPreparedSparse *prepared = palloc(sizeof(FlashPreparedSparse));

	*prepared = flash_sparse_prepare(&vector, repeats);
	return prepared;
}

static FlashSparse
read_other(const FlashPreparedSparse *prepared, Datum datum)
{
	FlashSparse other = flash_sparse_read(datum);
	int64 dimensions = prepared->vector.dimensions;

	if (other.dimensions != dimensions)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("vectors have different dimensions: %lld and %lld",
					   (long long) Min(dimensions, other.dimensions),
					   (long long) Max(dimensions, other.dimensions)),
				flash_sparse_errhint_dimensions(Max(dimensions, other.dimensions)));
	return other;
}

static double
prepared_l2(const void *prepared, Datum datum, bool query_is_prepared)
{
	FlashSparse other = read_other(prepared, datum);

	return flash_sparse_l2(prepared, &other);
}

static double
prepared_cosine(const void *prepared, Datum datum, bool query_is_prepared)
{
	FlashSparse other = read_other(prepared, datum);

	return flash_sparse_cosine(prepared, &other);
}

static double
prepared_dot(const void *prepared, Datum datum, bool query_is_prepared)
{
	FlashSparse other = read_other(prepared, datum);

	return flash_sparse_dot(prepared, &other);
}

Datum
flash_sparse_l2_distance(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, prepare, prepared_l2));
}

Datum
flash_sparse_cosine_distance(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, prepare, prepared_cosine));
}

Datum
flash_sparse_negative_inner_product(PG_FUNCTION_ARGS)
{
	/* A subtraction, because negation would turn 0 into -0. */
	PG_RETURN_FLOAT8(0 - flash_cached_distance(fcinfo, prepare, prepared_dot));
}
