/*
 * multivector.c
 *	  Arrays as multi-vector rows: what is valid, and the MaxSim operator.
 *
 * A real[] has a vector in each of its rows, or is one vector.  An array of pgvector's vector or
 * halfvec has one in each element.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "utils/array.h"
#include "utils/float.h"

#include "core/values/distance.h"
#include "pg/types/distance_cache.h"
#include "pg/types/pgvector.h"

typedef FlashValue (*ReadFunction)(Datum datum);

PG_FUNCTION_INFO_V1(flash_maxsim_support);
PG_FUNCTION_INFO_V1(flash_vector_maxsim_support);
PG_FUNCTION_INFO_V1(flash_halfvec_maxsim_support);
PG_FUNCTION_INFO_V1(flash_maxsim);
PG_FUNCTION_INFO_V1(flash_vector_maxsim);
PG_FUNCTION_INFO_V1(flash_halfvec_maxsim);

static ArrayType *
open_array(Datum datum, int most_axes)
{
	ArrayType *array = DatumGetArrayTypeP(datum);

	if (ARR_NDIM(array) == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("multi-vector row is empty"),
				errdetail("A multi-vector row has 1 to %d vectors.", FLASH_MAX_VECTORS),
				errhint("Store NULL for a row that has no vectors."));
	if (ARR_NDIM(array) > most_axes)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("multi-vector row must be a %s-dimensional array, not %d-dimensional",
					   most_axes == 1 ? "one" : "two", ARR_NDIM(array)));
	return array;
}

static void
check_sizes(uint32 count, uint32 dimensions)
{
	if (count > FLASH_MAX_VECTORS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("multi-vector row has %u vectors, more than the limit of %d", count,
					   FLASH_MAX_VECTORS));
	if (dimensions > FLASH_MAX_MULTIVECTOR_WIDTH)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("vectors of a multi-vector row have %u dimensions, more than the limit of %d",
				   dimensions, FLASH_MAX_MULTIVECTOR_WIDTH));
}

/* Raises an error for the first element that is NULL or not finite.  Positions count from 1. */
static void
check_elements(ArrayType *array, uint32 dimensions)
{
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	Datum element;
	bool isnull;

	for (uint32 n = 0; array_iterate(elements, &element, &isnull); n++)
		if (isnull || !isfinite(DatumGetFloat4(element)))
			ereport(ERROR,
					errcode(isnull ? ERRCODE_NULL_VALUE_NOT_ALLOWED : ERRCODE_DATA_EXCEPTION),
					errmsg("element %u of vector %u of a multi-vector row is %s",
						   n % dimensions + 1, n / dimensions + 1,
						   isnull ? "NULL" : float8out_internal(DatumGetFloat4(element))),
					errdetail("Every element of a vector must be a finite number."));
	array_free_iterator(elements);
}

static FlashValue
read_matrix(Datum datum)
{
	ArrayType *array = open_array(datum, 2);
	FlashValue value = {ARR_NDIM(array) == 2 ? ARR_DIMS(array)[0] : 1,
						(const float *) ARR_DATA_PTR(array),
						.dimensions = ARR_DIMS(array)[ARR_NDIM(array) - 1]};

	check_sizes(value.count, value.dimensions);
	if (array_contains_nulls(array) ||
		!isfinite(
			flash_dense_dot(value.numbers, value.numbers, (int) (value.count * value.dimensions))))
		check_elements(array, value.dimensions);
	return value;
}

static FlashValue
read_elements(Datum datum, ReadFunction read)
{
	ArrayType *array = open_array(datum, 1);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	FlashValue value = {ARR_DIMS(array)[0]};
	float *numbers = NULL;
	Datum element;
	bool isnull;

	for (uint32 n = 0; array_iterate(elements, &element, &isnull); n++)
	{
		FlashValue vector;

		if (isnull)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("vector %u of a multi-vector row is NULL", n + 1));
		vector = read(element);
		if (n == 0)
		{
			check_sizes(value.count, value.dimensions = vector.count);
			value.numbers = numbers = palloc((size_t) value.count * vector.count * sizeof(float));
		}
		if (vector.count != value.dimensions)
			ereport(
				ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg(
					"vectors 1 and %u of a multi-vector row have different dimensions: %u and %u",
					n + 1, value.dimensions, vector.count));
		memcpy(numbers + (size_t) n * vector.count, vector.numbers, vector.count * sizeof(float));
	}
	array_free_iterator(elements);
	return value;
}

static FlashValue
read_vectors(Datum datum)
{
	return read_elements(datum, flash_read_vector);
}

static FlashValue
read_halfvecs(Datum datum)
{
	return read_elements(datum, flash_read_halfvec);
}

static FlashExact
exact_of(FlashValue value)
{
	return (FlashExact){value.count * value.dimensions, .numbers = value.numbers,
						.dimensions = value.dimensions};
}

static double
measure(const FlashExact *prepared, FlashExact other, bool query_is_prepared)
{
	const FlashExact *row = query_is_prepared ? &other : prepared;
	const FlashExact *query = query_is_prepared ? prepared : &other;

	if (row->dimensions != query->dimensions)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("vectors have different dimensions: %u and %u", row->dimensions,
					   query->dimensions));
	return flash_exact_distance(FLASH_MAXSIM, row, query);
}

/* Defines the support function and the operator's function of the type that 'read' takes. */
#define DEFINE_TYPE(read, support, distance)                                                       \
	static bool read##_view(Datum datum, FlashExact *exact)                                        \
	{                                                                                              \
		*exact = exact_of(read(datum));                                                            \
		return true;                                                                               \
	}                                                                                              \
	static const void *read##_prepare(Datum datum, bool repeats)                                   \
	{                                                                                              \
		FlashExact *exact = palloc(sizeof(FlashExact));                                            \
                                                                                                   \
		*exact = exact_of(read(datum));                                                            \
		return exact;                                                                              \
	}                                                                                              \
	static double read##_measure(const void *prepared, Datum other, bool query_is_prepared)        \
	{                                                                                              \
		return measure(prepared, exact_of(read(other)), query_is_prepared);                        \
	}                                                                                              \
	Datum support(PG_FUNCTION_ARGS)                                                                \
	{                                                                                              \
		static const FlashColumnType type = {FLASH_MULTIVECTOR, read, read##_view};                \
                                                                                                   \
		PG_RETURN_POINTER(&type);                                                                  \
	}                                                                                              \
	Datum distance(PG_FUNCTION_ARGS)                                                               \
	{                                                                                              \
		PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, read##_prepare, read##_measure));           \
	}

DEFINE_TYPE(read_matrix, flash_maxsim_support, flash_maxsim)
DEFINE_TYPE(read_vectors, flash_vector_maxsim_support, flash_vector_maxsim)
DEFINE_TYPE(read_halfvecs, flash_halfvec_maxsim_support, flash_halfvec_maxsim)
