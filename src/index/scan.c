/*
 * scan.c
 *	  The ordered scan: returns rows by their exact distances.
 *
 * A row is returned once no candidate can be nearer.  Bounds hold only as often as the recall says,
 * so now and then a row turns up that is nearer than one already returned.  It is held back until
 * the other rows with a distance have run out.  Rows whose distance is NaN follow, then NULL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "lib/pairingheap.h"
#include "utils/float.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "index/am.h"
#include "index/candidates.h"
#include "index/column.h"
#include "index/compat.h"
#include "index/rerank.h"

typedef struct Checked
{
	pairingheap_node node;
	double distance;
	ItemPointerData tid;
} Checked;

/* The rows that have no distance, page by page: those with a NULL, or all if the query is one. */
typedef struct Remainder
{
	FlashReader reader;
	bool with_values;
	BlockNumber next_block;
	BlockNumber blocks;
	int count;
	ItemPointerData tids[MaxHeapTuplesPerPage];
} Remainder;

/* One execution of a scan. */
typedef struct Search
{
	Datum query;
	FlashCandidates *candidates; /* NULL when they have run out */
	pairingheap *checked;
	pairingheap *held_back; /* rows that came late, and rows at NaN */
	double last_distance;
	Remainder remainder;
} Search;

typedef struct ScanOpaque
{
	MemoryContext search_context; /* reset by each rescan */
	Search *search;
	FlashReranker *reranker;
} ScanOpaque;

static int
compare_checked(const pairingheap_node *a, const pairingheap_node *b, void *argument)
{
	return float8_cmp_internal(((const Checked *) b)->distance, ((const Checked *) a)->distance);
}

static Search *
begin_search(IndexScanDesc scan)
{
	Relation index = scan->indexRelation;
	ScanKey order = scan->orderByData;
	Search *search = palloc0(sizeof(Search));
	FlashMeta meta = flash_read_meta(index);

	if (!IsMVCCSnapshot(scan->xs_snapshot))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("flash indexes can only be scanned with an MVCC snapshot"));
	flash_count_scan(scan);

	search->checked = pairingheap_allocate(compare_checked, NULL);
	search->held_back = pairingheap_allocate(compare_checked, NULL);
	search->last_distance = -INFINITY;
	search->remainder.reader = flash_reader(index, &meta.shape, (FlashSpan){0, meta.sequence});
	search->remainder.next_block = FLASH_META_BLOCK + 1;
	search->remainder.blocks = meta.blocks;

	if (scan->numberOfOrderBys == 0 || (order->sk_flags & SK_ISNULL))
		search->remainder.with_values = true;
	else
	{
		FlashValue value;

		search->query = PointerGetDatum(PG_DETOAST_DATUM(order->sk_argument));
		value = flash_column_type(index)->read(search->query);
		flash_check_shape(index, &meta.shape, &value);
		if (meta.shape.dimensions != 0)
			search->candidates = flash_candidates_begin(index, &meta, &value, order->sk_strategy);
	}
	return search;
}

/* Returns the nearest row that has not been returned, unless it would be out of order. */
static Checked *
next_in_order(Search *search, FlashReranker *reranker)
{
	while (search->candidates)
	{
		Checked *nearest = pairingheap_is_empty(search->checked)
							   ? NULL
							   : (Checked *) pairingheap_first(search->checked);
		Checked row;

		if (!flash_next_candidate(search->candidates, nearest ? &nearest->distance : NULL,
								  &row.tid))
		{
			if (nearest == NULL)
				break;
			search->last_distance = nearest->distance;
			return (Checked *) pairingheap_remove_first(search->checked);
		}

		if (flash_rerank(reranker, row.tid, search->query, &row.distance))
		{
			Checked *kept = palloc(sizeof(Checked));
			bool in_order = row.distance >= search->last_distance; /* false for NaN */

			*kept = row;
			pairingheap_add(in_order ? search->checked : search->held_back, &kept->node);
		}
	}
	search->candidates = NULL;
	return NULL;
}

static void
collect_remainder(void *argument, const FlashSlot *slots, int count)
{
	Remainder *remainder = argument;

	for (int i = count - 1; i >= 0; i--)
		if (remainder->with_values || slots[i].hash == NULL)
			remainder->tids[remainder->count++] = slots[i].record->heap_tid;
}

static bool
next_of_remainder(Remainder *remainder, ItemPointer tid)
{
	while (remainder->count == 0 && remainder->next_block < remainder->blocks)
		flash_visit_block(&remainder->reader, remainder->next_block++, collect_remainder,
						  remainder);
	if (remainder->count == 0)
		return false;

	*tid = remainder->tids[--remainder->count];
	return true;
}

bool
flash_get_tuple(IndexScanDesc scan, ScanDirection direction)
{
	ScanOpaque *state = scan->opaque;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(state));
	Search *search;
	Checked *row;
	bool found = true;

	/* The heap relation is not yet known when the scan begins. */
	if (state->reranker == NULL)
		state->reranker = flash_rerank_begin(scan);

	MemoryContextSwitchTo(state->search_context);
	if (state->search == NULL)
		state->search = begin_search(scan);
	search = state->search;

	row = next_in_order(search, state->reranker);
	if (row == NULL && !pairingheap_is_empty(search->held_back))
		row = (Checked *) pairingheap_remove_first(search->held_back);

	if (scan->numberOfOrderBys > 0)
	{
		scan->xs_orderbynulls[0] = row == NULL;
		scan->xs_orderbyvals[0] = Float8GetDatum(row ? row->distance : 0);
	}
	if (row)
	{
		scan->xs_heaptid = row->tid;
		pfree(row);
	}
	else
		found = next_of_remainder(&search->remainder, &scan->xs_heaptid);

	scan->xs_recheck = scan->xs_recheckorderby = false;
	MemoryContextSwitchTo(caller);
	return found;
}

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
	scan->opaque = state;
	scan->xs_orderbyvals = MemoryContextAllocZero(context, sizeof(Datum));
	scan->xs_orderbynulls = MemoryContextAllocZero(context, sizeof(bool));
	return scan;
}

void
flash_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	ScanOpaque *state = scan->opaque;

	if (orderbys && scan->numberOfOrderBys > 0)
		memmove(scan->orderByData, orderbys, scan->numberOfOrderBys * sizeof(ScanKeyData));
	MemoryContextReset(state->search_context);
	state->search = NULL;
}

void
flash_end_scan(IndexScanDesc scan)
{
	ScanOpaque *state = scan->opaque;

	if (state->reranker)
		flash_rerank_end(state->reranker);
	MemoryContextDelete(GetMemoryChunkContext(state));
}
