/*
 * sketch.c
 *	  The type flash_sketch: its input and output, and what its functions share.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/builtins.h"

#include "pg/common/compat.h"
#include "pg/gpu/device.h"
#include "pg/sketch/sketch.h"

PG_FUNCTION_INFO_V1(flash_sketch_in);
PG_FUNCTION_INFO_V1(flash_sketch_out);
PG_FUNCTION_INFO_V1(flash_sketch_recv);
PG_FUNCTION_INFO_V1(flash_sketch_send);

static int
errhint_limits(void)
{
	return errhint("The width can be 1 to %d, the depth 1 to %d, and their product at most %d.",
				   FLASH_MAX_SKETCH_WIDTH, FLASH_MAX_SKETCH_DEPTH, FLASH_MAX_SKETCH_COUNTERS);
}

/* 'code' is the SQLSTATE to use if the sketch is damaged. */
static void
report(const FlashFlaw *flaw, int code, Node *context)
{
	if (flaw->kind == FLASH_FLAW_SIZE)
		errsave(context, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("sketch is too large"),
				errdetail_internal("%s", flaw->detail), errhint_limits());
	else if (flaw->kind == FLASH_FLAW_VERSION)
		errsave(context, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("sketch has an unsupported format"), errdetail_internal("%s", flaw->detail));
	else
		errsave(context, errcode(code), errmsg("invalid sketch"),
				errdetail_internal("%s", flaw->detail));
}

FlashSummary
flash_sketch_create(int64 width, int64 depth, int64 seed)
{
	FlashSummary summary;
	FlashFlaw flaw;

	if (width < 1 || depth < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("width and depth must be at least 1"));
	if (!flash_summary_begin(&summary, width, depth, seed, &flaw))
		report(&flaw, ERRCODE_INVALID_PARAMETER_VALUE, NULL);
	summary.adder = flash_run_adds;
	return summary;
}

FlashSummary
flash_sketch_read_partial(Datum datum)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(datum);
	FlashSummary summary;
	FlashFlaw flaw;

	if (!flash_summary_decode((const uint8 *) VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored),
							  &summary, &flaw))
		report(&flaw, ERRCODE_DATA_CORRUPTED, NULL);
	if (PointerGetDatum(stored) != datum)
		pfree(stored);
	summary.adder = flash_run_adds;
	return summary;
}

static void
settle(FlashSummary *summary)
{
	if (!flash_summary_settle(summary))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("sketch counter would be below zero"),
				errdetail("Negative weights take back more of a key than was added."));
}

FlashSummary
flash_sketch_read(Datum datum)
{
	FlashSummary summary = flash_sketch_read_partial(datum);

	settle(&summary);
	return summary;
}

static Datum
encode(const FlashSummary *summary)
{
	size_t size = VARHDRSZ + flash_summary_encode(summary, NULL);
	struct varlena *stored = palloc(size);

	SET_VARSIZE(stored, size);
	flash_summary_encode(summary, (uint8 *) VARDATA(stored));
	return PointerGetDatum(stored);
}

/* An aggregate may go on after this, so its sums of weights stay as they are. */
Datum
flash_sketch_write(FlashSummary *summary)
{
	FlashSummary settled;

	flash_summary_flush(summary);
	settled = *summary;
	settle(&settled);
	return encode(&settled);
}

static void
raise_overflow(void)
{
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("sketch total is out of range for type bigint"));
}

void
flash_sketch_put(FlashSummary *summary, const FlashSketchKey *key, int64 weight)
{
	if (!flash_summary_add(summary, key->bytes, key->size, weight))
		raise_overflow();
}

void
flash_sketch_absorb(FlashSummary *summary, const FlashSummary *other)
{
	const FlashMatrix *a = &summary->matrix;
	const FlashMatrix *b = &other->matrix;

	if (a->width != b->width || a->depth != b->depth)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot merge sketches of different shapes"),
				errdetail("One has width %u and depth %u, the other width %u and depth %u.",
						  a->width, a->depth, b->width, b->depth));
	if (summary->seed != other->seed)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot merge sketches with the seeds %lld and %lld",
					   (long long) summary->seed, (long long) other->seed));
	if (summary->key_type != other->key_type && summary->key_type != FLASH_KEY_UNKNOWN &&
		other->key_type != FLASH_KEY_UNKNOWN &&
		!(flash_key_is_string(summary->key_type) && flash_key_is_string(other->key_type)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("cannot merge sketches with keys of the types %s and %s",
					   format_type_be(flash_key_sql_type(summary->key_type)),
					   format_type_be(flash_key_sql_type(other->key_type))));
	if (!flash_summary_merge(summary, other))
		raise_overflow();
}

Datum
flash_sketch_in(PG_FUNCTION_ARGS)
{
	FlashSummary summary;
	FlashFlaw flaw;
	Datum result;

	if (!flash_summary_parse(PG_GETARG_CSTRING(0), &summary, &flaw))
	{
		report(&flaw, ERRCODE_INVALID_TEXT_REPRESENTATION, fcinfo->context);
		PG_RETURN_NULL();
	}
	result = encode(&summary);
	flash_summary_free(&summary);
	return result;
}

Datum
flash_sketch_out(PG_FUNCTION_ARGS)
{
	FlashSummary summary = flash_sketch_read_partial(PG_GETARG_DATUM(0));
	char *text = palloc0(flash_summary_print(&summary, NULL) + 1);

	flash_summary_print(&summary, text);
	flash_summary_free(&summary);
	PG_RETURN_CSTRING(text);
}

Datum
flash_sketch_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int size = message->len - message->cursor;
	FlashSummary summary;
	FlashFlaw flaw;
	Datum result;

	if (!flash_summary_decode((const uint8 *) pq_getmsgbytes(message, size), size, &summary, &flaw))
		report(&flaw, ERRCODE_INVALID_BINARY_REPRESENTATION, NULL);
	result = encode(&summary);
	flash_summary_free(&summary);
	return result;
}

Datum
flash_sketch_send(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(PG_GETARG_BYTEA_P_COPY(0));
}
