/*
 * dense.c
 *	  real[] as a dense vector: what is valid, and the distance operators.
 *
 * A NaN or an infinity among the elements always shows in a distance, and finite elements never
 * overflow it.  So the elements are only looked at one by one when a result is not finite.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "utils/array.h"
#include "utils/float.h"

#include "core/quantize/dense.h"
#include "core/values/distance.h"
#include "pg/types/array.h"
#include "pg/types/column.h"

typedef double (*Distance)(const float *a, const float *b, int dimensions);

PG_FUNCTION_INFO_V1(flash_dense_support);
PG_FUNCTION_INFO_V1(flash_dense_l1_support);
PG_FUNCTION_INFO_V1(flash_l1_distance);
PG_FUNCTION_INFO_V1(flash_l2_distance);
PG_FUNCTION_INFO_V1(flash_cosine_distance);
PG_FUNCTION_INFO_V1(flash_negative_inner_product);

static inline const float *
elements(ArrayType *array)
{
	return (const float *) ARR_DATA_PTR(array);
}

/* Checks all but the elements' values, and returns their number. */
static inline int
check_shape(ArrayType *array)
{
	int dimensions;
	int subscript;

	if (unlikely(ARR_NDIM(array) == 0))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("vector is empty"),
				errdetail("A vector has 1 to %d dimensions.", FLASH_MAX_WIDTH));
	if (unlikely(ARR_NDIM(array) > 1))
		ereport(
			ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
			errmsg("vector must be a one-dimensional array, not %d-dimensional", ARR_NDIM(array)),
			ARR_NDIM(array) == 2
				? errhint("Multi-vector rows have the operator @#, the metric \"maxsim\" "
						  "and the operator class flash_maxsim_ops.")
				: 0);

	dimensions = ARR_DIMS(array)[0];
	if (unlikely(dimensions > FLASH_MAX_WIDTH))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("vector has %d dimensions, more than the limit of %d", dimensions,
					   FLASH_MAX_WIDTH));
	if (unlikely(ARR_HASNULL(array)) && flash_first_null(array, &subscript))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("vector element %d is NULL", subscript),
				errdetail("Every element of a vector must be a finite number."));
	return dimensions;
}

static void
check_finite(ArrayType *array)
{
	const float *values = elements(array);

	for (int i = 0; i < ARR_DIMS(array)[0]; i++)
		if (!isfinite(values[i]))
			ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("vector element %d is %s", ARR_LBOUND(array)[0] + i,
						   float8out_internal(values[i])),
					errdetail("Every element of a vector must be a finite number."));
}

static FlashValue
read_dense(Datum datum)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	FlashValue value = {.count = check_shape(array), .numbers = elements(array)};

	value.dimensions = value.count;
	if (unlikely(!isfinite(flash_dense_dot(value.numbers, value.numbers, (int) value.count))))
		check_finite(array);
	return value;
}

static bool
view_dense(Datum datum, FlashExact *exact)
{
	ArrayType *array = DatumGetArrayTypeP(datum);

	*exact = (FlashExact){.count = check_shape(array), .numbers = elements(array)};
	return true;
}

Datum
flash_dense_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_DENSE, read_dense, view_dense,
										 .element_size = sizeof(float)};

	PG_RETURN_POINTER(&type);
}

Datum
flash_dense_l1_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_DENSE_L1, read_dense, view_dense,
										 .element_size = sizeof(float)};

	PG_RETURN_POINTER(&type);
}

static inline double
argument_distance(FunctionCallInfo fcinfo, Distance compute)
{
	ArrayType *a = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *b = PG_GETARG_ARRAYTYPE_P(1);
	int a_dimensions = check_shape(a);
	int b_dimensions = check_shape(b);
	double result;

	if (unlikely(a_dimensions != b_dimensions))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("vectors have different dimensions: %d and %d", a_dimensions, b_dimensions));

	result = compute(elements(a), elements(b), a_dimensions);
	if (unlikely(!isfinite(result)))
	{
		check_finite(a);
		check_finite(b);

		/* The cosine of a zero vector.  The sign of the NaN that 0/0 gives varies by processor. */
		result = get_float8_nan();
	}

	/* An index scan calls this many times in one memory context. */
	PG_FREE_IF_COPY(a, 0);
	PG_FREE_IF_COPY(b, 1);
	return result;
}

Datum
flash_l1_distance(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(argument_distance(fcinfo, flash_dense_l1));
}

Datum
flash_l2_distance(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(argument_distance(fcinfo, flash_dense_l2));
}

Datum
flash_cosine_distance(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(argument_distance(fcinfo, flash_dense_cosine));
}

Datum
flash_negative_inner_product(PG_FUNCTION_ARGS)
{
	/* A subtraction, because negation would turn 0 into -0. */
	PG_RETURN_FLOAT8(0 - argument_distance(fcinfo, flash_dense_dot));
}
