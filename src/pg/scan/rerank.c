/*
 * rerank.c
 *	  Fetches the visible version of a row, and applies a distance function to its indexed value.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/scan/rerank.h"

struct FlashReranker
{
	IndexScanDesc scan;
	IndexFetchTableData *fetch;
	TupleTableSlot *slot;
	ExprContext *context;
	FmgrInfo distance; /* not the scan key's, whose fn_extra every rescan would lose */
	Datum query;
	AttrNumber column;
	ExprState *expression; /* instead of the column, in an expression index */
};

FlashReranker *
flash_rerank_begin(IndexScanDesc scan)
{
	FlashReranker *reranker = palloc0(sizeof(FlashReranker));

	reranker->scan = scan;
	reranker->fetch = table_index_fetch_begin(scan->heapRelation);
	reranker->slot = table_slot_create(scan->heapRelation, NULL);
	reranker->context = CreateStandaloneExprContext();
	reranker->context->ecxt_scantuple = reranker->slot;
	reranker->column = scan->indexRelation->rd_index->indkey.values[0];
	if (reranker->column == InvalidAttrNumber)
		reranker->expression =
			ExecInitExpr(linitial(RelationGetIndexExpressions(scan->indexRelation)), NULL);
	return reranker;
}

void
flash_rerank_end(FlashReranker *reranker)
{
	FreeExprContext(reranker->context, true);
	ExecDropSingleTupleTableSlot(reranker->slot);
	table_index_fetch_end(reranker->fetch);
}

void
flash_rerank_aim(FlashReranker *reranker, Oid function, Datum query)
{
	if (reranker->distance.fn_oid != function)
		fmgr_info_cxt(function, &reranker->distance, GetMemoryChunkContext(reranker));
	reranker->query = query;
}

bool
flash_rerank(FlashReranker *reranker, ItemPointerData tid, double *distance)
{
	Oid collation = reranker->scan->indexRelation->rd_indcollation[0];
	bool call_again = false;
	MemoryContext caller;
	Datum value;
	bool isnull;

	if (!table_index_fetch_tuple(reranker->fetch, &tid, reranker->scan->xs_snapshot, reranker->slot,
								 &call_again, NULL))
		return false;

	ResetExprContext(reranker->context);
	caller = MemoryContextSwitchTo(reranker->context->ecxt_per_tuple_memory);
	value = reranker->expression ? ExecEvalExpr(reranker->expression, reranker->context, &isnull)
								 : slot_getattr(reranker->slot, reranker->column, &isnull);
	if (isnull)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index \"%s\" has a value for row (%u,%u), which is null",
					   RelationGetRelationName(reranker->scan->indexRelation),
					   ItemPointerGetBlockNumber(&tid), ItemPointerGetOffsetNumber(&tid)),
				errhint("Please REINDEX it."));

	*distance =
		DatumGetFloat8(FunctionCall2Coll(&reranker->distance, collation, value, reranker->query));
	MemoryContextSwitchTo(caller);
	return true;
}
