/*
 * nearest.c
 *	  Reranks matches in the order of their bounds, until none can be nearer than the kth.
 *
 * All queries of a join advance together, in passes, so that a pass's rows can be fetched page by
 * page and reranked on threads.  The first pass takes the matches that the estimates say are
 * likely to be needed.  Each further pass takes those that the exact distances leave in doubt.
 * If the matches' distances are final, a pass only checks that their rows are visible.  If all
 * values are in memory, no pass needs the backend, and a thread takes a query through all of them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/join/nearest.h"
#include "pg/join/rerank_batch.h"
#include "pg/join/lazy_rows.h"

#define FLASH_HEAP_ITEM FlashNeighbour
#define FLASH_HEAP_IS_WORSE(a, b)                                                                  \
	((a).distance != (b).distance ? (a).distance > (b).distance : (a).row > (b).row)
#define FLASH_HEAP_SIZE uint32
#define FLASH_HEAP_NAME(name) neighbours_##name
#include "core/util/heap_template.h"

/* A thread's task has as many queries as have about this many neighbours together. */
#define NEIGHBOURS_PER_TASK 512

#define QUERIES_AHEAD 2

/* All values are loaded at once if there will be more than one neighbour for so many rows. */
#define ROWS_PER_NEIGHBOUR 2

/* The most matches in a pass, unless a single query has more. */
#define MAX_PASS_SIZE ((size_t) 1 << 24)

typedef struct Nearest
{
	FlashBlockJoin block_join;
	uint32 k;
	bool wants_all_values;
	uint32 block_count;			/* the queries of the block that is being sorted */
	uint32 *counts;				/* the neighbours so far, for each query of a block */
	FlashNeighbour *neighbours; /* a heap with room for k, for each query */
	FlashNeighbourSink sink;
	void *argument;
} Nearest;

/* The matches of one reply that are in the current pass. */
typedef struct MatchRange
{
	uint32 first;
	uint32 end;
	uint32 start;  /* where their distances start in the pass's array */
	uint32 passes; /* the number of earlier ranges */

	/* In a repeated round, the rows that the query had before it, in ascending order. */
	uint32 *earlier;
	uint32 earlier_count;
} MatchRange;

typedef struct Pass
{
	Nearest *nearest;
	const FlashBlockReply *replies;
	uint32 count;
	bool has_all_values;
	MatchRange *ranges;
	FlashExact *query_values;
	double *distances; /* NULL if those of the matches are final, or all values are loaded */
} Pass;

static FlashNeighbour *
neighbours_of(const Nearest *nearest, size_t number)
{
	return nearest->neighbours + number * nearest->k;
}

static size_t
queries_per_task(const Nearest *nearest)
{
	return Max(1, NEIGHBOURS_PER_TASK / nearest->k);
}

static int
compare_rows(const void *a, const void *b)
{
	uint32 left = *(const uint32 *) a;
	uint32 right = *(const uint32 *) b;

	return (left > right) - (left < right);
}

/* A repeated round finds the same rows again, and they must not enter the heap twice. */
static void
list_earlier_rows(const Nearest *nearest, uint32 number, MatchRange *range)
{
	CHECK_FOR_INTERRUPTS();
	range->earlier_count = nearest->counts[number];
	range->earlier = flash_alloc(range->earlier_count * sizeof(uint32));
	for (uint32 i = 0; i < range->earlier_count; i++)
		range->earlier[i] = neighbours_of(nearest, number)[i].row;
	qsort(range->earlier, range->earlier_count, sizeof(uint32), compare_rows);
}

static bool
is_earlier_row(const MatchRange *range, uint32 row)
{
	return range->earlier_count > 0 && bsearch(&row, range->earlier, range->earlier_count,
											   sizeof(uint32), compare_rows) != NULL;
}

static double
measure_loaded(const Pass *pass, const FlashBlockReply *reply, const MatchRange *range, uint32 i)
{
	const FlashJoinInput *input = pass->nearest->block_join.input;
	const uint32 *rows = reply->inner->rows;
	FlashExact query = flash_loaded_value(input->values, reply->query->row);
	FlashExact value = flash_loaded_value(input->values, rows[reply->matches[i].row]);

	if (i + 1 < range->end)
	{
		FlashExact next = flash_loaded_value(input->values, rows[reply->matches[i + 1].row]);

		flash_prefetch_exact(&next);
	}
	return flash_rerank(input->reranker, &value, &query);
}

/* Offers a range's visible rows to the query's top k, and lowers its limit to the kth distance. */
static void
offer_range(const Pass *pass, const FlashBlockReply *reply, const MatchRange *range)
{
	uint32 k = pass->nearest->k;
	FlashNeighbour *kept = neighbours_of(pass->nearest, reply->number);
	uint32 *count = &pass->nearest->counts[reply->number];
	const uint32 *rows = reply->inner->rows;

	for (uint32 i = range->first; i < range->end; i++)
		__builtin_prefetch(&rows[reply->matches[i].row]);
	for (uint32 i = range->first; i < range->end; i++)
	{
		FlashNeighbour new = {reply->matches[i].distance, rows[reply->matches[i].row]};

		if (new.row == FLASH_NO_ROW)
			continue;
		if (pass->distances)
			new.distance = pass->distances[range->start + i - range->first];
		else if (pass->has_all_values)
			new.distance = measure_loaded(pass, reply, range, i);
		if (new.distance <= reply->query->limit && !is_earlier_row(range, new.row))
			*count = neighbours_offer(kept, *count, k, new);
	}
	if (*count == k)
		reply->query->limit = Min(reply->query->limit, kept[0].distance);
}

static void
choose_range(const Pass *pass, const FlashBlockReply *reply, MatchRange *range)
{
	const FlashMatch *matches = reply->matches;
	uint64 lacking = pass->nearest->k - pass->nearest->counts[reply->number];
	double limit = reply->query->limit;
	uint32 next = range->end;

	/* Skip what the previous round covered, unless there is still room for a row that it missed. */
	while (range->passes == 0 && lacking == 0 && next < reply->count &&
		   matches[next].bound < reply->query->seen)
		next++;
	range->first = next;

	/* Rows may prove invisible or too far, so each pass takes twice as many as the one before. */
	if (lacking > 0)
	{
		double farthest = -INFINITY;

		for (; next < Min(range->first + (lacking << range->passes), reply->count); next++)
			farthest = Max(farthest, matches[next].distance);
		limit = Min(limit, farthest);
	}
	while (next < reply->count && matches[next].bound < limit)
		next++;
	range->end = next;
	range->passes++;
}

static void
advance_ranges(void *argument, size_t task, int thread)
{
	const Pass *pass = argument;
	size_t replies = queries_per_task(pass->nearest);

	for (size_t i = task * replies; i < Min(pass->count, (task + 1) * replies); i++)
	{
		MatchRange *range = &pass->ranges[i];

		do
		{
			offer_range(pass, &pass->replies[i], range);
			choose_range(pass, &pass->replies[i], range);
		} while (pass->has_all_values && range->end > range->first);
	}
}

/* Offers the current pass's matches, chooses the next pass's, and returns how many those are. */
static size_t
advance(Pass *pass)
{
	size_t size = 0;

	flash_parallel_for(advance_ranges, pass,
					   flash_divide_up(pass->count, queries_per_task(pass->nearest)),
					   pass->nearest->block_join.input->resources.threads);
	for (MatchRange *range = pass->ranges; range < pass->ranges + pass->count; range++)
	{
		range->start = (uint32) size;
		size += range->end - range->first;
	}
	return size;
}

static FlashSortItem *
list_positions(const Pass *pass, size_t size)
{
	FlashSortItem *items = flash_alloc(size * sizeof(FlashSortItem));
	FlashSortItem *item = items;

	for (uint32 i = 0; i < pass->count; i++)
		for (uint32 match = pass->ranges[i].first; match < pass->ranges[i].end; match++)
			item++->number = pass->replies[i].matches[match].row;
	return items;
}

static void
rerank_pass(Pass *pass, size_t size)
{
	const uint32 *rows = pass->replies->inner->rows;
	FlashSortItem *items = flash_alloc(size * sizeof(FlashSortItem));
	size_t count = 0;

	for (uint32 i = 0; i < pass->count; i++)
	{
		const MatchRange *range = &pass->ranges[i];

		CHECK_FOR_INTERRUPTS();
		for (uint32 match = range->first; match < range->end; match++)
		{
			uint32 row = rows[pass->replies[i].matches[match].row];

			if (row != FLASH_NO_ROW)
				items[count++] = (FlashSortItem){row, i, range->start + match - range->first};
		}
	}
	if (pass->distances)
		pfree(pass->distances);
	pass->distances = flash_alloc(size * sizeof(double));
	flash_rerank_batch(pass->nearest->block_join.input, pass->query_values, items, count,
					   pass->distances);
	pfree(items);
}

static void
run_passes(Pass *pass)
{
	FlashJoinInput *input = pass->nearest->block_join.input;
	FlashInnerSegment *inner = pass->replies->inner;

	pass->ranges = palloc0(pass->count * sizeof(MatchRange));
	for (uint32 i = 0; i < pass->count; i++)
		if (pass->replies[i].is_repeat)
			list_earlier_rows(pass->nearest, pass->replies[i].number, &pass->ranges[i]);

	for (size_t size = advance(pass); size > 0; size = advance(pass))
	{
		FlashSortItem *items = inner->known ? list_positions(pass, size) : NULL;
		size_t resolved = items ? flash_resolve_positions(input, inner, items, size) : 0;

		if (!pass->replies->is_final)
			rerank_pass(pass, size);
		if (items)
		{
			flash_check_positions(input, inner, items, resolved);
			pfree(items);
		}
	}
}

/* Leaves the replies that have too many matches together to a later pass. */
static void
limit_matches(Pass *pass)
{
	size_t matches = pass->replies[0].count;
	uint32 count = 1;

	while (count < pass->count && (matches += pass->replies[count].count) <= MAX_PASS_SIZE)
		count++;
	pass->count = count;
}

/* Reads the values of the queries, and leaves those that do not fit in memory to a later pass. */
static void
read_queries(Pass *pass)
{
	FlashJoinInput *input = pass->nearest->block_join.input;
	size_t memory = input->resources.memory / 2;
	FlashSortItem *rows = flash_alloc(pass->count * sizeof(FlashSortItem));
	size_t row_count = 0;
	size_t bytes = 0;
	uint32 count = 0;
	size_t taken;

	pass->query_values = flash_alloc(pass->count * sizeof(FlashExact));
	for (; count < pass->count && bytes < memory; count++)
	{
		const FlashBatchQuery *query = pass->replies[count].query;

		if (pass->replies[count].count == 0)
			continue;
		if (query->row != FLASH_NO_ROW)
			rows[row_count++] = (FlashSortItem){query->row, 0, count};
		else
		{
			pass->query_values[count] = flash_rerank_operand(input->reranker, query->value);
			bytes += flash_exact_size(&pass->query_values[count]);
		}
	}

	taken = flash_copy_values(input, rows, row_count, memory, pass->query_values);
	pass->count = taken < row_count ? rows[taken].number : count;
}

static void
rerank(FlashBlockJoin *block_join, const FlashBlockReply *replies, uint32 count)
{
	Nearest *nearest = (Nearest *) block_join;
	bool has_all_values = nearest->wants_all_values && flash_load_all_values(block_join->input);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash rerank pass", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 done = 0; done < count;)
	{
		Pass pass = {nearest, replies + done, count - done, has_all_values};

		if (!has_all_values)
			limit_matches(&pass);
		if (!has_all_values && !replies->is_final)
			read_queries(&pass);
		run_passes(&pass);
		done += pass.count;
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Whether the rows that a join has left out can at best tie with the kth neighbour. */
static bool
leaves_only_ties(const FlashJoinInput *input, const FlashBlockReply *reply)
{
	double limit = reply->query->limit;

	if (reply->count >= FLASH_CROWDED_TIES && flash_ties_with_zero(&input->request, limit))
		return true;
	return input->has_features && input->request.recall < 1 && reply->count > 0 &&
		   reply->matches[reply->count - 1].distance >= limit - fabs(limit) * FLASH_TIE_TOLERANCE;
}

/* A query is finished once it has k neighbours, and no other row of the segment can be nearer. */
static bool
consume(FlashBlockJoin *block_join, const FlashBlockReply *reply)
{
	const Nearest *nearest = (Nearest *) block_join;

	return nearest->counts[reply->number] == nearest->k &&
		   (reply->frontier >= reply->query->limit || leaves_only_ties(block_join->input, reply));
}

static void
prefetch_keys(const Nearest *nearest, const FlashBatchQuery *query, uint32 number)
{
	const NullableDatum *keys = nearest->block_join.input->rowset->keys;
	const FlashNeighbour *neighbours = neighbours_of(nearest, number);

	if (query->row != FLASH_NO_ROW)
		__builtin_prefetch(&keys[query->row]);
	for (uint32 i = 0; i < nearest->counts[number]; i++)
		__builtin_prefetch(&keys[neighbours[i].row]);
}

static void
sort_neighbours(void *argument, size_t task, int thread)
{
	const Nearest *nearest = argument;
	size_t queries = queries_per_task(nearest);

	for (size_t i = task * queries; i < Min(nearest->block_count, (task + 1) * queries); i++)
		neighbours_sort(neighbours_of(nearest, i), nearest->counts[i]);
}

static void
end_block(FlashBlockJoin *block_join, const FlashBatchQuery *queries, uint32 count)
{
	Nearest *nearest = (Nearest *) block_join;

	nearest->block_count = count;
	flash_parallel_for(sort_neighbours, nearest, flash_divide_up(count, queries_per_task(nearest)),
					   block_join->input->resources.threads);

	for (uint32 i = 0; i < count; i++)
	{
		/* The sinks will look up the rows' keys. */
		if (i + QUERIES_AHEAD < count)
			prefetch_keys(nearest, &queries[i + QUERIES_AHEAD], i + QUERIES_AHEAD);
		CHECK_FOR_INTERRUPTS();
		nearest->sink(nearest->argument, &queries[i], neighbours_of(nearest, i),
					  nearest->counts[i]);
		nearest->counts[i] = 0;
	}
}

/* If the bounds are loose, more than k rows have to be reranked. */
static uint32
first_wanted(const FlashJoinInput *input, uint32 k)
{
	if (input->segment_count == 0 ||
		(input->has_features && input->reranker->max_final_features > 0))
		return k;
	if (input->request.trusts_estimates && !flash_is_lossless(flash_join_input_shape(input)))
		return k;
	return k + k / 2 + flash_family(flash_join_input_shape(input))->join_extra_wanted;
}

void
flash_find_nearest(FlashJoinInput *input, FlashQueryStream *stream, FlashNeighbourSink sink,
				   void *argument)
{
	Nearest nearest = {
		.k = Max(1, Min(input->request.k, input->findable)), .sink = sink, .argument = argument};
	uint32 block_size;

	nearest.wants_all_values =
		!input->request.trusts_estimates &&
		(uint64) input->sources * nearest.k * ROWS_PER_NEIGHBOUR > input->rowset->count;
	nearest.block_join = (FlashBlockJoin){.input = input,
										  .wanted = first_wanted(input, nearest.k),
										  .kept = nearest.k,
										  .query_size = nearest.k * sizeof(FlashNeighbour),
										  .rerank = rerank,
										  .consume = consume,
										  .end_block = end_block};
	block_size = flash_block_join_block_size(&nearest.block_join);
	nearest.counts = palloc0(block_size * sizeof(uint32));
	nearest.neighbours = flash_alloc(block_size * nearest.block_join.query_size);

	flash_block_join_run(&nearest.block_join, stream);
}
