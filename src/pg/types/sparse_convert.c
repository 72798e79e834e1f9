/*
 * sparse_convert.c
 *	  Makes sparse vectors from arrays and LIBSVM lines, and arrays from sparse vectors.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "core/util/sort.h"
#include "core/values/parse.h"
#include "pg/types/array.h"
#include "pg/types/sparse.h"

PG_FUNCTION_INFO_V1(flash_sparse_from_arrays);
PG_FUNCTION_INFO_V1(flash_sparse_from_libsvm);
PG_FUNCTION_INFO_V1(flash_sparse_from_dense);
PG_FUNCTION_INFO_V1(flash_sparse_to_dense);
PG_FUNCTION_INFO_V1(flash_sparse_dimensions);
PG_FUNCTION_INFO_V1(flash_sparse_indices);
PG_FUNCTION_INFO_V1(flash_sparse_values);

static Datum
finish(FlashEntries *entries, bool valid)
{
	if (!valid || !flash_entries_finish(entries))
		flash_sparse_report(entries, NULL);
	return flash_sparse_create(entries);
}

Datum
flash_sparse_from_arrays(PG_FUNCTION_ARGS)
{
	ArrayType *indices = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *values = PG_GETARG_ARRAYTYPE_P(1);
	uint32 count = flash_array_length(indices, "\"indices\"");
	uint32 value_count = flash_array_length(values, "\"values\"");
	FlashEntries entries;
	bool valid;

	if (count != value_count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("indices and values have different lengths: %u and %u", count, value_count));

	entries = flash_entries_begin(count);
	valid = flash_entries_set_dimensions(&entries, PG_GETARG_INT64(2));
	for (uint32 i = 0; valid && i < count; i++)
		valid = flash_entries_add(&entries, ((const int64 *) ARR_DATA_PTR(indices))[i],
								  ((const float8 *) ARR_DATA_PTR(values))[i]);
	return finish(&entries, valid);
}

Datum
flash_sparse_from_libsvm(PG_FUNCTION_ARGS)
{
	const char *line = text_to_cstring(PG_GETARG_TEXT_PP(0));
	FlashEntries entries;

	if (!flash_parse_libsvm(line, PG_GETARG_INT64(1), &entries))
	{
		if (entries.fault == FLASH_FAULT_SYNTAX)
			ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
					errmsg("invalid LIBSVM line"), flash_sparse_errdetail(&entries),
					errhint("Write a label and index:value pairs, as in \"+1 1:0.5 7:2\"."));
		flash_sparse_report(&entries, NULL);
	}
	if (flash_libsvm_is_blank(line))
		PG_RETURN_NULL();
	return flash_sparse_create(&entries);
}

Datum
flash_sparse_from_dense(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	uint32 count = flash_array_length(array, "vector");
	const float *values = (const float *) ARR_DATA_PTR(array);
	FlashEntries entries = flash_entries_begin(Min(count, FLASH_MAX_NONZEROS));
	bool valid = flash_entries_set_dimensions(&entries, count);

	for (uint32 i = 0; valid && i < count; i++)
		if (values[i] != 0)
			valid = flash_entries_add(&entries, i + 1, values[i]);
	return finish(&entries, valid);
}

Datum
flash_sparse_to_dense(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	ArrayType *array;

	if (vector.dimensions > FLASH_MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("sparse vector has %u dimensions, more than the limit of %d for real[]",
					   vector.dimensions, FLASH_MAX_KEYS),
				errhint("Use flash_sparse_indices() and flash_sparse_values()."));

	array = flash_array_create(FLOAT4OID, sizeof(float), vector.dimensions);
	for (uint32 i = 0; i < vector.count; i++)
		((float *) ARR_DATA_PTR(array))[vector.indices[i]] = vector.values[i];
	PG_RETURN_ARRAYTYPE_P(array);
}

Datum
flash_sparse_dimensions(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32((int32) flash_sparse_read(PG_GETARG_DATUM(0)).dimensions);
}

Datum
flash_sparse_indices(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	ArrayType *array = flash_array_create(INT4OID, sizeof(int32), vector.count);

	for (uint32 i = 0; i < vector.count; i++)
		((int32 *) ARR_DATA_PTR(array))[i] = (int32) vector.indices[i] + 1;
	PG_RETURN_ARRAYTYPE_P(array);
}

Datum
flash_sparse_values(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	ArrayType *array = flash_array_create(FLOAT4OID, sizeof(float), vector.count);

	memcpy(ARR_DATA_PTR(array), vector.values, vector.count * sizeof(float));
	PG_RETURN_ARRAYTYPE_P(array);
}
