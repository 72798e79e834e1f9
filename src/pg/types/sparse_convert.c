/*
 * sparse_convert.c
 *	  Makes sparse vectors from arrays and JSON, and arrays from sparse vectors.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/jsonb.h"

#include "core/util/sort.h"
#include "core/values/parse.h"
#include "pg/types/array.h"
#include "pg/types/sparse.h"

PG_FUNCTION_INFO_V1(flash_sparse_from_arrays);
PG_FUNCTION_INFO_V1(flash_sparse_from_json);
PG_FUNCTION_INFO_V1(flash_sparse_from_dense);
PG_FUNCTION_INFO_V1(flash_sparse_to_dense);
PG_FUNCTION_INFO_V1(flash_sparse_to_arrays);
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

	entries = flash_entries_begin(count, flash_first_index_argument(fcinfo, 3));
	valid = flash_entries_set_dimensions(&entries, PG_GETARG_INT64(2));
	for (uint32 i = 0; valid && i < count; i++)
		valid = flash_entries_add(&entries, ((const int64 *) ARR_DATA_PTR(indices))[i],
								  ((const float8 *) ARR_DATA_PTR(values))[i]);
	return finish(&entries, valid);
}

Datum
flash_sparse_from_json(PG_FUNCTION_ARGS)
{
	Jsonb *object = PG_GETARG_JSONB_P(0);
	const char *text = JsonbToCString(NULL, &object->root, (int) VARSIZE(object));
	FlashIndexing indexing = {PG_GETARG_INT64(1), flash_first_index_argument(fcinfo, 2)};
	FlashEntries entries;

	if (strcmp(text, "null") == 0)
		PG_RETURN_NULL();
	if (flash_parse_sparse(text, indexing, &entries))
		return flash_sparse_create(&entries);

	if (entries.fault == FLASH_FAULT_SYNTAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("JSON value is not a sparse vector"), flash_sparse_errdetail(&entries),
				errhint("Pass an object of indices and numbers, as in {\"1\": 0.5, \"7\": 2}."));
	return finish(&entries, false);
}

Datum
flash_sparse_from_dense(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	uint32 count = flash_array_length(array, "vector");
	const float *values = (const float *) ARR_DATA_PTR(array);
	FlashEntries entries = flash_entries_begin(Min(count, FLASH_MAX_NONZEROS), 1);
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
				errmsg("sparse vector has %lld dimensions, more than the limit of %d for real[]",
					   (long long) vector.dimensions, FLASH_MAX_KEYS),
				errhint("Use flash_sparse_to_arrays()."));

	array = flash_array_create(FLOAT4OID, sizeof(float), (uint32) vector.dimensions);
	for (uint32 i = 0; i < vector.count; i++)
		((float *) ARR_DATA_PTR(array))[vector.indices[i]] = vector.values[i];
	PG_RETURN_ARRAYTYPE_P(array);
}

static ArrayType *
values_of(const FlashSparse *vector)
{
	ArrayType *array = flash_array_create(FLOAT4OID, sizeof(float), vector->count);

	memcpy(ARR_DATA_PTR(array), vector->values, vector->count * sizeof(float));
	return array;
}

Datum
flash_sparse_to_arrays(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	int first_index = flash_first_index_argument(fcinfo, 1);
	ArrayType *indices = flash_array_create(INT8OID, sizeof(int64), vector.count);
	Datum fields[] = {PointerGetDatum(indices), PointerGetDatum(values_of(&vector)),
					  Int64GetDatum(vector.dimensions)};
	bool nulls[lengthof(fields)] = {0};
	TupleDesc description;

	for (uint32 i = 0; i < vector.count; i++)
		((int64 *) ARR_DATA_PTR(indices))[i] = (int64) vector.indices[i] + first_index;
	if (get_call_result_type(fcinfo, NULL, &description) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(description, fields, nulls));
}

static int32
to_integer(int64 number, const char *name)
{
	if (number > PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("sparse vector %s %lld is out of range for type integer", name,
					   (long long) number),
				errhint("Use flash_sparse_to_arrays(), which returns bigint."));
	return (int32) number;
}

Datum
flash_sparse_dimensions(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(to_integer(flash_sparse_read(PG_GETARG_DATUM(0)).dimensions, "dimension"));
}

Datum
flash_sparse_indices(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	ArrayType *array = flash_array_create(INT4OID, sizeof(int32), vector.count);

	for (uint32 i = 0; i < vector.count; i++)
		((int32 *) ARR_DATA_PTR(array))[i] = to_integer((int64) vector.indices[i] + 1, "index");
	PG_RETURN_ARRAYTYPE_P(array);
}

Datum
flash_sparse_values(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));

	PG_RETURN_ARRAYTYPE_P(values_of(&vector));
}
