/*
 * bm25_document.c
 *	  The half of BM25 that depends on one document alone.
 *
 * A document's score is the sum, over the query's terms, of
 *
 *		idf * tf / (tf + k1 * (1 - b + b * length / average_length))
 *
 * A document's vector has the fraction, and a query's has the idf (bm25_query.c).  So the score is
 * their inner product, and no stored vector changes when other documents do.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/float.h"

#include "pg/text/terms.h"
#include "pg/types/array.h"
#include "pg/types/sparse.h"

/* These are far outside any useful value, and keep every step of the formula finite. */
#define MIN_AVERAGE_LENGTH 0.001
#define MAX_AVERAGE_LENGTH 1000000
#define MAX_K1 1000
#define MAX_LABEL_WEIGHT 1000

PG_FUNCTION_INFO_V1(flash_bm25);
PG_FUNCTION_INFO_V1(flash_bm25_length);
PG_FUNCTION_INFO_V1(flash_bm25_terms);

static double
checked(const char *name, double value, double least, double most)
{
	if (!(value >= least && value <= most))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be from %s to %s, not %s", name, float8out_internal(least),
					   float8out_internal(most), float8out_internal(value)));
	return value;
}

static const float *
read_label_weights(ArrayType *array)
{
	uint32 count = flash_array_length(array, "\"weights\"");
	const float *weights = (const float *) ARR_DATA_PTR(array);

	if (count != FLASH_TERM_LABELS)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("weights must have %d elements, not %u", FLASH_TERM_LABELS, count),
				errhint("Give the weights of the labels D, C, B and A, in that order."));
	for (uint32 i = 0; i < count; i++)
		checked("weights", weights[i], 0, MAX_LABEL_WEIGHT);
	return weights;
}

Datum
flash_bm25(PG_FUNCTION_ARGS)
{
	TSVector document = PG_GETARG_TSVECTOR(0);
	double average_length =
		checked("average_length", PG_GETARG_FLOAT8(1), MIN_AVERAGE_LENGTH, MAX_AVERAGE_LENGTH);
	double k1 = checked("k1", PG_GETARG_FLOAT8(2), 0, MAX_K1);
	double b = checked("b", PG_GETARG_FLOAT8(3), 0, 1);
	FlashTermBag terms = flash_terms_read(document, read_label_weights(PG_GETARG_ARRAYTYPE_P(4)));
	double saturation = k1 * (1 - b + b * flash_terms_length(document) / average_length);

	for (int i = 0; i < terms.count; i++)
		terms.items[i].weight /= terms.items[i].weight + saturation;
	return flash_terms_vector(terms);
}

Datum
flash_bm25_length(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(flash_terms_length(PG_GETARG_TSVECTOR(0)));
}

/* Returns FLASH_EVERY_DOCUMENT and then the terms, so that one GROUP BY makes all the counts. */
Datum
flash_bm25_terms(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	FlashSparse *vector;
	int32 term;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext caller;

		call = SRF_FIRSTCALL_INIT();
		caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		call->user_fctx = vector = palloc(sizeof(FlashSparse));
		*vector = flash_sparse_read(PG_GETARG_DATUM(0));
		MemoryContextSwitchTo(caller);

		if (vector->dimensions != FLASH_TERM_DIMENSIONS)
			ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("keyword vector must have %d dimensions, not %lld",
						   FLASH_TERM_DIMENSIONS, (long long) vector->dimensions),
					errhint("Pass a result of flash_bm25()."));
	}

	call = SRF_PERCALL_SETUP();
	vector = call->user_fctx;
	if (call->call_cntr > vector->count)
		SRF_RETURN_DONE(call);
	term = call->call_cntr == 0 ? FLASH_EVERY_DOCUMENT
								: (int32) vector->indices[call->call_cntr - 1] + 1;
	SRF_RETURN_NEXT(call, Int32GetDatum(term));
}
