/*
 * inverted_join.c
 *	  Searches the lists for each query in turn, on threads.
 *
 * A search prunes by keys, which are floats.  Its candidates are ranked here instead, by their
 * exact distances, and the last match gives the search its limit.
 *
 * A thread can neither allocate nor be interrupted.  So a query that has too many features or
 * postings is put off, and is run by the caller's thread afterwards.
 */
#include "core/join/inverted_join.h"

#include "core/inverted/max_score.h"
#include "core/join/match_heap.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* Reading this many postings takes about a tenth of a second. */
#define MAX_TASK_POSTINGS ((uint64_t) 1 << 26)

/* Joining a query with a row's code takes about as long as reading this many postings. */
#define POSTINGS_PER_CODE 8

/* So many candidates wait while their features are prefetched. */
#define QUEUE_SIZE 16

/* Stands for the number of a query's matches until it has been run. */
#define PUT_OFF UINT32_MAX

typedef struct ListJoin
{
	const FlashJoin *join;
	FlashShape shape;	 /* of the queries' features */
	uint32_t wanted;	 /* at most the segment's rows */
	uint32_t *counts;	 /* of each query's matches */
	FlashMatch *matches; /* 'wanted' for each query */

	size_t room_size;
	char *rooms; /* one for each thread, for a query's terms and its FlashKeyTable */
} ListJoin;

/* The matches of one query, while it is searched for. */
typedef struct Ranking
{
	FlashListReceiver receiver;
	const ListJoin *job;
	FlashQuery query;
	double limit;
	FlashTopK best; /* has no candidates, and only tells the search its limit */

	uint32_t count;
	FlashMatch *heap;

	uint32_t queued;
	uint32_t queue[QUEUE_SIZE];
} Ranking;

static size_t
room_size(const FlashJoinQuery *query)
{
	uint32_t count = query->features->count;

	return flash_round_up(count * sizeof(FlashListTerm) + flash_key_table_size(count),
						  FLASH_CACHE_LINE);
}

/*
 * The greatest distance at which a row is worth more than one at this distance.  Many rows may tie,
 * and a search can skip them only if this is less by more than the rounding of a key.
 */
static double
next_nearer(const Ranking *ranking, double distance)
{
	const FlashJoin *join = ranking->job->join;
	double margin = join->recall < 1 && join->kept > 0 ? fabs(distance) * FLASH_TIE_TOLERANCE : 0;

	/* Both distances are fractions, with denominators of at most the query's size / (1 - it). */
	if (join->metric == FLASH_JACCARD)
	{
		double inverse = (1 - distance) / FLASH_MAX(ranking->query.hash->norm, 1.0F);

		margin = FLASH_MAX(margin, inverse * inverse / 2);
	}
	return nextafter(distance - margin, -INFINITY);
}

static void
rank_queue(FlashListReceiver *receiver)
{
	Ranking *ranking = (Ranking *) receiver;
	const ListJoin *job = ranking->job;
	bool has_changed = false;

	for (uint32_t i = 0; i < ranking->queued; i++)
	{
		uint32_t row = ranking->queue[i];
		FlashMeasure measure = flash_measure_features(
			&ranking->query, flash_segment_features(job->join->segment, row), ranking->limit);

		if (measure.bound > ranking->limit)
			continue;
		ranking->count = flash_matches_offer(ranking->heap, ranking->count, job->wanted,
											 (FlashMatch){measure.distance, measure.bound, row});
		if (ranking->count == job->wanted)
		{
			ranking->limit = ranking->heap->bound;
			has_changed = true;
		}
	}
	ranking->queued = 0;
	if (has_changed)
		ranking->best.limit =
			flash_limit_key(&ranking->query, next_nearer(ranking, ranking->limit));
}

static void
queue_row(FlashListReceiver *receiver, uint32_t row)
{
	Ranking *ranking = (Ranking *) receiver;
	const FlashSegment *segment = ranking->job->join->segment;

	if (!flash_verify_features(segment, row))
		return;
	if (ranking->queued == QUEUE_SIZE)
		rank_queue(receiver);
	flash_prefetch_features(segment, row);
	ranking->queue[ranking->queued++] = row;
}

/* Returns the number of matches, or PUT_OFF. */
static uint32_t
join_query(const ListJoin *job, size_t number, void *room, bool is_on_thread)
{
	const FlashJoin *join = job->join;
	const FlashJoinQuery *given = &join->queries[number];
	const FlashFeatures *features = given->features;
	FlashListTerm *terms = room;
	Ranking ranking = {{queue_row, rank_queue},
					   job,
					   .limit = given->limit,
					   .heap = job->matches + number * job->wanted};
	FlashListScope scope = {
		.allowed = join->allowed,
		.first_row = join->looks_ahead && given->self != FLASH_NO_ROW ? given->self + 1 : 0,
		.self = given->self,
		.is_on_thread = is_on_thread,
		.receiver = &ranking.receiver,
	};
	FlashListQuery lists;

	flash_prepare_features(&ranking.query, &job->shape, features, join->metric,
						   terms + features->count);
	ranking.query.rounding = join->rounding;
	ranking.best = (FlashTopK){job->wanted, .limit = flash_limit_key(&ranking.query, given->limit)};
	if (ranking.best.limit == -INFINITY)
		return 0;

	lists = flash_list_query(join->segment, &ranking.query, terms);
	if (is_on_thread && lists.postings > MAX_TASK_POSTINGS)
		return PUT_OFF;
	(void) flash_search_lists(&lists, &scope, &ranking.best);
	flash_matches_sort(ranking.heap, ranking.count);
	return ranking.count;
}

static void
join_on_thread(void *argument, size_t number, int thread)
{
	const ListJoin *job = argument;

	job->counts[number] = room_size(&job->join->queries[number]) <= job->room_size
							  ? join_query(job, number, job->rooms + thread * job->room_size, true)
							  : PUT_OFF;
}

static void
join_short_queries(ListJoin *job, const FlashResources *resources)
{
	const FlashJoin *join = job->join;

	for (uint32_t i = 0; i < join->count; i++)
	{
		size_t size = room_size(&join->queries[i]);

		if (size <= resources->memory / resources->threads)
			job->room_size = FLASH_MAX(job->room_size, size);
	}
	job->rooms = flash_alloc(resources->threads * job->room_size);
	flash_parallel_for(join_on_thread, job, join->count, resources->threads);
	flash_free(job->rooms);
}

static void
join_long_queries(const ListJoin *job)
{
	for (uint32_t i = 0; i < job->join->count; i++)
	{
		void *room;

		if (job->counts[i] != PUT_OFF)
			continue;
		flash_check_interrupts();
		room = flash_alloc(room_size(&job->join->queries[i]));
		job->counts[i] = join_query(job, i, room, false);
		flash_free(room);
	}
}

static FlashMatches
collect_matches(const ListJoin *job)
{
	size_t count = job->join->count;
	FlashMatches result = {flash_alloc((count + 1) * sizeof(size_t)), job->matches,
						   flash_alloc(count * sizeof(double)), .is_exact = true};

	result.starts[0] = 0;
	for (size_t i = 0; i < count; i++)
	{
		const FlashMatch *own = job->matches + i * job->wanted;
		uint32_t found = job->counts[i];

		result.frontiers[i] = found == job->join->wanted ? own[found - 1].bound : INFINITY;
		memmove(result.matches + result.starts[i], own, found * sizeof(FlashMatch));
		result.starts[i + 1] = result.starts[i] + found;
	}
	return result;
}

bool
flash_join_favours_lists(const FlashJoin *join)
{
	const FlashSegmentHeader *header = join->segment->header;
	uint64_t limit = (uint64_t) join->count * header->rows * POSTINGS_PER_CODE;
	uint64_t postings = 0;

	if (!flash_has_secondary_lists(header))
		return flash_has_lists(header);
	for (uint32_t i = 0; i < join->count && postings < limit; i++)
	{
		if (join->queries[i].features == NULL)
			return false;
		flash_check_interrupts();
		postings +=
			flash_count_postings(join->segment, join->queries[i].features, limit - postings);
	}
	return postings < limit;
}

FlashMatches
flash_join_lists(const FlashJoin *join, const FlashResources *resources)
{
	const FlashSegmentHeader *header = join->segment->header;
	ListJoin job = {join, flash_features_shape(header->shape),
					FLASH_MIN(join->wanted, FLASH_MAX(header->rows, 1))};
	FlashMatches result;

	job.counts = flash_alloc(join->count * sizeof(uint32_t));
	job.matches = flash_alloc((size_t) join->count * job.wanted * sizeof(FlashMatch));
	join_short_queries(&job, resources);
	join_long_queries(&job);

	result = collect_matches(&job);
	flash_free(job.counts);
	return result;
}
