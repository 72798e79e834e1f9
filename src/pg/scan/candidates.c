/*
 * candidates.c
 *	  Merges the candidates of an index's segments and of its newest pages.
 *
 * Each of these sources has a frontier: it has offered every row whose key is below that.  The
 * pending row with the least bound is handed out once no frontier is below its bound.  Until then,
 * the source with the least frontier is searched further.  A key is a float that grows with the
 * distance; see core/quantize/query.h.
 *
 * Some rows come from a sweep instead.  Those that bounds cannot place come before the merge, those
 * at NaN that a radius has cut off come after it, and a merge that has cost too much ends with a
 * sweep of all that is left.  These choices depend only on counts, so the order is repeatable.
 *
 * No row is handed out on the strength of a step that met damage.  The source is instead searched
 * again from the start, in its index pages.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "core/quantize/overlap.h"
#include "core/segment/checksum.h"
#include "pg/common/settings.h"
#include "pg/compaction/compaction.h"
#include "pg/gpu/device.h"
#include "pg/scan/branch.h"
#include "pg/scan/candidates.h"
#include "pg/scan/pending.h"
#include "pg/scan/sweep.h"
#include "pg/types/column.h"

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
	double tolerance; /* a row that is nearer by less than this share of a distance ties with it */
	float beyond;	  /* rows with this key or a greater one are outside the radius */

	FlashSweep *sweep; /* gives the next rows, unless it is NULL */
	int last_sweep;	   /* the kinds of row to sweep after the merge */
	bool is_deep;
	size_t expected; /* see flash_candidates_expect() */
	double cost;	 /* of the merge so far */

	FlashPendingRows pending;
	int branch_count; /* 0 once the merge is over */
	FlashBranch branches[FLEXIBLE_ARRAY_MEMBER];
};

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
	flash_pending_withdraw(&candidates->pending);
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
	size_t most_pending = candidates->memory / MEMORY_PARTS / sizeof(FlashPendingRow);
	double all_left = 1;

	for (int i = 0; i < candidates->branch_count; i++)
		all_left += (double) candidates->sources->each[i].left;

	for (int i = 0; i < candidates->branch_count; i++)
	{
		FlashSource *source = &candidates->sources->each[i];
		size_t share = (size_t) ((double) most_pending * (double) source->left / all_left);

		flash_branch_begin(&candidates->branches[i], source, &candidates->query,
						   Max(share, MIN_MOST_WANTED));
	}
}

/*
 * An inner product of sparse vectors has no more terms than the query.  The other distances have
 * those of the row too, which an approximate search by features takes to be about as many.
 */
double
flash_search_rounding(const FlashView *view, const FlashSearchRequest *request, uint32 count)
{
	double rounding = flash_column_rounding(view->index, &view->meta.shape, request->recall);

	if (view->meta.keeps_features &&
		(request->recall < 1 || request->metric == FLASH_INNER_PRODUCT))
		return Min(rounding, flash_float_rounding(2 * count));
	return rounding;
}

double
flash_tie_tolerance(const FlashMeta *meta, const FlashSearchRequest *request, double rounding)
{
	return meta->keeps_features && request->recall < 1 ? FLASH_TIE_TOLERANCE + 2 * rounding : 0;
}

FlashCandidates *
flash_candidates_begin(const FlashView *view, FlashSources *sources,
					   const FlashSearchRequest *request, const FlashValue *query, size_t memory)
{
	const FlashShape *shape = &view->meta.shape;
	FlashCandidates *candidates =
		palloc0(offsetof(FlashCandidates, branches) + sources->count * sizeof(FlashBranch));

	flash_query_prepare(&candidates->query, shape, query, request->metric, request->recall);
	candidates->query.rounding = flash_search_rounding(view, request, query->count);
	if (view->meta.version == FLASH_FEATURES_FORMAT && !flash_hashes_are_features(shape))
		flash_query_add_features(&candidates->query, query);
	candidates->tolerance = flash_tie_tolerance(&view->meta, request, candidates->query.rounding);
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
	candidates->pending = flash_pending_create(sources);
	candidates->branch_count = sources->count;

	plan_sweeps(candidates, request);
	begin_branches(candidates);
	return candidates;
}

/* Starts a branch again if its segment is damaged.  Returns whether it did. */
static bool
recover_branch(FlashCandidates *candidates, FlashBranch *branch)
{
	flash_source_recover(branch->source);
	if (branch->search.segment == branch->source->segment)
		return false;
	flash_pending_drop(&candidates->pending, branch->source);
	flash_branch_begin(branch, branch->source, &candidates->query,
					   branch->search.progress.most_wanted);
	return true;
}

static void
recover_branches(FlashCandidates *candidates)
{
	for (int i = 0; i < candidates->branch_count; i++)
		(void) recover_branch(candidates, &candidates->branches[i]);
}

void
flash_candidates_restrict(FlashCandidates *candidates, const FlashRowList *list)
{
	recover_branches(candidates);
	flash_pending_withdraw(&candidates->pending);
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

/* Converts a key for a trace, in which infinity means that no row is left. */
static double
frontier_distance(const FlashCandidates *candidates, float key)
{
	return isinf(key) ? key : flash_key_distance(&candidates->query, key);
}

/* Searches a source further, in order to move its frontier toward the key 'needed'. */
static void
advance(FlashCandidates *candidates, FlashBranch *branch, float needed)
{
	FlashTraceEntry trace = {RelationGetRelid(candidates->view->index),
							 .time = flash_trace_clock()};
	FlashGoal goal = {needed, INFINITY};
	FlashTopK found;
	bool goes_by_page;

	/* Rows beyond the cutoff of another source are of no use until that one is searched again. */
	for (int i = 0; i < candidates->branch_count; i++)
		if (&candidates->branches[i] != branch)
			goal.enough = Min(goal.enough, candidates->branches[i].search.progress.cutoff);
	if (goal.enough < needed || goal.enough > candidates->beyond)
		goal.enough = candidates->beyond;

	flash_progress_expect(&branch->search.progress, &candidates->query, candidates->expected);
	flash_branch_step(branch, goal, candidates->resources, candidates->memory / MEMORY_PARTS,
					  &found);

	candidates->cost += flash_branch_step_cost(branch);
	candidates->used_device |= branch->search.last.on_device;
	trace.segment = branch->source->segment ? (int) (branch - candidates->branches) + 1 : 0;
	if (trace.segment > 1 && !flash_is_exact(&candidates->query) && !branch->has_answered &&
		found.count > found.wanted / 2)
		flash_note_drift(&candidates->view->image, &candidates->branches[0].search.last);
	branch->has_answered |= found.count > 0;
	trace.frontier = frontier_distance(candidates, branch->search.progress.frontier);
	flash_trace_source_search(trace, branch->source, &branch->search, &found);

	goes_by_page = candidates->is_unordered && found.count > MAX_IN_BOUND_ORDER;
	flash_pending_add(&candidates->pending, branch->source, &found,
					  goes_by_page ? candidates->beyond : -INFINITY);
	if (found.candidates)
		pfree(found.candidates);
}

/* The branch with the least frontier, of those that have rows left. */
static FlashBranch *
least_advanced(FlashCandidates *candidates)
{
	FlashBranch *least = NULL;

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
	uint64 left = candidates->pending.count;

	for (int i = 0; i < candidates->branch_count; i++)
		if (!candidates->branches[i].search.progress.exhausted)
			left += candidates->branches[i].source->left;
	return candidates->cost >= (double) left * SWEPT_ROW_COST;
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
	double nearer;

	if (distance != NULL)
	{
		nearer = flash_least_tie(*distance, candidates->tolerance);
		distance = &nearer;
	}

	while (candidates->sweep == NULL)
	{
		FlashBranch *branch = least_advanced(candidates);
		bool has_pending = candidates->pending.count > 0;
		float first = flash_pending_bound(&candidates->pending);
		float needed = Min(first, candidates->beyond);
		float frontier = branch ? branch->search.progress.frontier : INFINITY;

		/* An unordered search takes any row that may be inside the radius. */
		bool will_do = candidates->is_unordered && first < candidates->beyond;

		CHECK_FOR_INTERRUPTS();
		if ((!will_do && frontier < needed && may_be_nearer(candidates, frontier, distance)) ||
			(branch && !has_pending && !limited))
		{
			if (distance)
				needed = fminf(needed, flash_distance_key(&candidates->query, *distance));
			if (candidates->is_deep && has_cost_a_sweep(candidates))
				end_merge(candidates, FLASH_SWEEP_VALUES);
			else if (!recover_branch(candidates, branch))
			{
				advance(candidates, branch, needed);
				(void) recover_branch(candidates, branch);
			}
		}
		else if (has_pending && (!limited || may_be_nearer(candidates, first, distance)))
		{
			candidates->cost += CANDIDATE_COST;
			if (flash_pending_take(&candidates->pending, heap_tid))
				return true;
			recover_branches(candidates);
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

bool
flash_measure_candidate(const FlashCandidates *candidates, uint32 most_features, double *distance)
{
	const FlashQuery *query = &candidates->query;
	const FlashSource *source = candidates->pending.last_source;
	uint32 row = (uint32) candidates->pending.last_row;
	const FlashFeatures *features;

	if (candidates->sweep != NULL || source->segment == NULL ||
		!flash_verify_row(source->segment, row))
		return false;
	if (flash_family(&query->shape)->measure != NULL)
	{
		*distance = flash_family(&query->shape)
						->measure(&query->shape, query->terms.metric,
								  flash_segment_hash(source->segment, row), query->hash);
		return !isnan(*distance) && !flash_source_is_damaged(source);
	}
	if (!flash_has_features(source->segment->header) ||
		!flash_verify_features(source->segment, row))
		return false;
	if (query->features != NULL)
		query = query->features;

	/* The cosine distance from a zero vector is NaN, which is left to the operator. */
	features = flash_segment_features(source->segment, row);
	if (features->count == 0 || query->hash->norm == 0 ||
		features->count + flash_hash_features(query->hash)->count > most_features)
		return false;
	*distance = flash_measure_features(query, features, INFINITY).distance;
	return !flash_source_is_damaged(source);
}

int
flash_upcoming_tids(const FlashCandidates *candidates, ItemPointerData *tids, int count)
{
	return flash_pending_tids(&candidates->pending, candidates->beyond, tids, count);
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
	const FlashBranch *branch = least_advanced(candidates);
	float key = branch ? branch->search.progress.frontier : INFINITY;
	bool has_pending = candidates->pending.count > 0;

	key = fminf(key, flash_pending_bound(&candidates->pending));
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
