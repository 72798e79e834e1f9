/*
 * sparse.c
 *	  The type flash_sparse: its stored form, input and output, and type modifier.
 *
 * The binary form is the dimensions and the number of entries, then each entry's index (from 1),
 * then each entry's value: int4, int4, int4[] and float4[].  It is held to the same rules as text.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "core/util/sort.h"
#include "core/values/parse.h"
#include "pg/common/compat.h"
#include "pg/types/sparse.h"

#define STORED_VERSION 1

/* How much of a text is quoted from where its syntax goes wrong. */
#define QUOTED_CHARACTERS 20

typedef struct Stored
{
	int32 vl_len_;
	uint32 version;
	uint32 dimensions;
	uint32 count;
	float8 squares;
	uint32 indices[FLEXIBLE_ARRAY_MEMBER]; /* followed by as many values; see FlashSparse */
} Stored;

StaticAssertDecl(sizeof(Stored) == 24, "flash_sparse is stored");

PG_FUNCTION_INFO_V1(flash_sparse_in);
PG_FUNCTION_INFO_V1(flash_sparse_out);
PG_FUNCTION_INFO_V1(flash_sparse_recv);
PG_FUNCTION_INFO_V1(flash_sparse_send);
PG_FUNCTION_INFO_V1(flash_sparse_typmod_in);
PG_FUNCTION_INFO_V1(flash_sparse_typmod_check);

static size_t
stored_size(size_t count)
{
	return sizeof(Stored) + count * (sizeof(uint32) + sizeof(float));
}

FlashSparse
flash_sparse_read(Datum datum)
{
	const Stored *stored = (const Stored *) PG_DETOAST_DATUM(datum);

	if (stored->version != STORED_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("sparse vector has format version %u, but this library reads version %d",
					   stored->version, STORED_VERSION));
	if (VARSIZE(stored) != stored_size(stored->count))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("sparse vector of %u bytes claims to have %u elements",
					   (uint32) VARSIZE(stored), stored->count));
	return (FlashSparse){.dimensions = stored->dimensions,
						 .count = stored->count,
						 .indices = stored->indices,
						 .values = (const float *) (stored->indices + stored->count),
						 .squares = stored->squares};
}

Datum
flash_sparse_create(const FlashEntries *entries)
{
	size_t size = stored_size(entries->nonzeros);
	Stored *stored = palloc(size);
	float *values = (float *) (stored->indices + entries->nonzeros);

	SET_VARSIZE(stored, size);
	stored->version = STORED_VERSION;
	stored->dimensions = entries->dimensions;
	stored->count = entries->nonzeros;
	flash_entries_write(entries, stored->indices, values);
	stored->squares = flash_sparse_squares(values, stored->count);
	return PointerGetDatum(stored);
}

void
flash_sparse_report(const FlashEntries *entries, Node *context)
{
	const char *subject = entries->subject;

	switch (entries->fault)
	{
		case FLASH_FAULT_DIMENSIONS:
			errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("sparse vector must have 1 to %d dimensions, not %s",
						   FLASH_MAX_SPARSE_DIMENSIONS, subject));
			break;
		case FLASH_FAULT_INDEX_RANGE:
			errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("sparse vector index %s is out of range", subject),
					entries->dimensions > 0
						? errdetail("Indices run from 1 to %u.", entries->dimensions)
						: errdetail("Indices run from 1 to the number of dimensions."));
			break;
		case FLASH_FAULT_INDEX_REPEATED:
			errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("sparse vector index %s is repeated", subject));
			break;
		case FLASH_FAULT_VALUE_RANGE:
			errsave(context, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("sparse vector element %s is out of range for type real", subject));
			break;
		case FLASH_FAULT_NOT_FINITE:
			errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("sparse vector element %s is not a finite number", subject));
			break;
		case FLASH_FAULT_NONZEROS:
			errsave(context, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("sparse vector has more than the limit of %d non-zero elements",
						   FLASH_MAX_NONZEROS));
			break;
		case FLASH_FAULT_ENTRIES:
			errsave(context, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("sparse vector lists more than the limit of %d elements, counting zeros",
						   FLASH_MAX_KEYS));
			break;
		case FLASH_FAULT_SYNTAX:
			elog(ERROR, "fault of syntax without a text");
	}
}

int
flash_sparse_errdetail(const FlashEntries *entries)
{
	const char *rest = entries->position;
	int length = (int) strlen(rest);
	int quoted = pg_mbcharcliplen(rest, length, QUOTED_CHARACTERS);

	if (length == 0)
		return errdetail("Expected %s, but the input ended.", entries->subject);
	return errdetail("Expected %s, but found \"%.*s%s\".", entries->subject, quoted, rest,
					 quoted < length ? "..." : "");
}

static bool
fits_typmod(uint32 dimensions, int32 typmod, Node *context)
{
	if (typmod < 0 || dimensions == (uint32) typmod)
		return true;
	errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("sparse vector of dimension %u does not fit type flash_sparse(%d)", dimensions,
				   typmod));
	return false;
}

Datum
flash_sparse_in(PG_FUNCTION_ARGS)
{
	FlashEntries entries;

	if (flash_parse_sparse(PG_GETARG_CSTRING(0), &entries))
	{
		if (fits_typmod(entries.dimensions, PG_GETARG_INT32(2), fcinfo->context))
			return flash_sparse_create(&entries);
	}
	else if (entries.fault == FLASH_FAULT_SYNTAX)
		errsave(fcinfo->context, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type flash_sparse"),
				flash_sparse_errdetail(&entries),
				errhint("Write {index:value,...}/dimensions, as in {1:0.5,7:2}/1000."));
	else
		flash_sparse_report(&entries, fcinfo->context);
	return (Datum) 0;
}

Datum
flash_sparse_out(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	size_t integer_size = sizeof(",2147483647:");
	char *result = palloc(vector.count * (integer_size + FLOAT_SHORTEST_DECIMAL_LEN) +
						  sizeof("{}/") + integer_size);
	char *next = result;

	*next++ = '{';
	for (uint32 i = 0; i < vector.count; i++)
	{
		if (i > 0)
			*next++ = ',';
		next += pg_ultoa_n(vector.indices[i] + 1, next);
		*next++ = ':';
		next += float_to_shortest_decimal_bufn(vector.values[i], next);
	}
	sprintf(next, "}/%u", vector.dimensions);
	PG_RETURN_CSTRING(result);
}

Datum
flash_sparse_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int32 dimensions = (int32) pq_getmsgint(message, sizeof(int32));
	int32 count = (int32) pq_getmsgint(message, sizeof(int32));
	StringInfoData indices = *message;
	FlashEntries entries;
	bool valid;

	if (count < 0 || (size_t) count > (message->len - message->cursor) / (2 * sizeof(int32)))
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("binary sparse vector claims %d elements, but has %d bytes for them", count,
					   message->len - message->cursor));
	pq_getmsgbytes(message, count * (int) sizeof(int32));

	entries = flash_entries_begin(count);
	valid = flash_entries_set_dimensions(&entries, dimensions);
	for (int i = 0; valid && i < count; i++)
		valid = flash_entries_add(&entries, (int32) pq_getmsgint(&indices, sizeof(int32)),
								  pq_getmsgfloat4(message));
	if (!valid || !flash_entries_finish(&entries))
		flash_sparse_report(&entries, NULL);

	fits_typmod(entries.dimensions, PG_GETARG_INT32(2), NULL);
	return flash_sparse_create(&entries);
}

Datum
flash_sparse_send(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendint32(&message, vector.dimensions);
	pq_sendint32(&message, vector.count);
	for (uint32 i = 0; i < vector.count; i++)
		pq_sendint32(&message, vector.indices[i] + 1);
	for (uint32 i = 0; i < vector.count; i++)
		pq_sendfloat4(&message, vector.values[i]);
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

Datum
flash_sparse_typmod_in(PG_FUNCTION_ARGS)
{
	int count;
	int32 *modifiers = ArrayGetIntegerTypmods(PG_GETARG_ARRAYTYPE_P(0), &count);

	if (count != 1 || modifiers[0] < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("type flash_sparse takes one modifier, its dimensions, from 1 to %d",
					   FLASH_MAX_SPARSE_DIMENSIONS));
	PG_RETURN_INT32(modifiers[0]);
}

Datum
flash_sparse_typmod_check(PG_FUNCTION_ARGS)
{
	Datum datum = PointerGetDatum(PG_GETARG_VARLENA_P(0));

	fits_typmod(flash_sparse_read(datum).dimensions, PG_GETARG_INT32(1), NULL);
	return datum;
}
