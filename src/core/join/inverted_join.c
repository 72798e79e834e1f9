/*
 * inverted_join.c
 *	  Searches the lists for each query in turn, on threads.
 */
#include "core/join/inverted_join.h"

#include "core/inverted/max_score.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define QUERIES_PER_TASK 8

typedef struct ListJoin
{
	const FlashJoin *join;
	uint32_t wanted;
	uint32_t most_features;
	size_t room_size;
	char *rooms; /* one for each thread */
	FlashMatches matches;
} ListJoin;

static void
join_query(const ListJoin *job, size_t number, char *room)
{
	const FlashJoin *join = job->join;
	const FlashJoinQuery *given = &join->queries[number];
	FlashTopK best = {job->wanted, .limit = FLT_MAX, .candidates = (FlashCandidate *) room};
	FlashListTerm *terms = (FlashListTerm *) (best.candidates + job->wanted);
	FlashMatch *matches = job->matches.matches + number * job->wanted;
	FlashListScope scope = {join->allowed, .self = given->self, .is_on_thread = true};
	FlashListQuery lists;
	FlashQuery query;

	flash_prepare_features(&query, &join->segment->header->shape, flash_hash_features(given->hash),
						   join->metric, terms + job->most_features);
	query.rounding = join->rounding;
	if (given->limit < INFINITY)
		best.limit =
			nextafterf(flash_distance_key(&query, nextafter(given->limit, INFINITY)), -INFINITY);
	if (join->looks_ahead && given->self != FLASH_NO_ROW)
		scope.first_row = given->self + 1;

	lists = flash_list_query(join->segment, &query, terms);
	if (join->metric != FLASH_COSINE || query.hash->norm > 0)
		(void) flash_search_lists(&lists, &scope, &best);

	flash_heap_sort(best.candidates, best.count);
	for (size_t i = 0; i < best.count; i++)
	{
		double bound = flash_key_distance(&query, best.candidates[i].key);

		matches[i] = (FlashMatch){bound, bound, (uint32_t) best.candidates[i].row};
	}
	job->matches.starts[number + 1] = best.count;
	job->matches.frontiers[number] =
		best.count == join->wanted ? matches[best.count - 1].bound : INFINITY;
}

static void
join_some(void *argument, size_t task, int thread)
{
	const ListJoin *job = argument;
	size_t end = FLASH_MIN(job->join->count, (task + 1) * QUERIES_PER_TASK);

	for (size_t i = task * QUERIES_PER_TASK; i < end; i++)
		join_query(job, i, job->rooms + thread * job->room_size);
}

FlashMatches
flash_join_lists(const FlashJoin *join, const FlashResources *resources)
{
	ListJoin job = {join, FLASH_MIN(join->wanted, join->segment->header->rows + 1)};
	FlashMatches *result = &job.matches;
	uint32_t threads;

	for (uint32_t i = 0; i < join->count; i++)
		job.most_features =
			FLASH_MAX(job.most_features, flash_hash_features(join->queries[i].hash)->count);
	job.room_size = flash_round_up(job.wanted * sizeof(FlashCandidate) +
									   job.most_features * sizeof(FlashListTerm) +
									   flash_key_table_size(job.most_features),
								   FLASH_CACHE_LINE);
	threads = flash_afford_threads(resources, job.room_size);
	job.rooms = flash_alloc(threads * job.room_size);
	*result = (FlashMatches){flash_alloc((join->count + 1) * sizeof(size_t)),
							 flash_alloc((size_t) join->count * job.wanted * sizeof(FlashMatch)),
							 flash_alloc(join->count * sizeof(double))};
	flash_parallel_for(join_some, &job, flash_divide_up(join->count, QUERIES_PER_TASK),
					   (int) threads);

	result->starts[0] = 0;
	for (size_t i = 0; i < join->count; i++)
	{
		memmove(result->matches + result->starts[i], result->matches + i * job.wanted,
				result->starts[i + 1] * sizeof(FlashMatch));
		result->starts[i + 1] += result->starts[i];
	}
	flash_free(job.rooms);
	return *result;
}
