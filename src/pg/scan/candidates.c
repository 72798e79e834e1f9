/*
 * candidates.c
 *	  Merges the candidates of an index's segments and of its newest pages.
 *
 * Each of these sources has a frontier: it has offered every row whose key is below that.  The
 * pending row with the least bound is handed out once no frontier is below its bound.  Until then,
 * the source with the least frontier is searched further.  A key is a float that grows with the
 * distance; see core/quantize/query.h.
 *
 * Each answer of a source is larger than the last, until memory limits it.  From then on the source
 * leaves out the rows that it has offered, so that each answer is the next batch.
 *
 * Some rows come from a sweep instead.  Those that bounds cannot place come before the merge, those
 * at NaN that a radius has cut off come after it, and a merge that has cost too much ends with a
 * sweep of all that is left.  These choices depend only on counts, so the order is repeatable.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "core/search/segment_search.h"
#include "core/structure/refine.h"
#include "pg/common/settings.h"
#include "pg/gpu/device.h"
#include "pg/scan/candidates.h"
#include "pg/scan/sweep.h"
#include "pg/segments/compaction.h"
#include "pg/types/column.h"

#define FIRST_PENDING 64

/* The size of the first answer within a list, if the search has begun without it. */
#define FAR_EXPECTED 48

/* In an unordered search, the rows of a longer answer are fetched in the order of the heap. */
#define MAX_IN_BOUND_ORDER 1024

/* The pending rows, an answer, and the threads' copies of that each get one part of the memory. */
#define MEMORY_PARTS 3

/* However little memory there is, an answer may have this many rows. */
#define MIN_MOST_WANTED 1024

/* The costs of checking a row in a sweep and as a candidate, in the unit of request.h. */
#define SWEPT_ROW_COST 5000
#define CANDIDATE_COST 20000

/* The search of one source. */
typedef struct Branch
{
	FlashSource *source;
	FlashSegmentSearch search; /* for pages, only its progress and its last step are used */
	bool has_answered;
	bool excludes; /* the segment's search skips the rows that have been offered */
} Branch;

typedef struct Pending
{
	float bound;
	uint32 branch;
	uint64 row; /* perhaps from in_heap_order() */
} Pending;

struct FlashCandidates
{
	FlashQuery query;
	FlashResources resources;
	const FlashView *view;
	FlashSources *sources;
	size_t memory;
	bool bounded;
	bool is_unordered;
	bool used_device;
	float beyond; /* rows with this key or a greater one are outside the radius */

	FlashSweep *sweep; /* gives the next rows, unless it is NULL */
	int last_sweep;	   /* the kinds of row to sweep after the merge */
	bool is_deep;
	size_t expected; /* see flash_candidates_expect() */
	double cost;	 /* of the merge so far */

	Pending *pending; /* a heap, with the least bound on top */
	size_t pending_count;
	size_t pending_room;
	int branch_count; /* 0 once the merge is over */
	Branch branches[FLEXIBLE_ARRAY_MEMBER];
};

/* What search_pages() passes to refine_page(). */
typedef struct PageSearch
{
	const FlashSource *source;
	BlockNumber position; /* in the source's list of blocks */
	FlashRefiner refiner;
} PageSearch;

/* Ties go by source and row, so the order does not depend on how a device or threads answer. */
static inline bool
precedes(const Pending *a, const Pending *b)
{
	if (a->bound != b->bound)
		return a->bound < b->bound;
	return a->branch != b->branch ? a->branch < b->branch : a->row < b->row;
}

/* The heap keeps its "worst" item on top, which here is the row to hand out next. */
#define FLASH_HEAP_ITEM Pending
#define FLASH_HEAP_IS_WORSE(a, b) precedes(&(a), &(b))
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) pending_##name
#include "core/util/heap_template.h"

/*
 * Puts a row's heap block in the upper 32 bits of its number, so that rows sort by their place in
 * the heap.  The newest pages are in about that order already.
 */
static uint64
in_heap_order(const FlashSource *source, uint64 row)
{
	ItemPointerData tid;

	if (source->segment == NULL)
		return row;
	tid = flash_segment_tid(source->segment, row);
	return (uint64) ItemPointerGetBlockNumberNoCheck(&tid) << 32 | row;
}

static FlashSource *
pending_source(const FlashCandidates *candidates, const Pending *pending)
{
	return &candidates->sources->each[pending->branch];
}

static uint64
pending_row(const FlashCandidates *candidates, const Pending *pending)
{
	return pending_source(candidates, pending)->segment ? (uint32) pending->row : pending->row;
}

/* Gives the pending rows back to their sources. */
static void
withdraw_pending(FlashCandidates *candidates)
{
	for (size_t i = 0; i < candidates->pending_count; i++)
		flash_source_withdraw(pending_source(candidates, &candidates->pending[i]),
							  pending_row(candidates, &candidates->pending[i]));
	candidates->pending_count = 0;
}

static void
begin_sweep(FlashCandidates *candidates, int kinds)
{
	if (kinds & FLASH_SWEEP_VALUES)
		candidates->branch_count = candidates->last_sweep = 0;
	if (kinds != 0)
		candidates->sweep = flash_sweep_begin(candidates->sources, kinds, &candidates->query,
											  candidates->memory / MEMORY_PARTS);
}

/* Ends the merge, and sweeps these kinds of the rows that it has not handed out. */
static void
end_merge(FlashCandidates *candidates, int kinds)
{
	withdraw_pending(candidates);
	candidates->pending_room = FIRST_PENDING;
	candidates->pending = repalloc(candidates->pending, FIRST_PENDING * sizeof(Pending));
	candidates->branch_count = candidates->last_sweep = 0;
	begin_sweep(candidates, kinds);
}

/* The kinds of row for which the bounds do not hold, because sums may overflow or vanish. */
static int
unbounded_kinds(const FlashQuery *query)
{
	if (query->rounding == 0)
		return 0;
	return flash_bounds_cover(query, 0, 0) ? FLASH_SWEEP_UNBOUNDED : FLASH_SWEEP_VALUES;
}

static void
plan_sweeps(FlashCandidates *candidates, const FlashSearchRequest *request)
{
	const FlashQuery *query = &candidates->query;
	int may_be_nan =
		unbounded_kinds(query) | (request->metric == FLASH_COSINE ? FLASH_SWEEP_ZERO : 0);
	bool wants_nan = !candidates->bounded || request->keeps_nan;
	int first = flash_is_exact(query) ? unbounded_kinds(query) : 0;

	if (flash_all_distances_are_nan(candidates))
		first = wants_nan ? FLASH_SWEEP_VALUES : 0;
	else if (candidates->is_unordered && !candidates->bounded)
		first = FLASH_SWEEP_VALUES;
	else if (wants_nan && request->nan_first)
		first |= may_be_nan;
	else if (wants_nan && candidates->bounded)
		candidates->last_sweep = may_be_nan & ~first;
	begin_sweep(candidates, first);
}

/* Starts the search of each source, among the rows that it allows now. */
static void
begin_branches(FlashCandidates *candidates)
{
	size_t most_pending = candidates->memory / MEMORY_PARTS / sizeof(Pending);
	double all_left = 1;

	for (int i = 0; i < candidates->branch_count; i++)
		all_left += (double) candidates->sources->each[i].left;

	for (int i = 0; i < candidates->branch_count; i++)
	{
		FlashSource *source = &candidates->sources->each[i];
		Branch *branch = &candidates->branches[i];
		FlashProgress *progress = &branch->search.progress;

		branch->source = source;
		branch->excludes = false;
		if (source->segment == NULL)
			*progress = flash_no_progress(&candidates->query);
		else
		{
			flash_segment_search_init(&branch->search, source->segment, &candidates->query,
									  (FlashAllowedRows){NULL, source->allowed.range_filter},
									  (FlashSearchOptions){flash_probes, flash_selection});
			if (source->listed != NULL)
				flash_segment_search_restrict(&branch->search, source->allowed.bitmap,
											  source->listed_rows);
		}
		progress->most_wanted = Max(
			(size_t) ((double) most_pending * (double) source->left / all_left), MIN_MOST_WANTED);
		progress->exhausted |= source->left == 0 && source->listed != NULL;
	}
}

FlashCandidates *
flash_candidates_begin(const FlashView *view, FlashSources *sources,
					   const FlashSearchRequest *request, const FlashValue *query, size_t memory)
{
	const FlashShape *shape = &view->meta.shape;
	FlashCandidates *candidates =
		palloc0(offsetof(FlashCandidates, branches) + sources->count * sizeof(Branch));

	flash_query_prepare(&candidates->query, shape, query, request->metric, request->recall);
	candidates->query.rounding = flash_column_rounding(view->index, shape, request->recall);
	candidates->resources = flash_resources();
	candidates->view = view;
	candidates->sources = sources;
	candidates->memory = memory;
	candidates->bounded = flash_has_radius(request);
	candidates->is_unordered = request->k == 0;
	candidates->beyond =
		candidates->bounded
			? flash_distance_key(&candidates->query, nextafter(request->radius, INFINITY))
			: INFINITY;
	candidates->pending_room = FIRST_PENDING;
	candidates->pending = palloc(FIRST_PENDING * sizeof(Pending));
	candidates->branch_count = sources->count;

	plan_sweeps(candidates, request);
	begin_branches(candidates);
	return candidates;
}

void
flash_candidates_restrict(FlashCandidates *candidates, const FlashRowList *list)
{
	withdraw_pending(candidates);
	flash_sources_restrict(candidates->sources, list);
	begin_branches(candidates);

	/* Candidates have failed, so the rows may be far.  Their distances then lie close together. */
	candidates->expected = candidates->cost > 0 ? FAR_EXPECTED : 0;
	candidates->cost = 0;
}

void
flash_candidates_expect(FlashCandidates *candidates, size_t count)
{
	candidates->expected = count;
}

void
flash_candidates_go_deep(FlashCandidates *candidates)
{
	candidates->is_deep = true;
}

static void
refine_page(void *argument, const FlashSlot *slots, int count)
{
	PageSearch *search = argument;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		uint64 row = flash_page_row(search->position, slot->number);

		if (slot->hash != NULL && !flash_source_has_offered(search->source, row) &&
			flash_source_lists(search->source, &slot->record->heap_tid))
			flash_refine(&search->refiner, row, slot->hash, -INFINITY);
	}
	flash_refine_flush(&search->refiner);
}

static void
search_pages(FlashCandidates *candidates, Branch *branch, FlashGoal goal, FlashTopK *found)
{
	const FlashSource *source = branch->source;
	PageSearch search;

	search.source = source;
	flash_progress_ask(&branch->search.progress, goal, source->left, found);
	flash_refine_begin(&search.refiner, &candidates->query, found);
	for (search.position = 0; search.position < source->blocks.count; search.position++)
		flash_visit_block(&source->reader, flash_nth_block(&source->blocks, search.position),
						  refine_page, &search);
	flash_progress_note(&branch->search.progress, found);
	branch->search.last = (FlashStep){FLASH_STAGE_PAGES, .rows = search.refiner.total};
}

static void
search_segment(FlashCandidates *candidates, Branch *branch, FlashGoal goal, FlashTopK *found)
{
	const FlashProgress *progress = &branch->search.progress;
	size_t wanted = Max(progress->wanted * progress->growth, progress->first_wanted);
	size_t copies = candidates->memory / MEMORY_PARTS / (wanted * sizeof(FlashCandidate));
	FlashResources resources = candidates->resources;

	branch->excludes |= wanted > progress->most_wanted && goal.needed >= progress->cutoff;
	if (branch->excludes)
		flash_segment_search_narrow(&branch->search, flash_source_unoffered(branch->source),
									branch->source->left);
	resources.threads = (int) Max(1, Min((size_t) resources.threads, copies));
	flash_segment_search_next(&branch->search, goal, &resources, found);
}

/* Converts a key for a trace, in which infinity means that no row is left. */
static double
frontier_distance(const FlashCandidates *candidates, float key)
{
	return isinf(key) ? key : flash_key_distance(&candidates->query, key);
}

/* Queues an answer's new rows.  An unordered search sorts those of a long answer by heap page. */
static void
add_found(FlashCandidates *candidates, const Branch *branch, const FlashTopK *found)
{
	bool goes_by_page = candidates->is_unordered && found->count > MAX_IN_BOUND_ORDER;

	if (candidates->pending_count + found->count > candidates->pending_room)
	{
		candidates->pending_room = candidates->pending_count + found->count;
		candidates->pending =
			repalloc_huge(candidates->pending, candidates->pending_room * sizeof(Pending));
	}

	for (size_t i = 0; i < found->count; i++)
	{
		const FlashCandidate *next = &found->candidates[i];
		Pending pending = {next->bound, branch - candidates->branches, next->row};

		CHECK_FOR_INTERRUPTS();
		if (!flash_source_offer(branch->source, next->row))
			continue;
		if (goes_by_page && next->bound < candidates->beyond)
			pending =
				(Pending){-INFINITY, pending.branch, in_heap_order(branch->source, next->row)};
		candidates->pending_count = pending_offer(candidates->pending, candidates->pending_count,
												  candidates->pending_room, pending);
	}
}

static double
last_step_cost(const FlashCandidates *candidates, const Branch *branch)
{
	const FlashStep *step = &branch->search.last;

	if (step->stage == FLASH_STAGE_SCAN)
		return (double) flash_scan_size(branch->source->segment, step->rows);
	return flash_refine_cost(&candidates->query, step->rows);
}

/* Searches a source further, in order to move its frontier toward the key 'needed'. */
static void
advance(FlashCandidates *candidates, Branch *branch, float needed)
{
	FlashTraceEntry trace = {RelationGetRelid(candidates->view->index),
							 .time = flash_trace_clock()};
	FlashGoal goal = {needed, INFINITY};
	FlashTopK found;

	/* Rows beyond the cutoff of another source are of no use until that one is searched again. */
	for (int i = 0; i < candidates->branch_count; i++)
		if (&candidates->branches[i] != branch)
			goal.enough = Min(goal.enough, candidates->branches[i].search.progress.cutoff);
	if (goal.enough < needed || goal.enough > candidates->beyond)
		goal.enough = candidates->beyond;

	flash_progress_expect(&branch->search.progress, &candidates->query, candidates->expected);
	if (branch->source->segment)
		search_segment(candidates, branch, goal, &found);
	else
		search_pages(candidates, branch, goal, &found);

	candidates->cost += last_step_cost(candidates, branch);
	candidates->used_device |= branch->search.last.on_device;
	trace.segment = branch->source->segment ? (int) (branch - candidates->branches) + 1 : 0;
	if (trace.segment > 1 && !flash_is_exact(&candidates->query) && !branch->has_answered &&
		found.count > found.wanted / 2)
		flash_note_drift(&candidates->view->image, &candidates->branches[0].search.last);
	branch->has_answered |= found.count > 0;
	trace.frontier = frontier_distance(candidates, branch->search.progress.frontier);
	flash_trace_source_search(trace, branch->source, &branch->search, &found);

	add_found(candidates, branch, &found);
	if (found.candidates)
		pfree(found.candidates);
}

/* The branch with the least frontier, of those that have rows left. */
static Branch *
least_advanced(FlashCandidates *candidates)
{
	Branch *least = NULL;

	for (int i = 0; i < candidates->branch_count; i++)
	{
		const FlashProgress *progress = &candidates->branches[i].search.progress;

		if (!progress->exhausted &&
			(least == NULL || progress->frontier < least->search.progress.frontier))
			least = &candidates->branches[i];
	}
	return least;
}

/* As in the ski-rental problem, the total is then at most twice the better choice in hindsight. */
static bool
has_cost_a_sweep(const FlashCandidates *candidates)
{
	uint64 left = candidates->pending_count;

	for (int i = 0; i < candidates->branch_count; i++)
		if (!candidates->branches[i].search.progress.exhausted)
			left += candidates->branches[i].source->left;
	return candidates->cost >= (double) left * SWEPT_ROW_COST;
}

/* Takes the first pending row.  May return false if VACUUM has removed it. */
static bool
take_pending(FlashCandidates *candidates, ItemPointer heap_tid)
{
	Pending *heap = candidates->pending;
	Pending first = heap[0];
	size_t count = --candidates->pending_count;

	pending_replace_top(heap, count, heap[count]);

	/* The next row is on top now, and the one after it is one of the two below. */
	for (size_t i = 0; i < Min(count, 3); i++)
	{
		const FlashSegment *segment = pending_source(candidates, &heap[i])->segment;

		if (segment != NULL)
			__builtin_prefetch(flash_segment_row(segment, pending_row(candidates, &heap[i])));
	}

	candidates->cost += CANDIDATE_COST;
	return flash_source_tid(pending_source(candidates, &first), pending_row(candidates, &first),
							heap_tid);
}

/* Whether a row with this key may be inside the radius, and nearer than the distance. */
static bool
may_be_nearer(const FlashCandidates *candidates, float key, const double *distance)
{
	return key < candidates->beyond &&
		   (distance == NULL || flash_key_distance(&candidates->query, key) < *distance);
}

/* Returns false also if it has begun a sweep. */
static bool
next_merged(FlashCandidates *candidates, const double *distance, ItemPointer heap_tid)
{
	bool limited = distance != NULL || candidates->bounded;

	while (candidates->sweep == NULL)
	{
		Branch *branch = least_advanced(candidates);
		const Pending *first = candidates->pending_count > 0 ? candidates->pending : NULL;
		float needed = Min(first ? first->bound : INFINITY, candidates->beyond);
		float frontier = branch ? branch->search.progress.frontier : INFINITY;

		/* An unordered search takes any row that may be inside the radius. */
		bool will_do = candidates->is_unordered && first && first->bound < candidates->beyond;

		CHECK_FOR_INTERRUPTS();
		if ((!will_do && frontier < needed && may_be_nearer(candidates, frontier, distance)) ||
			(branch && !first && !limited))
		{
			if (distance)
				needed = fminf(needed, flash_distance_key(&candidates->query, *distance));
			if (candidates->is_deep && has_cost_a_sweep(candidates))
				end_merge(candidates, FLASH_SWEEP_VALUES);
			else
				advance(candidates, branch, needed);
		}
		else if (first && (!limited || may_be_nearer(candidates, first->bound, distance)))
		{
			if (take_pending(candidates, heap_tid))
				return true;
		}
		else if (distance == NULL && candidates->last_sweep != 0)
			end_merge(candidates, candidates->last_sweep);
		else
			break;
	}
	return false;
}

bool
flash_next_candidate(FlashCandidates *candidates, const double *distance, ItemPointer heap_tid)
{
	while (!next_merged(candidates, distance, heap_tid))
	{
		if (candidates->sweep == NULL)
			return false;
		if (flash_sweep_next(candidates->sweep, heap_tid))
			break;
		flash_sweep_end(candidates->sweep);
		candidates->sweep = NULL;
	}
	return true;
}

BlockNumber
flash_likely_next_page(const FlashCandidates *candidates)
{
	const Pending *first = candidates->pending;
	ItemPointerData tid;

	if (candidates->pending_count == 0 || pending_source(candidates, first)->segment == NULL)
		return InvalidBlockNumber;
	tid = flash_segment_tid(pending_source(candidates, first)->segment,
							pending_row(candidates, first));
	return ItemPointerGetBlockNumber(&tid);
}

bool
flash_all_distances_are_nan(const FlashCandidates *candidates)
{
	return isinf(flash_key_distance(&candidates->query, 0));
}

bool
flash_candidates_used_device(const FlashCandidates *candidates)
{
	return candidates->used_device;
}

FlashStopReason
flash_candidates_stop(FlashCandidates *candidates, double *frontier)
{
	const Branch *branch = least_advanced(candidates);
	float key = branch ? branch->search.progress.frontier : INFINITY;
	bool has_pending = candidates->pending_count > 0;

	if (has_pending)
		key = fminf(key, candidates->pending->bound);
	*frontier = frontier_distance(candidates, key);

	if (branch == NULL && !has_pending && candidates->sweep == NULL)
		return FLASH_STOP_EXHAUSTED;
	if (flash_all_distances_are_nan(candidates))
		return FLASH_STOP_UNORDERED;
	if (flash_is_exact(&candidates->query))
		return FLASH_STOP_EXACT;
	return flash_probes > 0 && candidates->view->image.count > 0 ? FLASH_STOP_PROBES
																 : FLASH_STOP_RECALL;
}
