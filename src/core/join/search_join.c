/*
 * search_join.c
 *	  Joins by searching the segment for each query in turn, for the kinds of value without tiles.
 *
 * Short searches run on threads, one query on each.  A long one could not be interrupted there, so
 * those are run by the caller's thread, and share out their own work or send it to a device.
 */
#include "core/join/join_method.h"
#include "core/join/match_heap.h"
#include "core/structure/registry.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* A thread scans this many bytes in about a tenth of a second. */
#define MAX_THREAD_SCAN ((size_t) 1 << 30)

/* A search of cells is taken to read no more than a scan of this share of the rows does. */
#define CELLS_SHARE 0.25

#define QUERIES_PER_TASK 8
#define BYTES_PER_TASK ((size_t) 64 << 20)

typedef struct SearchJoin
{
	const FlashJoin *join;
	const FlashTopMethod *method;
	uint32_t wanted; /* at most the segment's rows */
	FlashMatches
		result; /* with room for 'wanted' matches for each query, and their counts as starts */

	size_t task_queries;
	size_t operand_size;
	size_t room_size; /* for a thread's candidates, its operand and its method */
	char *rooms;
} SearchJoin;

/* A search also finds the query's own row, which is then left out. */
static size_t
candidates_size(uint32_t wanted)
{
	return ((size_t) wanted + 1) * sizeof(FlashCandidate);
}

static FlashMatch
match_of(const FlashJoin *join, const FlashQuery *query, FlashCandidate candidate)
{
	const FlashFamily *family = flash_family(&query->shape);
	double distance =
		family->is_lossless
			? family->measure(&query->shape, join->metric,
							  flash_segment_hash(join->segment, candidate.row), query->hash)
			: flash_key_distance(query, candidate.bound);

	return (FlashMatch){distance, distance, (uint32_t) candidate.row};
}

/* Keeps the query's nearest candidates as its matches, and sets its frontier. */
static void
keep_matches(const SearchJoin *job, size_t number, const FlashQuery *query, const FlashTopK *best)
{
	const FlashJoinQuery *given = &job->join->queries[number];
	FlashMatch *matches = job->result.matches + number * job->wanted;
	double frontier = flash_topk_is_full(best) ? flash_key_distance(query, best->limit) : INFINITY;
	uint32_t count = 0;

	for (size_t i = 0; i < best->count; i++)
	{
		FlashMatch match = match_of(job->join, query, best->candidates[i]);

		if (match.row == given->self || match.bound > given->limit)
			continue;
		if (count == job->wanted)
			frontier = fmin(frontier, fmax(match.bound, matches->bound));
		count = flash_matches_offer(matches, count, job->wanted, match);
	}
	flash_matches_sort(matches, count);
	job->result.starts[number + 1] = count;
	job->result.frontiers[number] = frontier;
}

/* 'resources' is NULL on a thread.  Returns whether a device took part. */
static bool
join_query(const SearchJoin *job, size_t number, char *room, const FlashResources *resources)
{
	const FlashJoin *join = job->join;
	const FlashJoinQuery *given = &join->queries[number];
	char *operand = room + candidates_size(job->wanted);
	FlashTopK best = {job->wanted + 1, .candidates = (FlashCandidate *) room};
	FlashQuery query;
	FlashTopSearch search = {
		{join->segment, &query, join->allowed},
		.first_row = join->looks_ahead && given->self != FLASH_NO_ROW ? given->self + 1 : 0,
		.resources = resources,
		.room = operand + job->operand_size,
	};

	flash_query_of_hash(&query, &join->segment->header->shape, given->hash, join->metric,
						join->recall, operand);
	query.rounding = join->rounding;
	if (join->trusts_estimates)
		query.terms.spread = 0;
	best.limit = flash_limit_key(&query, given->limit);

	job->method->search(&search, &best);
	keep_matches(job, number, &query, &best);
	return search.step.on_device;
}

static void
join_on_thread(void *argument, size_t task, int thread)
{
	const SearchJoin *job = argument;
	FlashWindow part = flash_nth_part((FlashWindow){0, job->join->count}, job->task_queries, task);

	for (uint32_t number = part.first; number < flash_window_end(part); number++)
		(void) join_query(job, number, job->rooms + thread * job->room_size, NULL);
}

/* The bytes that one search scans. */
static size_t
search_size(const SearchJoin *job)
{
	double share = job->method == &flash_scan_method ? 1 : CELLS_SHARE;

	return (size_t) (share * (double) flash_segment_scan_size(job->join->segment));
}

static bool
runs_on_threads(const SearchJoin *job, const FlashResources *resources)
{
	const FlashSegment *segment = job->join->segment;

	if (!job->method->may_run_on_thread || flash_hashes_are_features(&segment->header->shape) ||
		search_size(job) > MAX_THREAD_SCAN)
		return false;
	return job->method != &flash_scan_method || !flash_scans_on_device(segment, resources);
}

static void
run_searches(SearchJoin *job, const FlashResources *resources)
{
	const FlashJoin *join = job->join;
	bool is_threaded = runs_on_threads(job, resources);
	uint32_t threads;

	for (uint32_t i = 0; i < join->count; i++)
	{
		size_t size = flash_operand_size(&join->segment->header->shape, join->queries[i].hash);

		job->operand_size = FLASH_MAX(job->operand_size, size);
	}
	job->room_size = flash_round_up(candidates_size(job->wanted) + job->operand_size +
										job->method->room_size(join->segment),
									FLASH_CACHE_LINE);
	job->task_queries = FLASH_MIN(BYTES_PER_TASK / (search_size(job) + 1) + 1, QUERIES_PER_TASK);
	threads = is_threaded ? flash_afford_threads(resources, job->room_size) : 1;
	job->rooms = flash_alloc(threads * job->room_size);

	if (is_threaded)
		flash_parallel_for(join_on_thread, job, flash_divide_up(join->count, job->task_queries),
						   (int) threads);
	for (uint32_t number = 0; number < join->count && !is_threaded; number++)
	{
		flash_check_interrupts();
		job->result.on_device |= join_query(job, number, job->rooms, resources);
	}
	flash_free(job->rooms);
}

uint32_t
flash_search_join_block_size(uint32_t wanted, size_t memory)
{
	size_t each = wanted * sizeof(FlashMatch) + sizeof(size_t) + sizeof(double);

	return (uint32_t) FLASH_MAX(FLASH_MIN(memory / each, INT32_MAX), 1);
}

FlashMatches
flash_join_by_searches(const FlashJoin *join, const FlashResources *resources)
{
	const FlashSegmentHeader *header = join->segment->header;
	const FlashTopMethod *method = flash_structure(header)->top_method;
	SearchJoin job = {join, method != NULL && join->recall < 1 ? method : &flash_scan_method,
					  FLASH_MIN(join->wanted, FLASH_MAX(header->rows, 1))};
	FlashMatches *result = &job.result;

	*result = (FlashMatches){flash_alloc((join->count + (size_t) 1) * sizeof(size_t)),
							 flash_alloc((size_t) join->count * job.wanted * sizeof(FlashMatch)),
							 flash_alloc(join->count * sizeof(double)),
							 .is_exact = flash_is_lossless(&header->shape)};
	run_searches(&job, resources);

	result->starts[0] = 0;
	for (size_t i = 0; i < join->count; i++)
	{
		memmove(result->matches + result->starts[i], result->matches + i * job.wanted,
				result->starts[i + 1] * sizeof(FlashMatch));
		result->starts[i + 1] += result->starts[i];
	}
	return job.result;
}
