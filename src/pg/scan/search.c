/*
 * search.c
 *	  Returns the rows that pass a scan's filters, within a radius or in order of distance.
 *
 * candidates.c supplies rows in the order of lower bounds on their distances.  Each is checked for
 * visibility (rowset/visibility.c), is tested by the caller's filter, and gets its exact distance
 * (rerank.c).  An ordered scan keeps it in a queue until no remaining candidate can be nearer. Rows
 * without a distance come from a sweep, before or after the others.  A search that is part of a
 * batch takes its candidates from its first answer, for as long as that suffices.
 *
 * A scan is exact unless its caller allows otherwise.  In an approximate one, the bounds hold only
 * as often as the recall says, so now and then a row turns up that is nearer than one already
 * returned.  It is returned next, and the caller has to sort.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/common/compat.h"
#include "pg/compaction/compaction.h"
#include "pg/rowset/heap_read_ahead.h"
#include "pg/scan/candidates.h"
#include "pg/scan/keys.h"
#include "pg/scan/queue.h"
#include "pg/scan/search.h"
#include "pg/scan/sweep.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"

/* A search takes this many kilobytes even if work_mem is less. */
#define MIN_MEMORY 512

/* The kilobytes of that which are set aside for the query, and for the buffers of sorts. */
#define FIXED_MEMORY 192

/* The candidates' share of the memory.  The queue has the rest. */
#define CANDIDATES_SHARE 0.375

/* Until a scan has had this many candidates, it fetches each in the ordinary way. */
#define FEW_CANDIDATES 64

/* A search is deep once it has checked this many candidates. */
#define DEEP_ROWS 1024

/* A search gives the rows of each of these in turn. */
typedef enum Part
{
	PART_FIRST_NULLS,
	PART_VALUES,
	PART_LAST_NULLS,
	PART_END
} Part;

struct FlashSearch
{
	IndexScanDesc scan;
	FlashScanShared *shared;
	FlashScanGoal goal;
	FlashKeys keys;
	MemoryContext caller; /* in which the next row was asked for */
	size_t memory;
	FlashAnswerCursor first;
	FlashTidSet *taken;	   /* the rows of the first answer, once the search has gone beyond it */
	FlashSources *sources; /* NULL until then */

	Part part;
	FlashSweep *sweep;			 /* gives the part's rows, if they have no distances */
	FlashCandidates *candidates; /* gives them otherwise */
	FlashQueue *queue;
	double last_distance; /* the greatest distance returned so far */
	uint64 depth;		  /* the candidates that have been checked */
	uint64 ties;		  /* the measured rows whose distances tie with 0 */
	int covered;		  /* the upcoming candidates for which reading ahead has been decided */
};

double
flash_search_recall(Relation index, const FlashMeta *meta)
{
	return flash_is_small(meta) ? 1 : flash_index_recall(index);
}

static bool
has_query(const FlashSearch *search)
{
	return OidIsValid(search->keys.distance);
}

/* The order of an approximate search depends on the image, and so does that of a sweep. */
static void
create_view(FlashSearch *search, const FlashMeta *meta)
{
	FlashContinuation continuation = {0, meta->sequence, search->goal.continues_after};
	bool continues = has_query(search) ? search->keys.request.recall < 1 : search->goal.approximate;
	MemoryContext caller;

	if (continues && has_query(search))
		continuation.query = datum_image_hash(search->keys.query, false, -1);
	caller = MemoryContextSwitchTo(search->shared->view_context);
	search->shared->view =
		flash_view_create(search->scan->indexRelation, meta, continues ? &continuation : NULL);
	MemoryContextSwitchTo(caller);
}

static void
begin_part(FlashSearch *search, Part part)
{
	Part nulls = search->goal.order & FLASH_ORDER_NULLS_FIRST ? PART_FIRST_NULLS : PART_LAST_NULLS;
	int kinds = 0;

	if (part == nulls && search->keys.nulls)
		kinds = FLASH_SWEEP_NULLS;
	else if (part == PART_VALUES && search->keys.values && !has_query(search))
		kinds = FLASH_SWEEP_VALUES;

	if (search->sweep != NULL)
		flash_sweep_end(search->sweep);
	search->sweep = kinds ? flash_sweep_begin(search->sources, kinds, NULL, search->memory) : NULL;
	search->part = part;
}

static size_t
candidates_memory(const FlashSearch *search)
{
	return (size_t) ((double) search->memory * CANDIDATES_SHARE);
}

/* Reads the query, and fits the keys to the index.  Returns false if no row can match. */
static bool
check_keys(FlashSearch *search, const FlashMeta *meta, FlashValue *query)
{
	Relation index = search->scan->indexRelation;
	FlashKeys *keys = &search->keys;

	keys->nulls &= meta->has_nulls != 0;
	if (has_query(search))
	{
		*query = search->shared->reranker->type->read(keys->query);
		keys->values &= flash_check_query(index, meta, query);
		if (search->goal.approximate && keys->request.k > 0)
			keys->request.recall = flash_search_recall(index, meta);
	}
	return keys->values || keys->nulls;
}

/* Returns false, and begins nothing, if no row can match. */
static bool
begin_sources(FlashSearch *search)
{
	FlashScanShared *shared = search->shared;
	const FlashKeys *keys = &search->keys;
	FlashMeta meta =
		shared->view ? shared->view->meta : flash_read_meta(search->scan->indexRelation);
	FlashValue query = {0};

	shared->keeps_features = meta.keeps_features;
	if (!check_keys(search, &meta, &query))
		return false;

	if (shared->view == NULL)
		create_view(search, &meta);
	search->sources =
		flash_sources_create(shared->view, keys->filter.count > 0 ? &keys->filter : NULL);
	if (shared->list != NULL)
		flash_sources_restrict(search->sources, shared->list);

	if (has_query(search) && keys->values)
	{
		search->candidates = flash_candidates_begin(shared->view, search->sources, &keys->request,
													&query, candidates_memory(search));
		if (shared->filter != NULL && shared->list == NULL)
			flash_candidates_expect(search->candidates, shared->filter->expected);
	}
	return true;
}

/* The rows that a policy hides must be left out before the first candidate, which takes a list. */
static bool
can_use_answer(const FlashSearch *search)
{
	const FlashScanShared *shared = search->shared;
	const FlashFirstAnswer *answer = search->goal.answer;

	return answer != NULL && search->queue != NULL &&
		   (answer->list == 0 || answer->list == shared->list_number) &&
		   (shared->filter == NULL || !shared->filter->wants_list);
}

static bool
is_in_first_answer(const FlashSearch *search)
{
	return search->first.answer != NULL && search->sources == NULL;
}

static void
leave_first_answer(FlashSearch *search)
{
	search->taken = flash_tid_set_create(CurrentMemoryContext);
	for (uint32 i = 0; i < search->first.taken; i++)
		flash_tid_set_add(search->taken, &search->first.answer->candidates[i].tid, 1);

	if (!begin_sources(search) || search->candidates == NULL)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("dimensions of index \"%s\" changed during the query",
					   RelationGetRelationName(search->scan->indexRelation)));
}

FlashSearch *
flash_search_begin(IndexScanDesc scan, FlashScanShared *shared, const FlashScanGoal *goal)
{
	FlashTraceEntry trace = {RelationGetRelid(scan->indexRelation), .step = {FLASH_STAGE_PREPARE},
							 .time = flash_trace_clock()};
	FlashSearch *search = palloc(sizeof(FlashSearch));
	FlashKeys *keys = &search->keys;

	if (!IsMVCCSnapshot(scan->xs_snapshot))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("flash indexes can only be scanned with an MVCC snapshot"));
	flash_count_scan(scan);

	*search = (FlashSearch){scan,
							shared,
							*goal,
							flash_read_keys(scan, goal),
							.memory = (size_t) (Max(work_mem, MIN_MEMORY) - FIXED_MEMORY) * 1024,
							.part = PART_VALUES,
							.last_distance = -INFINITY};
	if (has_query(search) && keys->values)
	{
		search->queue = flash_queue_create(search->memory - candidates_memory(search));
		flash_reranker_set_metric(shared->reranker, keys->request.metric, keys->distance);
	}

	if (can_use_answer(search))
	{
		search->first.answer = goal->answer;
		keys->request.recall = goal->answer->recall;
		shared->usage.batched++;
		shared->usage.used_device |= goal->answer->used_device;
	}
	else if (begin_sources(search))
		begin_part(search, PART_FIRST_NULLS);
	else
		search->part = PART_END;
	flash_trace_step(trace);
	return search;
}

void
flash_search_end(FlashSearch *search)
{
	if (search->queue != NULL)
		flash_queue_end(search->queue);
}

static void
replace_list(FlashSearch *search)
{
	FlashScanShared *shared = search->shared;
	FlashRowList *list = flash_row_list_create(shared->view, shared->list);
	MemoryContext own = MemoryContextSwitchTo(search->caller);
	bool is_complete = shared->filter->list_rows(shared->filter, list);

	MemoryContextSwitchTo(own);
	if (!is_complete)
	{
		flash_row_list_free(list);
		return;
	}

	flash_row_list_finish(list);
	if (search->candidates != NULL)
		flash_candidates_restrict(search->candidates, list);
	else
		flash_sources_restrict(search->sources, list);
	if (shared->list != NULL)
		flash_row_list_free(shared->list);
	shared->list = list;
}

/* Finding pages by hints needs a table, which a backend should not make for a few rows. */
static TupleTableSlot *
fetch_if_visible(const FlashSearch *search, ItemPointer tid)
{
	FlashFetcher *fetcher = search->shared->fetcher;
	ItemPointerData next;

	if (is_in_first_answer(search))
		return flash_fetch_one_of_many(fetcher, tid, InvalidBlockNumber);
	if (search->candidates == NULL || search->shared->usage.candidates < FEW_CANDIDATES)
		return flash_fetch_if_visible(fetcher, tid);
	if (flash_upcoming_tids(search->candidates, &next, 1) == 0)
		return flash_fetch_one_of_many(fetcher, tid, InvalidBlockNumber);
	return flash_fetch_one_of_many(fetcher, tid, ItemPointerGetBlockNumber(&next));
}

/* Has the filter list its rows, as often as it wants to. */
static void
update_list(FlashSearch *search)
{
	while (search->shared->filter != NULL && search->shared->filter->wants_list)
	{
		if (is_in_first_answer(search))
			leave_first_answer(search);
		replace_list(search);
	}
}

/* Returns NULL for a row that the snapshot does not see, or that the filter rejects. */
static TupleTableSlot *
fetch_row(FlashSearch *search, ItemPointerData tid)
{
	FlashRowFilter *filter = search->shared->filter;
	TupleTableSlot *slot = fetch_if_visible(search, &tid);
	MemoryContext own;
	bool passes;

	if (slot == NULL || filter == NULL)
		return slot;

	own = MemoryContextSwitchTo(search->caller);
	passes = filter->test(filter, slot);
	MemoryContextSwitchTo(own);

	if (search->candidates != NULL)
		flash_candidates_expect(search->candidates, filter->expected);
	return passes ? slot : NULL;
}

/* Without a filter, the executor's own fetch is enough to check such a row. */
static bool
next_swept(FlashSearch *search, ItemPointer tid)
{
	do
	{
		CHECK_FOR_INTERRUPTS();
		update_list(search);
		if (!flash_sweep_next(search->sweep, tid))
			return false;
	} while (search->shared->filter != NULL && fetch_row(search, *tid) == NULL);
	return true;
}

static bool
is_within_radius(const FlashSearchRequest *request, double distance)
{
	return !flash_has_radius(request) || distance <= request->radius ||
		   (request->keeps_nan && isnan(distance));
}

/* Starts to read the rows of the next candidates, if the pages of this one were not in buffers. */
static void
read_ahead(FlashSearch *search, bool has_missed)
{
	const FlashFetcher *fetcher = search->shared->fetcher;
	ItemPointerData tids[FLASH_HEAP_READ_AHEAD];
	int done = search->covered = Max(search->covered - 1, 0);

	if (!has_missed || done > FLASH_HEAP_READ_AHEAD / 2)
		return;
	search->covered = FLASH_HEAP_READ_AHEAD;
	if (flash_should_read_heap_ahead(fetcher->table))
	{
		search->covered =
			is_in_first_answer(search)
				? flash_upcoming_of_answer(&search->first, tids, FLASH_HEAP_READ_AHEAD)
				: flash_upcoming_tids(search->candidates, tids, FLASH_HEAP_READ_AHEAD);
		if (search->covered > done)
			flash_read_rows_ahead(fetcher, tids + done, search->covered - done);
	}
}

/* Features spare the value's detoasting, and the index's expression. */
static bool
measure_features(const FlashSearch *search, double *distance)
{
	if (!is_in_first_answer(search))
		return flash_measure_candidate(search->candidates,
									   search->shared->reranker->max_final_features, distance);
	*distance = flash_last_taken(&search->first)->bound;
	return flash_last_taken(&search->first)->is_exact;
}

static double
measure_row(const FlashSearch *search, TupleTableSlot *slot)
{
	FlashScanShared *shared = search->shared;
	bool operator_rounds = shared->reranker->type->float_terms > 0;
	double distance;
	Datum value;

	if (!operator_rounds && measure_features(search, &distance))
		return distance;

	value =
		flash_detoast_indexed(shared->fetcher, flash_indexed_value_not_null(shared->fetcher, slot));
	if (operator_rounds && (search->goal.order & FLASH_ORDER_QUERY_FIRST))
		return flash_rerank_datum(shared->reranker, search->keys.query, value);
	return flash_rerank_datum(shared->reranker, value, search->keys.query);
}

/* Sets a candidate's distance.  Returns false if it is not to be returned. */
static bool
check_row(FlashSearch *search, FlashMeasured *row)
{
	FlashScanShared *shared = search->shared;
	FlashTraceEntry trace = {RelationGetRelid(shared->fetcher->index),
							 .step = {FLASH_STAGE_CHECK, .rows = 1}, .time = flash_trace_clock()};
	int64 misses = flash_buffer_misses();
	TupleTableSlot *slot = fetch_row(search, row->tid);

	shared->usage.candidates++;
	if (++search->depth >= DEEP_ROWS && !is_in_first_answer(search))
		flash_candidates_go_deep(search->candidates);
	if (slot != NULL)
	{
		row->distance = measure_row(search, slot);
		trace.offered = is_within_radius(&search->keys.request, row->distance);
	}
	read_ahead(search, flash_buffer_misses() > misses);
	trace.late = trace.offered > 0 && row->distance < search->last_distance;
	flash_trace_step(trace);
	return trace.offered > 0;
}

/* Whether a row may be returned as soon as it has been checked. */
static bool
needs_no_queue(const FlashSearch *search, double distance)
{
	const FlashSearchRequest *request = &search->keys.request;

	return request->k == 0 ||
		   (isnan(distance) &&
			(request->nan_first ||
			 (!is_in_first_answer(search) && flash_all_distances_are_nan(search->candidates))));
}

/* As flash_next_candidate(). */
static bool
next_candidate(FlashSearch *search, const double *distance, ItemPointer tid)
{
	if (is_in_first_answer(search))
	{
		FlashAnswerStep step = flash_next_of_answer(
			&search->first, distance, flash_has_radius(&search->keys.request),
			search->scan->heapRelation, VARSIZE(DatumGetPointer(search->keys.query)));

		CHECK_FOR_INTERRUPTS();
		if (step == FLASH_ANSWER_ROW)
			*tid = flash_last_taken(&search->first)->tid;
		if (step != FLASH_ANSWER_SHORT)
			return step == FLASH_ANSWER_ROW;
		leave_first_answer(search);
	}

	while (flash_next_candidate(search->candidates, distance, tid))
		if (search->taken == NULL || !flash_tid_set_has(search->taken, tid))
			return true;
	return false;
}

static bool
is_crowded_tie(const FlashSearch *search, double distance)
{
	return search->ties >= FLASH_CROWDED_TIES &&
		   flash_ties_with_zero(&search->keys.request, distance);
}

static bool
next_measured(FlashSearch *search, FlashMeasured *row)
{
	for (;;)
	{
		double nearest = 0;
		bool has_nearest = flash_queue_peek(search->queue, &nearest);

		/* Every number precedes NaN. */
		if (isnan(nearest))
			nearest = INFINITY;

		update_list(search);
		if ((has_nearest && is_crowded_tie(search, nearest)) ||
			!next_candidate(search, has_nearest ? &nearest : NULL, &row->tid))
		{
			if (!has_nearest)
				return false;
			*row = flash_queue_take(search->queue);
			search->last_distance = fmax(search->last_distance, row->distance);
			return true;
		}

		if (!check_row(search, row))
			continue;
		if (needs_no_queue(search, row->distance))
			return true;
		flash_queue_add(search->queue, *row);
		search->ties += flash_ties_with_zero(&search->keys.request, row->distance);
	}
}

static bool
next_of_part(FlashSearch *search)
{
	IndexScanDesc scan = search->scan;
	FlashMeasured row = {0};
	bool found = false;

	if (search->sweep != NULL)
		found = next_swept(search, &row.tid);
	else if (search->part == PART_VALUES && has_query(search) && search->keys.values)
	{
		found = next_measured(search, &row);
		if (!is_in_first_answer(search))
			search->shared->usage.used_device |= flash_candidates_used_device(search->candidates);
	}

	scan->xs_heaptid = row.tid;
	scan->xs_orderbyvals[0] = Float8GetDatum(row.distance);
	scan->xs_orderbynulls[0] = search->sweep != NULL || !search->keys.has_ordering_query;
	scan->xs_recheck = search->keys.recheck;
	scan->xs_recheckorderby = false;
	return found;
}

bool
flash_search_next(FlashSearch *search)
{
	search->caller = MemoryContextSwitchTo(GetMemoryChunkContext(search));
	while (search->part != PART_END && !next_of_part(search))
		begin_part(search, search->part + 1);
	MemoryContextSwitchTo(search->caller);
	return search->part != PART_END;
}

void
flash_search_trace_stop(FlashSearch *search)
{
	FlashTraceEntry trace = {RelationGetRelid(search->scan->indexRelation),
							 .step = {FLASH_STAGE_STOP}, .frontier = INFINITY,
							 .stop = FLASH_STOP_EXHAUSTED};

	if (flash_is_tracing() && search->part <= PART_VALUES && search->candidates != NULL)
		trace.stop = flash_candidates_stop(search->candidates, &trace.frontier);
	flash_trace_step(trace);
}
