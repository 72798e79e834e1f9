/*
 * scan.c
 *	  The index scan: returns the rows that pass a filter, within a radius or in order of distance.
 *
 * candidates.c supplies rows in the order of lower bounds on their distances.  Each is checked for
 * visibility (rowset/visibility.c) and gets its exact distance (rerank.c).  An ordered scan
 * returns a row once no remaining candidate can be nearer.  Rows whose distance is NaN follow the
 * others, and those with NULL come last.
 *
 * A scan is exact unless its caller allows otherwise.  In an approximate one, the bounds hold only
 * as often as the recall says, so now and then a row turns up that is nearer than one already
 * returned.  It is returned next, and the caller has to sort.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "lib/pairingheap.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/common/compat.h"
#include "pg/rowset/visibility.h"
#include "pg/scan/candidates.h"
#include "pg/scan/keys.h"
#include "pg/scan/rerank.h"
#include "pg/scan/scan.h"
#include "pg/scan/trace.h"
#include "pg/segments/compaction.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

/* A visible row with its exact distance. */
typedef struct Checked
{
	pairingheap_node node;
	double distance;
	ItemPointerData tid;
} Checked;

/*
 * The rows that have no distance, which are read from the index page by page.  These are the rows
 * whose value is NULL, or all rows if the scan has no query.
 */
typedef struct Remainder
{
	FlashReader reader;
	bool values;
	bool nulls;
	BlockNumber next_block;
	BlockNumber blocks;
	int count;
	ItemPointerData tids[MaxHeapTuplesPerPage];
} Remainder;

/* One execution of a scan. */
typedef struct Search
{
	FlashKeys keys;
	FlashFetcher *fetcher;
	FlashReranker *reranker;
	FlashScanUsage *usage;
	FlashCandidates *candidates; /* NULL when they have run out */
	pairingheap *checked;
	List *at_nan;		  /* Checked rows at NaN, which are returned after the others */
	double last_distance; /* the greatest distance returned so far */
	Remainder remainder;
} Search;

typedef struct ScanOpaque
{
	MemoryContext search_context; /* reset by each rescan */
	Search *search;
	FlashFetcher *fetcher;
	FlashReranker *reranker;
	FlashScanGoal goal;
	FlashScanUsage usage;
} ScanOpaque;

static int
compare_checked(const pairingheap_node *a, const pairingheap_node *b, void *argument)
{
	return float8_cmp_internal(((const Checked *) b)->distance, ((const Checked *) a)->distance);
}

static const FlashFilter *
filter_of(const FlashKeys *keys)
{
	return keys->filter.count > 0 ? &keys->filter : NULL;
}

static double
approximate_recall(Relation index, const FlashMeta *meta)
{
	return flash_is_small(meta) ? 1 : flash_index_recall(index);
}

double
flash_approximate_recall(Relation index)
{
	FlashMeta meta = flash_read_meta(index);

	return approximate_recall(index, &meta);
}

static void
begin_candidates(Search *search, Relation index, const FlashMeta *meta, const FlashScanGoal *goal)
{
	const FlashKeys *keys = &search->keys;
	FlashValue value = search->reranker->type->read(keys->query);
	FlashSearchRequest request = keys->request;
	FlashContinuation continuation = {0};

	request.filter = filter_of(keys);
	if (goal->approximate && request.k > 0)
	{
		request.recall = approximate_recall(index, meta);
		continuation = (FlashContinuation){datum_image_hash(keys->query, false, -1), meta->sequence,
										   goal->continues_after};
	}
	if (flash_check_query(index, meta, &value) && keys->values)
		search->candidates = flash_candidates_begin(index, meta, &request, &value, &continuation);
}

static void
begin_remainder(Remainder *remainder, const FlashKeys *keys, Relation index, const FlashMeta *meta)
{
	remainder->reader = flash_reader(index, meta, (FlashSpan){0, meta->sequence});
	remainder->reader.filter = filter_of(keys);
	remainder->values = keys->values && !OidIsValid(keys->distance);
	remainder->nulls = keys->nulls && meta->has_nulls;
	remainder->next_block = FLASH_META_BLOCK + 1;
	remainder->blocks = remainder->values || remainder->nulls ? meta->blocks : 0;
}

static Search *
begin_search(IndexScanDesc scan)
{
	ScanOpaque *state = scan->opaque;
	Relation index = scan->indexRelation;
	FlashTraceEntry trace = {RelationGetRelid(index), .step = {FLASH_STAGE_PREPARE},
							 .time = flash_trace_clock()};
	Search *search = palloc0(sizeof(Search));
	FlashMeta meta = flash_read_meta(index);

	if (!IsMVCCSnapshot(scan->xs_snapshot))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("flash indexes can only be scanned with an MVCC snapshot"));
	flash_count_scan(scan);

	search->keys = flash_read_keys(scan, state->goal.threshold);
	search->fetcher = state->fetcher;
	search->reranker = state->reranker;
	search->usage = &state->usage;
	search->checked = pairingheap_allocate(compare_checked, NULL);
	search->last_distance = -INFINITY;
	begin_remainder(&search->remainder, &search->keys, index, &meta);

	if (OidIsValid(search->keys.distance))
	{
		begin_candidates(search, index, &meta, &state->goal);
		flash_reranker_set_metric(search->reranker, search->keys.request.metric,
								  search->keys.distance);
	}
	flash_trace_step(trace);
	return search;
}

static bool
next_candidate(const Search *search, const double *distance, ItemPointer tid)
{
	bool found = flash_next_candidate(search->candidates, distance, tid);

	search->usage->candidates += found;
	search->usage->used_device |= flash_candidates_used_device(search->candidates);
	return found;
}

/* Returns false for a row that the snapshot does not see, or that is outside the radius. */
static bool
check_row(const Search *search, Checked *row)
{
	const FlashKeys *keys = &search->keys;
	FlashTraceEntry trace = {RelationGetRelid(search->fetcher->index),
							 .step = {FLASH_STAGE_CHECK, .rows = 1}, .time = flash_trace_clock()};
	ItemPointerData tid = row->tid; /* the executor expects the TID that is indexed */
	TupleTableSlot *slot = flash_fetch_if_visible(search->fetcher, &tid);

	if (slot != NULL)
	{
		Datum value = flash_indexed_value_not_null(search->fetcher, slot);

		row->distance = flash_rerank_datum(search->reranker, value, keys->query);
		trace.offered = !flash_has_radius(&keys->request) || row->distance <= keys->request.radius;
	}
	trace.late = trace.offered > 0 && row->distance < search->last_distance;
	flash_trace_step(trace);
	return trace.offered > 0;
}

static bool
next_within_radius(Search *search, ItemPointer tid)
{
	Checked row;

	while (search->candidates && next_candidate(search, NULL, &row.tid))
		if (check_row(search, &row))
		{
			*tid = row.tid;
			return true;
		}
	search->candidates = NULL;
	return false;
}

/* Returns the nearest of the rows that are left, or NULL once only those at NaN are. */
static Checked *
next_in_order(Search *search)
{
	while (search->candidates)
	{
		Checked *nearest = pairingheap_is_empty(search->checked)
							   ? NULL
							   : (Checked *) pairingheap_first(search->checked);
		Checked row;

		if (!next_candidate(search, nearest ? &nearest->distance : NULL, &row.tid))
		{
			if (nearest == NULL)
				break;
			search->last_distance = Max(search->last_distance, nearest->distance);
			return (Checked *) pairingheap_remove_first(search->checked);
		}

		if (check_row(search, &row))
		{
			Checked *kept = palloc(sizeof(Checked));

			*kept = row;
			if (flash_all_distances_are_nan(search->candidates))
				return kept;
			if (isnan(row.distance))
				search->at_nan = lappend(search->at_nan, kept);
			else
				pairingheap_add(search->checked, &kept->node);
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
		if (slots[i].hash ? remainder->values : remainder->nulls)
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
	if (state->fetcher == NULL)
	{
		state->fetcher =
			flash_fetcher_begin(scan->heapRelation, scan->indexRelation, scan->xs_snapshot);
		state->reranker = flash_reranker_create(scan->indexRelation);
	}

	MemoryContextSwitchTo(state->search_context);
	if (state->search == NULL)
		state->search = begin_search(scan);
	search = state->search;

	row = search->keys.request.k > 0 ? next_in_order(search) : NULL;
	if (row == NULL && search->at_nan != NIL)
	{
		row = llast(search->at_nan);
		search->at_nan = list_delete_last(search->at_nan);
	}

	scan->xs_orderbynulls[0] = row == NULL;
	scan->xs_orderbyvals[0] = Float8GetDatum(row ? row->distance : 0);
	if (row)
	{
		scan->xs_heaptid = row->tid;
		pfree(row);
	}
	else
		found = next_within_radius(search, &scan->xs_heaptid) ||
				next_of_remainder(&search->remainder, &scan->xs_heaptid);

	scan->xs_recheck = search->keys.recheck;
	scan->xs_recheckorderby = false;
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

	if (keys && scan->numberOfKeys > 0)
		memmove(scan->keyData, keys, scan->numberOfKeys * sizeof(ScanKeyData));
	if (orderbys && scan->numberOfOrderBys > 0)
		memmove(scan->orderByData, orderbys, scan->numberOfOrderBys * sizeof(ScanKeyData));
	MemoryContextReset(state->search_context);
	state->search = NULL;
	state->goal = (FlashScanGoal){.approximate = false, .threshold = NAN};
}

void
flash_scan_set_goal(IndexScanDesc scan, FlashScanGoal goal)
{
	((ScanOpaque *) scan->opaque)->goal = goal;
}

FlashScanUsage
flash_scan_usage(IndexScanDesc scan)
{
	return ((ScanOpaque *) scan->opaque)->usage;
}

static void
trace_end(const Search *search, Relation index)
{
	FlashTraceEntry trace = {RelationGetRelid(index), .step = {FLASH_STAGE_STOP},
							 .frontier = INFINITY, .stop = FLASH_STOP_EXHAUSTED};

	if (flash_is_tracing() && search->candidates)
		trace.stop = flash_candidates_stop(search->candidates, &trace.frontier);
	flash_trace_step(trace);
}

void
flash_end_scan(IndexScanDesc scan)
{
	ScanOpaque *state = scan->opaque;

	if (state->search)
		trace_end(state->search, scan->indexRelation);
	if (state->fetcher)
		flash_fetcher_end(state->fetcher);
	MemoryContextDelete(GetMemoryChunkContext(state));
}
