/*
 * sketch_build.c
 *	  The functions that return a sketch: the constructors, adding and merging.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "pg/common/compat.h"
#include "pg/sketch/sketch.h"

PG_FUNCTION_INFO_V1(flash_sketch_from_shape);
PG_FUNCTION_INFO_V1(flash_sketch_from_error);
PG_FUNCTION_INFO_V1(flash_sketch_from_matrix);
PG_FUNCTION_INFO_V1(flash_sketch_add);
PG_FUNCTION_INFO_V1(flash_sketch_add_all);
PG_FUNCTION_INFO_V1(flash_sketch_merge);

/* A constructor's last two arguments are the seed and the key type, which may be "unknown". */
static FlashSummary
construct(FunctionCallInfo fcinfo, int64 width, int64 depth)
{
	FlashSummary summary = flash_sketch_create(width, depth, PG_GETARG_INT64(PG_NARGS() - 2));
	Oid type = PG_GETARG_OID(PG_NARGS() - 1);

	if (type != UNKNOWNOID)
		summary.key_type = flash_key_source(type, InvalidOid).key_type;
	return summary;
}

Datum
flash_sketch_from_shape(PG_FUNCTION_ARGS)
{
	FlashSummary summary = construct(fcinfo, PG_GETARG_INT32(0), PG_GETARG_INT32(1));

	return flash_sketch_write(&summary);
}

static double
check_fraction(const char *name, double value)
{
	if (!(value > 0 && value < 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be above 0 and below 1", name));
	return value;
}

Datum
flash_sketch_from_error(PG_FUNCTION_ARGS)
{
	double width = ceil(M_E / check_fraction("error", PG_GETARG_FLOAT8(0)));
	double depth = ceil(-log1p(-check_fraction("confidence", PG_GETARG_FLOAT8(1))));
	FlashSummary summary;

	if (width > FLASH_MAX_SKETCH_WIDTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("error must be at least %.3g", M_E / FLASH_MAX_SKETCH_WIDTH * 1.002));
	summary = construct(fcinfo, (int64) width, (int64) depth);
	return flash_sketch_write(&summary);
}

Datum
flash_sketch_from_matrix(PG_FUNCTION_ARGS)
{
	ArrayType *counts = PG_GETARG_ARRAYTYPE_P(0);
	FlashSummary summary;
	FlashFlaw flaw;

	if (ARR_NDIM(counts) != 2 || array_contains_nulls(counts))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("counts must be a two-dimensional array without NULLs"));
	summary = construct(fcinfo, ARR_DIMS(counts)[1], ARR_DIMS(counts)[0]);
	memcpy(summary.matrix.counters, ARR_DATA_PTR(counts),
		   flash_matrix_count(&summary.matrix) * sizeof(int64));
	if (!flash_summary_verify(&summary, &flaw))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("counts are not the matrix of a sketch"),
				errdetail_internal("%s", flaw.detail));
	return flash_sketch_write(&summary);
}

static void
add_value(FlashSummary *summary, FlashKeySource source, Datum value, int64 weight)
{
	FlashSketchKey key;

	if (summary->key_type == FLASH_KEY_UNKNOWN)
		summary->key_type = source.key_type;
	flash_sketch_key(source, value, summary->key_type, &key);
	flash_sketch_put(summary, &key, weight);
}

/* NULL values and weights are skipped, so these functions are not strict. */
static Datum
unchanged(FunctionCallInfo fcinfo, int argument)
{
	fcinfo->isnull = PG_ARGISNULL(argument);
	return PG_GETARG_DATUM(argument);
}

Datum
flash_sketch_add(PG_FUNCTION_ARGS)
{
	FlashSummary summary;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return unchanged(fcinfo, 0);
	summary = flash_sketch_read(PG_GETARG_DATUM(0));
	add_value(&summary,
			  flash_key_source(get_fn_expr_argtype(fcinfo->flinfo, 1), PG_GET_COLLATION()),
			  PG_GETARG_DATUM(1), PG_GETARG_INT64(2));
	return flash_sketch_write(&summary);
}

Datum
flash_sketch_add_all(PG_FUNCTION_ARGS)
{
	FlashSummary summary;
	FlashKeySource source;
	ArrayType *values;
	ArrayIterator iterator;
	Datum value;
	bool is_null;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return unchanged(fcinfo, 0);
	summary = flash_sketch_read(PG_GETARG_DATUM(0));
	values = PG_GETARG_ARRAYTYPE_P(1);
	source = flash_key_source(ARR_ELEMTYPE(values), PG_GET_COLLATION());

	for (iterator = array_create_iterator(values, 0, NULL);
		 array_iterate(iterator, &value, &is_null);)
	{
		CHECK_FOR_INTERRUPTS();
		if (!is_null)
			add_value(&summary, source, value, PG_GETARG_INT64(2));
	}
	return flash_sketch_write(&summary);
}

Datum
flash_sketch_merge(PG_FUNCTION_ARGS)
{
	FlashSummary summary;
	FlashSummary other;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return unchanged(fcinfo, PG_ARGISNULL(0) ? 1 : 0);
	summary = flash_sketch_read(PG_GETARG_DATUM(0));
	other = flash_sketch_read(PG_GETARG_DATUM(1));
	flash_sketch_absorb(&summary, &other);
	return flash_sketch_write(&summary);
}
