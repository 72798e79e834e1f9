/*
 * dense_input.c
 *	  Makes a real[] from a vector as JSON, pgvector, Python or NumPy writes it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "core/quantize/dense.h"
#include "core/values/parse.h"
#include "pg/types/array.h"
#include "pg/types/dense_input.h"
#include "pg/types/sparse.h"

#define WHITE_SPACE " \t\r\n"

PG_FUNCTION_INFO_V1(flash_dense);

static void
report_fault(const FlashEntries *entries)
{
	if (entries->fault == FLASH_FAULT_SYNTAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for a dense vector"), flash_sparse_errdetail(entries),
				errhint("Write a list of numbers, as in [0.5,0,2]."));
	if (entries->fault == FLASH_FAULT_VALUE_RANGE)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("vector element %s is out of range for type real", entries->subject));
	if (entries->fault == FLASH_FAULT_NOT_FINITE)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("vector element %s is not a finite number", entries->subject));
	if (entries->count == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("vector is empty"),
				errdetail("A vector has 1 to %d dimensions.", FLASH_MAX_WIDTH));
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("vector has more than the limit of %d dimensions", FLASH_MAX_WIDTH));
}

static bool
is_list_of_lists(const char *text)
{
	text += strspn(text, WHITE_SPACE);
	return text[0] == '[' && text[1 + strspn(text + 1, WHITE_SPACE)] == '[';
}

/* JSON's form differs from an array literal only in its brackets. */
static Datum
parse_list_of_lists(const char *text)
{
	char *literal = pstrdup(text);

	for (char *bracket = literal; (bracket = strpbrk(bracket, "[]")) != NULL;)
		*bracket = *bracket == '[' ? '{' : '}';
	return OidInputFunctionCall(F_ARRAY_IN, literal, FLOAT4OID, -1);
}

Datum
flash_dense_parse(const char *text)
{
	FlashEntries entries;
	ArrayType *array;

	if (is_list_of_lists(text))
		return parse_list_of_lists(text);
	if (!flash_parse_dense(text, &entries) || entries.count > FLASH_MAX_WIDTH)
		report_fault(&entries);

	array = flash_array_create(FLOAT4OID, sizeof(float), entries.count);
	flash_entries_write_dense(&entries, (float *) ARR_DATA_PTR(array));
	return PointerGetDatum(array);
}

static bool
is_json(Oid type)
{
	return type == JSONOID || type == JSONBOID;
}

bool
flash_is_list_type(Oid type)
{
	return is_json(getBaseType(type)) || TypeCategory(type) == TYPCATEGORY_STRING;
}

Datum
flash_dense_from_list(Datum value, Oid type)
{
	bool is_varlena;
	Oid output;
	char *list;

	getTypeOutputInfo(type, &output, &is_varlena);
	list = OidOutputFunctionCall(output, value);
	if (!is_json(getBaseType(type)) && strchr(list, '{') != NULL)
		return OidInputFunctionCall(F_ARRAY_IN, list, FLOAT4OID, -1);
	return flash_dense_parse(list);
}

Datum
flash_dense(PG_FUNCTION_ARGS)
{
	return flash_dense_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));
}
