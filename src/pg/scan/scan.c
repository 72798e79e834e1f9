/*
 * scan.c
 *	  The callbacks of an index scan, which runs one search (search.c) after each rescan.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "utils/memutils.h"

#include "pg/scan/scan.h"

typedef struct ScanOpaque
{
	FlashScanShared shared;
	FlashScanGoal goal;
	FlashSearch *search; /* NULL until a row is asked for */
	MemoryContext search_context;
} ScanOpaque;

IndexScanDesc
flash_begin_scan(Relation index, int nkeys, int norderbys)
{
	IndexScanDesc scan = RelationGetIndexScan(index, nkeys, norderbys);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash scan", ALLOCSET_DEFAULT_SIZES);
	ScanOpaque *state = MemoryContextAllocZero(context, sizeof(ScanOpaque));

	if (norderbys > 1)
		elog(ERROR, "a flash index orders by one distance at a time");

	state->search_context = AllocSetContextCreate(context, "flash search", ALLOCSET_DEFAULT_SIZES);
	state->shared.view_context = AllocSetContextCreate(context, "flash view", ALLOCSET_SMALL_SIZES);
	scan->opaque = state;
	scan->xs_orderbyvals = MemoryContextAllocZero(context, sizeof(Datum));
	scan->xs_orderbynulls = MemoryContextAllocZero(context, sizeof(bool));
	return scan;
}

static void
end_search(ScanOpaque *state)
{
	if (state->search != NULL)
		flash_search_end(state->search);
	state->search = NULL;
	MemoryContextReset(state->search_context);

	if (state->shared.list == NULL)
	{
		state->shared.view = NULL;
		MemoryContextReset(state->shared.view_context);
	}
}

void
flash_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	ScanOpaque *state = scan->opaque;

	if (keys && scan->numberOfKeys > 0)
		memmove(scan->keyData, keys, scan->numberOfKeys * sizeof(ScanKeyData));
	if (orderbys && scan->numberOfOrderBys > 0)
		memmove(scan->orderByData, orderbys, scan->numberOfOrderBys * sizeof(ScanKeyData));
	end_search(state);
	state->goal = (FlashScanGoal){.approximate = false, .threshold = NAN};
}

void
flash_scan_set_goal(IndexScanDesc scan, FlashScanGoal goal)
{
	ScanOpaque *state = scan->opaque;

	if (scan->numberOfOrderBys > 0)
		state->goal = goal;
	state->goal.answer = goal.answer;
}

void
flash_scan_set_filter(IndexScanDesc scan, FlashRowFilter *filter)
{
	ScanOpaque *state = scan->opaque;

	state->shared.filter = filter;
	state->shared.list = NULL;
	state->shared.list_number++;
	end_search(state);
}

static void
begin_search(IndexScanDesc scan)
{
	ScanOpaque *state = scan->opaque;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(state));

	/* The heap relation is not yet known when the scan begins. */
	if (state->shared.fetcher == NULL)
	{
		state->shared.fetcher =
			flash_fetcher_begin(scan->heapRelation, scan->indexRelation, scan->xs_snapshot);
		state->shared.reranker = flash_reranker_create(scan->indexRelation);
	}

	MemoryContextSwitchTo(state->search_context);
	state->search = flash_search_begin(scan, &state->shared, &state->goal);
	MemoryContextSwitchTo(caller);
}

bool
flash_get_tuple(IndexScanDesc scan, ScanDirection direction)
{
	ScanOpaque *state = scan->opaque;

	if (state->shared.view != NULL)
		flash_view_check_files(state->shared.view);
	if (state->search == NULL)
		begin_search(scan);
	return flash_search_next(state->search);
}

double
flash_approximate_recall(Relation index)
{
	FlashMeta meta = flash_read_meta(index);

	return flash_search_recall(index, &meta);
}

FlashScanUsage
flash_scan_usage(IndexScanDesc scan)
{
	return ((ScanOpaque *) scan->opaque)->shared.usage;
}

const FlashScanShared *
flash_scan_shared(IndexScanDesc scan)
{
	return &((ScanOpaque *) scan->opaque)->shared;
}

void
flash_end_scan(IndexScanDesc scan)
{
	ScanOpaque *state = scan->opaque;

	if (state->search != NULL)
	{
		flash_search_trace_stop(state->search);
		flash_search_end(state->search);
	}
	if (state->shared.fetcher != NULL)
		flash_fetcher_end(state->shared.fetcher);
	MemoryContextDelete(GetMemoryChunkContext(state));
}
