/*
 * checked_join.c
 *	  Joins by codes, and checks the candidates against the features that the segment keeps.
 *
 * A row's rank is the greater of its code's bound and its exact distance, and a query's matches are
 * the rows of the least rank.  So they do not depend on the order in which rows are checked, or on
 * how many more are checked than need be.  Ties go to the earlier row.  The exception is a tie
 * between different keys, such as all rows have for the inner product with a zero vector.
 *
 * A query checks its candidates in the order of their bounds, until the next cannot outrank its
 * last match.  Some queries need a few dozen, and others thousands.  Heaps that large are slow
 * until they have a limit, so the first round asks for few candidates.  A query that needs more
 * learns a limit from those, and starts again in the next round, which asks for many more.
 */
#include "core/join/code_join.h"
#include "core/join/match_heap.h"
#include "core/quantize/overlap.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* A limit is learned from this many checks for each match that is wanted. */
#define TRIALS_PER_MATCH 3

/* The more rows a further round would read, the more candidates the first one asks for. */
#define SPARE_CANDIDATES 24
#define ROWS_PER_SPARE_CANDIDATE 4096
#define MAX_SPARE_CANDIDATES 1024

#define GROWTH 16

/* A task ends after about this many features, which take a few milliseconds. */
#define FEATURES_PER_TASK (1U << 21)
#define FEATURES_PER_ROW 32

#define PREFETCHED_SIZE 1024

/* Further rounds may use this much, however little the resources have. */
#define MIN_MEMORY ((size_t) 1 << 20)

typedef enum Progress
{
	CHECKING,
	NEEDS_MORE,
	FINISHED
} Progress;

typedef struct QueryState
{
	Progress progress;
	uint32_t checked; /* of its candidates in this round */
	uint32_t count;	  /* of its matches, which are a heap until it has finished */
	double limit;
} QueryState;

typedef struct CheckedJoin
{
	FlashPendingJoin pending;
	FlashJoin join;
	const FlashResources *resources;
	uint32_t room; /* for each query's matches */
	QueryState *states;
	FlashMatch *matches;

	/* The join by codes that is under way, and the number that each of its queries has here. */
	FlashCodeJoin *part;
	uint32_t *numbers;

	size_t table_size;
	char *tables;	/* a FlashKeyTable for each thread */
	bool on_device; /* whether a device has joined any part */
} CheckedJoin;

static uint32_t
at_most_rows(const FlashSegment *segment, uint64_t count)
{
	return (uint32_t) FLASH_MIN(count, FLASH_MAX(segment->header->rows, 1));
}

static uint32_t
first_candidates(const FlashSegment *segment, uint64_t wanted)
{
	uint32_t spare = SPARE_CANDIDATES + segment->header->rows / ROWS_PER_SPARE_CANDIDATE;

	return at_most_rows(segment,
						wanted * TRIALS_PER_MATCH + FLASH_MIN(spare, MAX_SPARE_CANDIDATES));
}

/* The size of a join by codes allows for as many matches as candidates, which covers those here. */
uint32_t
flash_checked_join_block_size(const FlashSegment *segment, uint32_t wanted, size_t memory)
{
	return flash_code_join_block_size(segment, first_candidates(segment, wanted), memory);
}

/* Whether a row with this bound may still become one of a query's matches. */
static bool
may_match(const CheckedJoin *checked, size_t number, FlashMatch match)
{
	const QueryState *state = &checked->states[number];

	if (state->count < checked->room)
		return match.bound <= state->limit;
	return flash_matches_is_worse(checked->matches[number * checked->room], match);
}

static void
check_row(const CheckedJoin *checked, size_t number, const FlashQuery *query, FlashMatch match)
{
	QueryState *state = &checked->states[number];
	FlashMatch *heap = checked->matches + number * checked->room;
	FlashMeasure measure = flash_measure_features(
		query, flash_segment_features(checked->join.segment, match.row), state->limit);

	match.distance = measure.distance;
	match.bound = FLASH_MAX(match.bound, measure.bound);
	if (!may_match(checked, number, match))
		return;
	state->count = flash_matches_offer(heap, state->count, checked->room, match);
	if (state->count == checked->room)
		state->limit = heap->bound;
}

/* Prefetches the next candidate's features, and the row that locates those of the one after it. */
static void
prefetch_next(const FlashSegment *segment, const FlashJoinCandidate *next, uint32_t count)
{
	for (size_t i = 0; i < PREFETCHED_SIZE && count > 0; i += FLASH_CACHE_LINE)
		__builtin_prefetch((const char *) flash_segment_features(segment, next->row) + i);
	if (count > 1)
		__builtin_prefetch(flash_segment_row(segment, next[1].row));
}

static FlashQuery
prepare_query(const CheckedJoin *checked, size_t number, int thread)
{
	const FlashJoin *join = &checked->join;
	FlashShape shape = flash_features_shape(join->segment->header->shape);
	FlashQuery query;

	flash_prepare_features(&query, &shape, join->queries[number].features, join->metric,
						   checked->tables + thread * checked->table_size);
	query.rounding = join->rounding;
	return query;
}

/* Checks the candidates of the part's nth query, for as long as a task may last. */
static Progress
check_candidates(const CheckedJoin *checked, size_t n, int thread)
{
	const FlashSegment *segment = checked->join.segment;
	const FlashCodeJoin *part = checked->part;
	const FlashJoinCandidate *candidates = part->tiling.candidates + part->starts[n];
	uint32_t count = part->tiling.counts[n];
	size_t number = checked->numbers[n];
	QueryState *state = &checked->states[number];
	bool is_cut = flash_code_join_is_cut(part, n);
	FlashQuery by_code = flash_code_join_query(part, n);
	FlashQuery query;
	FlashMatch last;

	if (count == 0)
		return FINISHED;
	query = prepare_query(checked, number, thread);
	last = (FlashMatch){.bound = flash_key_distance(&by_code, candidates[count - 1].key),
						.row = candidates[count - 1].row};

	for (size_t spent = 0; state->checked < count; state->checked++)
	{
		const FlashJoinCandidate *next = &candidates[state->checked];
		FlashMatch match = {.bound = flash_key_distance(&by_code, next->key), .row = next->row};

		if (!may_match(checked, number, match))
			return FINISHED;

		/* The next round would check the remaining candidates again. */
		if (is_cut && state->checked / TRIALS_PER_MATCH >= checked->room &&
			may_match(checked, number, last))
			return NEEDS_MORE;
		if (spent > FEATURES_PER_TASK)
			return CHECKING;

		prefetch_next(segment, next + 1, count - state->checked - 1);
		check_row(checked, number, &query, match);
		spent += flash_segment_features(segment, match.row)->count + FEATURES_PER_ROW;
	}
	return is_cut && may_match(checked, number, last) ? NEEDS_MORE : FINISHED;
}

static void
check_query(void *argument, size_t task, int thread)
{
	const CheckedJoin *checked = argument;
	size_t number = checked->numbers[task];
	QueryState *state = &checked->states[number];

	if (state->progress != CHECKING)
		return;
	state->progress = check_candidates(checked, task, thread);
	if (state->progress == FINISHED)
		flash_matches_sort(checked->matches + number * checked->room, state->count);
}

/* Begins to join some of the queries by codes.  They lose the matches of any earlier round. */
static void
open_part(CheckedJoin *checked, uint32_t *numbers, uint32_t count, uint32_t candidates)
{
	FlashJoinQuery *queries = flash_alloc(count * sizeof(FlashJoinQuery));
	const FlashFeatures **features = flash_alloc(count * sizeof(FlashFeatures *));
	FlashJoin join = checked->join;

	for (uint32_t i = 0; i < count; i++)
	{
		QueryState *state = &checked->states[numbers[i]];

		*state = (QueryState){CHECKING, .limit = state->limit};
		queries[i] = join.queries[numbers[i]];
		queries[i].limit = state->limit;
		features[i] = queries[i].features;
	}
	join.wanted = candidates;
	join.count = count;
	join.queries = queries;

	checked->numbers = numbers;
	checked->part = flash_code_join_open(&join, checked->resources);
	checked->part->tiling.checks = (FlashTilingChecks){features, (float) join.rounding};
}

static bool
is_checking(const CheckedJoin *checked)
{
	for (uint32_t i = 0; i < checked->part->join.count; i++)
		if (checked->states[checked->numbers[i]].progress == CHECKING)
			return true;
	return false;
}

static void
finish_part(CheckedJoin *checked)
{
	FlashCodeJoin *part = checked->part;
	uint32_t most = 0;
	int threads;

	flash_code_join_wait(part);
	checked->on_device |= part->on_device;
	for (uint32_t i = 0; i < part->join.count; i++)
		most = FLASH_MAX(most, part->join.queries[i].features->count);
	checked->table_size = flash_round_up(flash_key_table_size(most), FLASH_CACHE_LINE);
	threads = (int) flash_afford_threads(checked->resources, checked->table_size);
	checked->tables = flash_alloc(threads * checked->table_size);

	while (is_checking(checked))
		flash_parallel_for(check_query, checked, part->join.count, threads);

	flash_free(checked->tables);
	flash_free((void *) part->tiling.checks.features);
	flash_free((void *) part->join.queries);
	flash_code_join_close(part);
}

/* Lists the queries that need more candidates, and returns their number. */
static uint32_t
list_unfinished(const CheckedJoin *checked, uint32_t *numbers)
{
	uint32_t count = 0;

	for (uint32_t number = 0; number < checked->join.count; number++)
		if (checked->states[number].progress == NEEDS_MORE)
			numbers[count++] = number;
	return count;
}

/* Joins the queries in as many parts as memory demands.  Bands could miss rows that set a limit. */
static void
run_further_round(CheckedJoin *checked, uint32_t *numbers, uint32_t count, uint32_t candidates)
{
	size_t memory = FLASH_MAX(checked->resources->memory / 2, MIN_MEMORY);
	uint32_t size =
		flash_code_join_size(checked->join.segment, candidates, sizeof(FlashJoinCandidate), memory);

	size = (uint32_t) flash_divide_up(count, flash_divide_up(count, size));
	for (uint32_t first = 0; first < count; first += size)
	{
		open_part(checked, numbers + first, FLASH_MIN(size, count - first), candidates);
		(void) flash_code_join_try_device(checked->part);
		finish_part(checked);
	}
}

static FlashMatches
collect_matches(const CheckedJoin *checked)
{
	size_t count = checked->join.count;
	FlashMatches result = {flash_alloc((count + 1) * sizeof(size_t)), checked->matches,
						   flash_alloc(count * sizeof(double)), .is_exact = true,
						   .on_device = checked->on_device};

	result.starts[0] = 0;
	for (size_t i = 0; i < count; i++)
	{
		const QueryState *state = &checked->states[i];
		bool is_cut = state->count == checked->join.wanted &&
					  state->count < checked->join.segment->header->rows;

		memmove(result.matches + result.starts[i], checked->matches + i * checked->room,
				state->count * sizeof(FlashMatch));
		result.starts[i + 1] = result.starts[i] + state->count;
		result.frontiers[i] = is_cut ? state->limit : INFINITY;
	}
	return result;
}

static FlashMatches
finish(FlashPendingJoin *pending)
{
	CheckedJoin *checked = (CheckedJoin *) pending;
	uint32_t candidates = checked->part->join.wanted;
	uint32_t *numbers = checked->numbers;
	FlashMatches result;

	finish_part(checked);
	for (uint32_t count; (count = list_unfinished(checked, numbers)) > 0;)
	{
		candidates = at_most_rows(checked->join.segment, (uint64_t) candidates * GROWTH);
		run_further_round(checked, numbers, count, candidates);
	}

	result = collect_matches(checked);
	flash_free(numbers);
	flash_free(checked->states);
	flash_free(checked);
	return result;
}

/*
 * A device that checks needs to return only the matches, and a few more rows to show that no other
 * ties with them.  The queries of a search within a radius have their limits from the start.
 */
static void
offer_to_device(const CheckedJoin *checked)
{
	FlashTiling *tiling = &checked->part->tiling;
	uint32_t on_cpu = tiling->params.wanted;

	tiling->params.wanted = FLASH_MIN(checked->room + checked->room / 8 + 2, on_cpu);
	if (checked->join.kept > 0)
		tiling->checks.trial_rows = FLASH_MIN(checked->room * TRIALS_PER_MATCH, on_cpu);
	if (!flash_code_join_try_device(checked->part))
		tiling->params.wanted = on_cpu;
}

FlashPendingJoin *
flash_checked_join_begin(const FlashJoin *join, const FlashResources *resources)
{
	CheckedJoin *checked = flash_alloc(sizeof(CheckedJoin));
	uint32_t *numbers = flash_alloc(join->count * sizeof(uint32_t));

	*checked = (CheckedJoin){{finish}, *join, resources, at_most_rows(join->segment, join->wanted)};
	checked->states = flash_alloc(join->count * sizeof(QueryState));
	checked->matches = flash_alloc((size_t) join->count * checked->room * sizeof(FlashMatch));
	for (uint32_t number = 0; number < join->count; number++)
	{
		numbers[number] = number;
		checked->states[number].limit = join->queries[number].limit;
	}

	open_part(checked, numbers, join->count, first_candidates(join->segment, join->wanted));
	if (!flash_code_join_try_bands(checked->part))
		offer_to_device(checked);
	return &checked->pending;
}
