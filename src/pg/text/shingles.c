/*
 * shingles.c
 *	  flash_shingles(): a text as a set.
 *
 * The text is hashed as Unicode, so a character that PostgreSQL cannot convert to that is an error.
 * In a database whose encoding is SQL_ASCII, the bytes must be valid UTF-8, and are read as such.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "core/util/sort.h"
#include "core/values/shingle.h"
#include "pg/common/compat.h"
#include "pg/types/array.h"
#include "pg/text/normalize.h"

PG_FUNCTION_INFO_V1(flash_shingles);
PG_FUNCTION_INFO_V1(flash_normalized_shingles);

/* In any case, with white space around it, and singular or plural. */
static bool
is_unit(const char *given, const char *name)
{
	while (scanner_isspace(*given))
		given++;
	for (; *name != '\0'; name++, given++)
		if (pg_ascii_tolower(*given) != (unsigned char) *name)
			return false;
	if (pg_ascii_tolower(*given) == 's')
		given++;
	while (scanner_isspace(*given))
		given++;
	return *given == '\0';
}

static FlashShingling
read_options(FunctionCallInfo fcinfo)
{
	int32 size = PG_GETARG_INT32(1);
	const char *unit = text_to_cstring(PG_GETARG_TEXT_PP(2));
	bool words = is_unit(unit, "word");

	if (size < 1 || size > FLASH_MAX_SHINGLE_SIZE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("shingle size must be from 1 to %d, not %d", FLASH_MAX_SHINGLE_SIZE, size));
	if (!words && !is_unit(unit, "character") && !is_unit(unit, "char"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("shingle unit \"%s\" is not recognized", unit),
				errhint("The units are \"character\" and \"word\"."));
	return (FlashShingling){.size = size, .words = words, .fold = PG_GETARG_BOOL(3)};
}

static Datum
make_shingles(FunctionCallInfo fcinfo, FlashUtf8 (*normalize)(FlashUtf8, bool))
{
	FlashShingling how = read_options(fcinfo);
	const text *body = PG_GETARG_TEXT_PP(0);
	FlashUtf8 string = {VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body)};
	const char *converted = pg_server_to_any(string.bytes, (int) string.length, PG_UTF8);
	FlashShingles shingles;
	ArrayType *array;

	if (converted != string.bytes)
		string = (FlashUtf8){converted, strlen(converted)};
	string = normalize(string, how.fold);
	if (!flash_shingle(string.bytes, string.length, how, &shingles))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("text has more than the limit of %d shingles, counting repeats",
					   FLASH_MAX_KEYS));

	array = flash_array_create(INT8OID, sizeof(int64), shingles.count);
	memcpy(ARR_DATA_PTR(array), shingles.hashes, shingles.count * sizeof(int64));
	pfree(shingles.hashes);
	PG_RETURN_ARRAYTYPE_P(array);
}

Datum
flash_normalized_shingles(PG_FUNCTION_ARGS)
{
	return make_shingles(fcinfo, flash_normalize);
}

/*
 * Version 1.0 of the extension calls this one.  Until ALTER EXTENSION UPDATE has seen to a
 * database's indexes, new shingles must equal the ones in them.
 */
Datum
flash_shingles(PG_FUNCTION_ARGS)
{
	return make_shingles(fcinfo, flash_normalize_simply);
}
