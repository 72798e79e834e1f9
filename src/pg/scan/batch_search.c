/*
 * batch_search.c
 *	  Groups searches by their conditions, and joins each group with the scan's sources.
 *
 * A join only proposes candidates.  Each search still checks their visibility, tests its filter and
 * calls the operator.  So a group that cannot be joined, or whose segment is damaged, is simply
 * left without answers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/quantize/family.h"
#include "core/segment/extreme_rows.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/gpu/device.h"
#include "pg/scan/batch_search.h"
#include "pg/scan/candidates.h"
#include "pg/scan/memory_segment.h"
#include "pg/scan/query_hashes.h"
#include "pg/scan/scan.h"
#include "pg/scan/sweep.h"

/* No smaller group is joined.  A condition on filter columns costs a pass over their keys. */
#define MIN_GROUP 8
#define MIN_FILTERED_GROUP 32

/* On one thread, a join beats single searches once it has a query for every so many cells. */
#define CELLS_PER_QUERY 8

/* What a join saves on one query pays for a pass over so many rows. */
#define ROWS_PER_QUERY 2000

/* Every answer begins with the rows that the bounds cannot place, if there are no more of them. */
#define MAX_UNPLACED 8

/* The candidates that an answer has room for, besides twice the rows that are kept. */
#define SPARE_CANDIDATES 7

#define SEARCHES_PER_TASK 32

/* A source, as a join takes it.  The rows of pages are in a segment that has TIDs for its slots. */
typedef struct Part
{
	const FlashSource *source;
	const FlashSegment *segment;
	FlashAllowedRows allowed;
} Part;

/* Searches that have the same conditions, and what their joins share. */
typedef struct SearchGroup
{
	const FlashScanShared *shared;
	const FlashView *view;
	const FlashRowList *list;
	FlashResources resources;
	FlashPlannedSearch **searches;
	uint32 count;

	FlashSearchRequest request;
	uint32 kept;
	uint32 wanted;

	int unplaced_count;
	FlashFirstCandidate unplaced[MAX_UNPLACED];
	int part_count;
	Part *parts;
} SearchGroup;

/* The matches of some of a group's searches in one part. */
typedef struct Merge
{
	const Part *part;
	FlashPlannedSearch **searches;
	uint32 count;
	double rounding;
	FlashMatches matches;
	bool is_final;				/* the matches' distances are the operator's */
	size_t room;				/* the greatest of any answer's */
	FlashFirstCandidate *spare; /* so many for each thread */
} Merge;

/* The state of gathering the records of a source of pages. */
typedef struct PageRows
{
	const FlashSource *source;
	BlockNumber page;
	FlashGathering *gathering;
	bool overflows;
} PageRows;

FlashPlannedSearch *
flash_plan_search(IndexScanDesc scan, ScanKey keys, const FlashScanGoal *goal, uint32 expected)
{
	const FlashScanShared *shared = flash_scan_shared(scan);
	FlashShape shape = {.kind = shared->reranker->type->kind};
	IndexScanDescData keyed = *scan;
	FlashPlannedSearch *search = palloc(sizeof(FlashPlannedSearch));

	keyed.keyData = keys;
	keyed.orderByData = keys + scan->numberOfKeys;
	*search = (FlashPlannedSearch){flash_read_keys(&keyed, goal),
								   (goal->order & FLASH_ORDER_NULLS_FIRST) != 0};
	if (!search->keys.values || !OidIsValid(search->keys.distance))
		return NULL;

	search->room = Max(expected, MAX_UNPLACED);
	if (goal->approximate && search->keys.request.k > 0)
	{
		search->kept = expected;
		search->room = 2 * expected + SPARE_CANDIDATES;
		if (!shared->keeps_features)
			search->room += flash_family(&shape)->join_extra_wanted;
	}
	else if (!flash_has_radius(&search->keys.request))
		return NULL;

	search->answer.candidates = palloc(search->room * sizeof(FlashFirstCandidate));
	return search;
}

static int
compare_numbers(uint64 a, uint64 b)
{
	return (a > b) - (a < b);
}

static int
compare_conditions(const FlashCondition *a, const FlashCondition *b)
{
	if (a->column != b->column || a->takes_null != b->takes_null)
		return compare_numbers(2 * a->column + a->takes_null, 2 * b->column + b->takes_null);
	if (a->count != b->count)
		return compare_numbers(a->count, b->count);
	return memcmp(a->ranges, b->ranges, a->count * sizeof(FlashFilterKeyRange));
}

/* All that the searches of a group have in common, apart from their conditions. */
static uint64
kind_of_search(const FlashPlannedSearch *search)
{
	const FlashKeys *keys = &search->keys;

	return (uint64) keys->filter.count << 32 | keys->request.metric << 2 |
		   keys->request.keeps_nan << 1 | (search->kept > 0);
}

static int
compare_searches(const void *left, const void *right)
{
	const FlashPlannedSearch *a = *(FlashPlannedSearch *const *) left;
	const FlashPlannedSearch *b = *(FlashPlannedSearch *const *) right;
	int order = compare_numbers(kind_of_search(a), kind_of_search(b));

	for (uint32 i = 0; order == 0 && i < a->keys.filter.count; i++)
		order = compare_conditions(&a->keys.filter.conditions[i], &b->keys.filter.conditions[i]);
	return order;
}

/*
 * A join reads the codes of the cells that it probes, but each once for all its queries.  In LSH
 * tables it reads every code, and so does the verification of a file.
 */
static bool
is_worth_joining(const SearchGroup *group)
{
	const FlashImage *image = &group->view->image;
	double least = group->searches[0]->keys.filter.count > 0 ? MIN_FILTERED_GROUP : MIN_GROUP;

	for (int i = 0; i < image->count; i++)
	{
		const FlashSegmentHeader *header = image->mappings[i]->segment.header;

		flash_adopt_verification(image->mappings[i]);
		least = Max(least, (double) header->cells / CELLS_PER_QUERY / group->resources.threads);
		if (!image->mappings[i]->verifier.is_complete ||
			(flash_family(&header->shape)->has_symbols && !flash_has_lists(header)))
			least = Max(least, (double) header->rows / ROWS_PER_QUERY);
	}
	return group->count >= least;
}

/* Takes the rows that a search would sweep out of the sources.  Returns false if there are many. */
static bool
list_unplaced(SearchGroup *group, FlashSources *sources)
{
	FlashHash usual = {flash_stored_norm(1)};
	FlashQuery query = {.hash = &usual,
						.rounding = flash_search_rounding(group->view, &group->request, 1)};
	bool wants_nan = group->request.keeps_nan || group->request.nan_first;
	int kinds = 0;
	FlashSweep *sweep;
	ItemPointerData tid;

	if (query.rounding > 0 && (wants_nan || group->request.recall == 1))
		kinds |= FLASH_SWEEP_UNBOUNDED;
	if (wants_nan && group->request.metric == FLASH_COSINE)
		kinds |= FLASH_SWEEP_ZERO;
	if (kinds == 0)
		return true;

	sweep = flash_sweep_begin(sources, kinds, &query, 0);
	while (flash_sweep_next(sweep, &tid))
	{
		if (group->unplaced_count == MAX_UNPLACED)
			return false;
		group->unplaced[group->unplaced_count++] = (FlashFirstCandidate){-INFINITY, tid};
	}
	return true;
}

static void
gather_page(void *argument, const FlashSlot *slots, int count)
{
	PageRows *rows = argument;

	for (const FlashSlot *slot = slots; slot < slots + count && !rows->overflows; slot++)
	{
		ItemPointer tid = &slot->record->heap_tid;

		if (slot->hash == NULL || !flash_source_allows(rows->source, tid) ||
			flash_source_has_offered(rows->source, flash_page_row(rows->page, slot->number)))
			continue;
		rows->overflows = flash_gathering_is_full(rows->gathering);
		if (!rows->overflows)
			flash_gather_record(
				rows->gathering, slot,
				flash_slot_number(ItemPointerGetBlockNumber(tid), ItemPointerGetOffsetNumber(tid)));
	}
}

/* Returns NULL if the rows do not fit in memory. */
static const FlashSegment *
segment_of_pages(const SearchGroup *group, const FlashSource *source)
{
	const FlashMeta *meta = &group->view->meta;
	FlashReader reader = source->reader;
	PageRows rows = {source, .gathering =
								 flash_gathering_begin(meta, meta->keeps_features, source->left + 1,
													   group->resources.memory / 2)};

	reader.wants_features = true;
	for (; rows.page < source->blocks.count && !rows.overflows; rows.page++)
		flash_visit_block(&reader, flash_nth_block(&source->blocks, rows.page), gather_page, &rows);
	return rows.overflows ? NULL : flash_gathering_finish(rows.gathering, group->resources, true);
}

static bool
add_part(SearchGroup *group, FlashSource *source)
{
	Part part = {source, source->segment, source->allowed};

	if (source->left == 0)
		return true;
	if (source->segment == NULL)
		part.segment = segment_of_pages(group, source);
	else if (!source->mapping->verifier.is_complete &&
			 !flash_verify_mapping(unconstify(FlashMapping *, source->mapping),
								   group->resources.threads))
		return false;
	else if (flash_deleted_rows(source->mapping) > 0 || group->unplaced_count > 0)
		part.allowed.bitmap = flash_source_unoffered(source);

	if (part.segment != NULL && part.segment->header->rows > 0)
		group->parts[group->part_count++] = part;
	return part.segment != NULL;
}

/* Returns false if some source cannot be joined. */
static bool
list_parts(SearchGroup *group)
{
	const FlashFilter *filter = &group->searches[0]->keys.filter;
	FlashSources *sources = flash_sources_create(group->view, filter->count > 0 ? filter : NULL);

	if (group->list != NULL)
		flash_sources_restrict(sources, group->list);
	if (!list_unplaced(group, sources))
		return false;

	group->parts = palloc(sources->count * sizeof(Part));
	for (int i = 0; i < sources->count; i++)
		if (!add_part(group, &sources->each[i]))
			return false;
	return true;
}

/* Returns false for a row that VACUUM has removed. */
static bool
candidate_of(const Merge *merge, const FlashMatch *match, FlashFirstCandidate *candidate)
{
	const Part *part = merge->part;
	uint64 slot;

	*candidate = (FlashFirstCandidate){merge->is_final ? match->distance : match->bound,
									   .is_exact = merge->is_final};
	if (part->source->segment != NULL)
		return flash_source_tid(part->source, match->row, &candidate->tid);

	slot = flash_segment_row(part->segment, match->row)->slot;
	ItemPointerSet(&candidate->tid, flash_slot_block(slot), flash_slot_offset(slot));
	return true;
}

/* Keeps the candidates with the least bounds, of those that no frontier precedes. */
static void
merge_matches(const Merge *merge, uint32 number, FlashFirstCandidate *earlier)
{
	FlashPlannedSearch *search = merge->searches[number];
	FlashFirstAnswer *answer = &search->answer;
	const FlashMatch *match = merge->matches.matches + merge->matches.starts[number];
	const FlashMatch *end = merge->matches.matches + merge->matches.starts[number + 1];
	const FlashFirstCandidate *earlier_end = earlier + answer->count;

	for (const FlashMatch *ahead = match; ahead < end; ahead++)
		__builtin_prefetch(flash_segment_row(merge->part->segment, ahead->row));
	memcpy(earlier, answer->candidates, answer->count * sizeof(FlashFirstCandidate));
	answer->frontier = Min(answer->frontier, merge->matches.frontiers[number]);
	answer->used_device |= merge->matches.on_device;

	for (answer->count = 0; match < end || earlier < earlier_end;)
	{
		FlashFirstCandidate next;

		if (match == end || (earlier < earlier_end && earlier->bound <= match->bound))
			next = *earlier++;
		else if (!candidate_of(merge, match++, &next))
			continue;

		if (answer->count == search->room || next.bound > answer->frontier)
			answer->frontier = Min(answer->frontier, next.bound);
		else
			answer->candidates[answer->count++] = next;
	}
}

static void
merge_some(void *argument, size_t task, int thread)
{
	const Merge *merge = argument;

	for (uint32 i = task * SEARCHES_PER_TASK; i < Min(merge->count, (task + 1) * SEARCHES_PER_TASK);
		 i++)
		merge_matches(merge, i, merge->spare + thread * merge->room);
}

static bool
distances_are_final(const SearchGroup *group, const FlashJoin *join)
{
	const FlashReranker *reranker = group->shared->reranker;
	uint64 most = 0;

	if (flash_is_lossless(&join->segment->header->shape))
		return true;
	for (uint32 i = 0; i < join->count; i++)
		most = Max(most, join->queries[i].features->count);
	return reranker->type->float_terms == 0 &&
		   most + join->segment->header->features.most <= reranker->max_final_features;
}

static void
join_with_part(const SearchGroup *group, const Part *part, const FlashJoinQuery *queries,
			   Merge merge)
{
	const FlashSource *source = part->source;
	FlashResources resources = group->resources;
	size_t tasks = flash_divide_up(merge.count, SEARCHES_PER_TASK);
	FlashJoin join = {.segment = part->segment,
					  .allowed = part->allowed,
					  .metric = group->request.metric,
					  .recall = group->request.recall,
					  .wanted = group->wanted,
					  .kept = group->kept,
					  .count = merge.count,
					  .queries = queries,
					  .rounding = merge.rounding};

	/* The service knows only the segments that are files. */
	if (source->segment == NULL)
		resources.device = NULL;
	merge.part = part;
	merge.matches = flash_join(&join, &resources);
	merge.is_final = merge.matches.is_exact && distances_are_final(group, &join);

	/* Only the backend can read the index's pages. */
	if (source->segment == NULL || source->has_tids)
		flash_parallel_for(merge_some, &merge, tasks, resources.threads);
	else
		for (size_t task = 0; task < tasks; task++)
			merge_some(&merge, task, 0);
	flash_matches_free(&merge.matches);
}

/* Hashes the queries, and leaves out those whose searches have to raise an error or to sweep. */
static FlashJoinQuery *
prepare_queries(const SearchGroup *group, Merge *merge)
{
	const FlashMeta *meta = &group->view->meta;
	FlashValue *values = flash_alloc(merge->count * sizeof(FlashValue));
	FlashPlannedSearch **searches = flash_alloc(merge->count * sizeof(FlashPlannedSearch *));
	FlashJoinQuery *queries;
	uint32 longest = 0;
	uint32 count = 0;

	for (uint32 i = 0; i < merge->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		searches[count] = merge->searches[i];
		values[count] = group->shared->reranker->type->read(searches[count]->keys.query);
		longest = Max(longest, values[count].count);
		count += values[count].dimensions == meta->shape.dimensions;
	}
	queries = flash_hash_queries(&meta->shape, meta->keeps_features, values, count,
								 group->resources.threads);

	*merge = (Merge){.searches = searches,
					 .rounding = flash_search_rounding(group->view, &group->request, longest),
					 .room = group->wanted};
	for (uint32 i = 0; i < count; i++)
	{
		if (flash_is_extreme_norm(queries[i].hash->norm))
			continue;
		if (flash_has_radius(&searches[i]->keys.request))
			queries[i].limit = searches[i]->keys.request.radius;
		queries[merge->count] = queries[i];
		searches[merge->count++] = searches[i];
	}
	merge->spare =
		flash_alloc(group->resources.threads * merge->room * sizeof(FlashFirstCandidate));
	return queries;
}

static void
answer_some(const SearchGroup *group, FlashPlannedSearch **searches, uint32 count)
{
	Merge merge = {.searches = searches, .count = count};
	const FlashJoinQuery *queries = prepare_queries(group, &merge);

	for (uint32 i = 0; i < merge.count; i++)
	{
		FlashFirstAnswer *answer = &merge.searches[i]->answer;

		answer->count = group->unplaced_count;
		memcpy(answer->candidates, group->unplaced, answer->count * sizeof(FlashFirstCandidate));
		answer->likely = merge.searches[i]->kept > 0 ? merge.searches[i]->kept : PG_UINT32_MAX;
		answer->frontier = INFINITY;
		answer->recall = group->request.recall;
		answer->tolerance =
			flash_tie_tolerance(&group->view->meta, &group->request, merge.rounding);
		answer->list = group->list != NULL ? group->shared->list_number : 0;
	}
	for (const Part *part = group->parts; part < group->parts + group->part_count; part++)
	{
		join_with_part(group, part, queries, merge);
		if (flash_source_is_damaged(part->source))
			return;
	}
	for (uint32 i = 0; i < merge.count; i++)
		merge.searches[i]->is_answered = true;
}

/* Sets what the joins ask for.  Returns false if the searches have to begin with NULLs. */
static bool
make_request(SearchGroup *group)
{
	const FlashPlannedSearch *first = group->searches[0];
	const FlashMeta *meta = &group->view->meta;

	group->request = first->keys.request;
	if (first->kept > 0)
		group->request.recall = flash_search_recall(group->view->index, meta);
	for (uint32 i = 0; i < group->count; i++)
	{
		group->kept = Max(group->kept, group->searches[i]->kept);
		group->wanted = Max(group->wanted, group->searches[i]->room);
	}
	return !(first->has_nulls_first && first->keys.nulls && meta->has_nulls);
}

static void
answer_group(SearchGroup *group)
{
	uint32 size = group->count;
	MemoryContext context;

	if (!is_worth_joining(group) || !make_request(group) || !list_parts(group))
		return;

	for (const Part *part = group->parts; part < group->parts + group->part_count; part++)
		size =
			Min(size, flash_join_block_size(part->segment, group->wanted, group->resources.memory));
	size = flash_divide_up(group->count, flash_divide_up(group->count, size));

	context = AllocSetContextCreate(CurrentMemoryContext, "flash join", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	for (uint32 first = 0; first < group->count; first += size)
	{
		answer_some(group, group->searches + first, Min(size, group->count - first));
		MemoryContextReset(context);
	}
}

void
flash_answer_searches(IndexScanDesc scan, FlashPlannedSearch **searches, uint32 count,
					  bool uses_list, size_t memory)
{
	const FlashScanShared *shared = flash_scan_shared(scan);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash batch search", ALLOCSET_SMALL_SIZES);
	MemoryContext group_context =
		AllocSetContextCreate(context, "flash group", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SearchGroup all = {shared, shared->view, uses_list ? shared->list : NULL, flash_resources()};

	all.resources.memory = memory;
	if (all.list == NULL)
	{
		FlashMeta meta = flash_read_meta(scan->indexRelation);

		all.view = flash_view_create(scan->indexRelation, &meta, NULL);
	}

	qsort(searches, count, sizeof(FlashPlannedSearch *), compare_searches);
	for (uint32 first = 0; first < count && all.view->meta.shape.dimensions != 0;)
	{
		SearchGroup group = all;

		group.searches = searches + first;
		for (; first < count && compare_searches(group.searches, &searches[first]) == 0; first++)
			group.count++;
		MemoryContextSwitchTo(group_context);
		answer_group(&group);
		MemoryContextSwitchTo(context);
		MemoryContextReset(group_context);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
