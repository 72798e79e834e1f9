/*
 * rerank.c
 *	  Computes exact distances, with the operator's function or with its equivalent in the core.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/common/compat.h"
#include "pg/scan/rerank.h"
#include "pg/types/set.h"

/*
 * The features of a set of words are 64-bit hashes.  The chance that any two of this many words
 * have the same hash is below 5e-13.
 */
#define MAX_FINAL_WORDS 4096

static uint32
max_final_features(Relation index, const FlashColumnType *type)
{
	if (type->has_roots || type->kind == FLASH_MULTIVECTOR)
		return 0;
	if (type->kind == FLASH_SET && !flash_is_integer_set(index->rd_opcintype[0]))
		return MAX_FINAL_WORDS;
	return PG_UINT32_MAX;
}

FlashReranker *
flash_reranker_create(Relation index)
{
	FlashReranker *reranker = palloc0(sizeof(FlashReranker));

	reranker->type = flash_column_type(index);
	reranker->max_final_features = max_final_features(index, reranker->type);
	reranker->collation = index->rd_indcollation[0];
	reranker->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "flash rerank", ALLOCSET_DEFAULT_SIZES);
	return reranker;
}

void
flash_reranker_set_metric(FlashReranker *reranker, FlashMetric metric, Oid function)
{
	reranker->metric = metric;

	/* What the function has cached in fn_extra is kept from one rescan to the next. */
	if (reranker->function.fn_oid != function)
		fmgr_info_cxt(function, &reranker->function, GetMemoryChunkContext(reranker));
}

double
flash_rerank_datum(FlashReranker *reranker, Datum row, Datum query)
{
	MemoryContext caller;
	Datum distance;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reranker->scratch);
	caller = MemoryContextSwitchTo(reranker->scratch);
	distance = FunctionCall2Coll(&reranker->function, reranker->collation, row, query);
	MemoryContextSwitchTo(caller);
	return DatumGetFloat8(distance);
}

FlashExact
flash_rerank_operand(FlashReranker *reranker, Datum datum)
{
	FlashExact exact;

	reranker->needs_backend = !reranker->type->view(datum, &exact);
	if (reranker->needs_backend)
		exact = (FlashExact){VARSIZE(DatumGetPointer(datum)), 1, DatumGetPointer(datum)};
	return exact;
}

double
flash_rerank(FlashReranker *reranker, const FlashExact *row, const FlashExact *query)
{
	if (reranker->needs_backend)
		return flash_rerank_datum(reranker, PointerGetDatum(row->keys),
								  PointerGetDatum(query->keys));
	return flash_exact_distance(reranker->metric, row, query);
}
