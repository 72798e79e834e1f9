/*
 * sparse.c
 *	  The type flash_sparse: its stored form, input and output, and type modifier.
 *
 * The binary form is the dimensions and the number of entries, then each entry's index (from 1),
 * then each entry's value: int4, int4, int4[] and float4[].  It is held to the same rules as text.
 * The dimensions and the indices are unsigned, and 0 stands for 2^32.
 *
 * PostgreSQL reads a literal or a parameter without its type modifier, and applies that afterwards
 * in a cast.  So a text without dimensions is given the most that a vector can have, and the cast
 * lowers those to the modifier's.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "core/quantize/hash.h"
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
	uint32 dimensions; /* modulo 2^32 */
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

/* The number from 1 to 2^32 that has these low bits. */
static int64
unwrap(uint32 bits)
{
	return bits != 0 ? bits : FLASH_MAX_SPARSE_DIMENSIONS;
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
	return (FlashSparse){.dimensions = unwrap(stored->dimensions),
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
	stored->dimensions = (uint32) entries->dimensions;
	stored->count = entries->nonzeros;
	flash_entries_write(entries, stored->indices, values);
	stored->squares = flash_sparse_squares(values, stored->count);
	return PointerGetDatum(stored);
}

static int
errdetail_range(const FlashEntries *entries)
{
	if (entries->dimensions == 0)
		return errdetail("Indices start at %d, and there is one for each dimension.",
						 entries->first_index);
	return errdetail("Indices run from %d to %lld.", entries->first_index,
					 (long long) entries->dimensions - 1 + entries->first_index);
}

void
flash_sparse_report(const FlashEntries *entries, Node *context)
{
	const char *subject = entries->subject;

	switch (entries->fault)
	{
		case FLASH_FAULT_DIMENSIONS:
			errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("sparse vector must have 1 to %lld dimensions, not %s",
						   (long long) FLASH_MAX_SPARSE_DIMENSIONS, subject));
			break;
		case FLASH_FAULT_INDEX_RANGE:
			errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("sparse vector index %s is out of range", subject),
					errdetail_range(entries),
					flash_entries_met_zero(entries)
						? errhint("For indices from 0, pass zero_based => true to "
								  "flash_sparse_from_json() or flash_sparse_from_arrays().")
						: 0);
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

int
flash_sparse_errhint_dimensions(int64 dimensions)
{
	if (dimensions < FLASH_MAX_SHAPE_DIMENSIONS)
		return 0;
	return errhint("A sparse vector that is written without \"/n\" has %lld dimensions, "
				   "unless it is cast to flash_sparse(n).",
				   (long long) FLASH_MAX_SPARSE_DIMENSIONS);
}

/* Holds finished entries to a type modifier, whose dimensions they take if they were given none. */
static bool
apply_typmod(FlashEntries *entries, int32 typmod, Node *context)
{
	if (typmod < 0 || entries->dimensions == typmod)
		return true;
	if (entries->dimensions != FLASH_MAX_SPARSE_DIMENSIONS)
	{
		errsave(context, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("sparse vector of dimension %lld does not fit type flash_sparse(%d)",
					   (long long) entries->dimensions, typmod));
		return false;
	}
	if (flash_entries_set_dimensions(entries, typmod) && flash_entries_finish(entries))
		return true;
	flash_sparse_report(entries, context);
	return false;
}

Datum
flash_sparse_in(PG_FUNCTION_ARGS)
{
	int32 typmod = PG_GETARG_INT32(2);
	FlashIndexing indexing = {FLASH_MAX_SPARSE_DIMENSIONS, 1};
	FlashEntries entries;

	if (flash_parse_sparse(PG_GETARG_CSTRING(0), indexing, &entries))
	{
		if (apply_typmod(&entries, typmod, fcinfo->context))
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
	size_t integer_size = sizeof(",4294967296:");
	char *result = palloc(vector.count * (integer_size + FLOAT_SHORTEST_DECIMAL_LEN) +
						  sizeof("{}/") + integer_size);
	char *next = result;

	*next++ = '{';
	for (uint32 i = 0; i < vector.count; i++)
	{
		if (i > 0)
			*next++ = ',';
		next += pg_ulltoa_n((uint64) vector.indices[i] + 1, next);
		*next++ = ':';
		next += float_to_shortest_decimal_bufn(vector.values[i], next);
	}
	if (vector.dimensions < FLASH_MAX_SPARSE_DIMENSIONS)
		sprintf(next, "}/%u", (uint32) vector.dimensions);
	else
		sprintf(next, "}");
	PG_RETURN_CSTRING(result);
}

Datum
flash_sparse_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int64 dimensions = unwrap(pq_getmsgint(message, sizeof(int32)));
	int32 count = (int32) pq_getmsgint(message, sizeof(int32));
	StringInfoData indices = *message;
	FlashEntries entries;
	bool valid;

	if (count < 0 || (size_t) count > (message->len - message->cursor) / (2 * sizeof(int32)))
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("binary sparse vector claims %d elements, but has %d bytes for them", count,
					   message->len - message->cursor));
	pq_getmsgbytes(message, count * (int) sizeof(int32));

	entries = flash_entries_begin(count, 1);
	valid = flash_entries_set_dimensions(&entries, dimensions);
	for (int i = 0; valid && i < count; i++)
	{
		uint32 index = pq_getmsgint(&indices, sizeof(int32));

		/* Where 2^32 is out of range, the sender meant 0. */
		valid = flash_entries_add(&entries,
								  dimensions == FLASH_MAX_SPARSE_DIMENSIONS ? unwrap(index) : index,
								  pq_getmsgfloat4(message));
	}
	if (!valid || !flash_entries_finish(&entries))
		flash_sparse_report(&entries, NULL);

	apply_typmod(&entries, PG_GETARG_INT32(2), NULL);
	return flash_sparse_create(&entries);
}

Datum
flash_sparse_send(PG_FUNCTION_ARGS)
{
	FlashSparse vector = flash_sparse_read(PG_GETARG_DATUM(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendint32(&message, (uint32) vector.dimensions);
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
	Datum *modifiers;
	int count;
	int64 dimensions;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), CSTRINGOID, -2, false, TYPALIGN_CHAR, &modifiers,
					  NULL, &count);
	dimensions = count == 1 ? pg_strtoint64(DatumGetCString(modifiers[0])) : 0;
	if (dimensions < 1 || dimensions > PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("type flash_sparse takes one modifier, its dimensions, from 1 to %d",
					   PG_INT32_MAX),
				dimensions > PG_INT32_MAX ? errhint("For more dimensions, leave the modifier out.")
										  : 0);
	PG_RETURN_INT32((int32) dimensions);
}

Datum
flash_sparse_typmod_check(PG_FUNCTION_ARGS)
{
	Datum datum = PointerGetDatum(PG_GETARG_VARLENA_P(0));
	FlashSparse vector = flash_sparse_read(datum);
	int32 typmod = PG_GETARG_INT32(1);
	FlashEntries entries;

	if (typmod < 0 || vector.dimensions == typmod)
		return datum;

	entries = flash_entries_begin(vector.count, 1);
	flash_entries_set_dimensions(&entries, vector.dimensions);
	for (uint32 i = 0; i < vector.count; i++)
		flash_entries_add(&entries, (int64) vector.indices[i] + 1, vector.values[i]);
	apply_typmod(&entries, typmod, NULL);
	return flash_sparse_create(&entries);
}
