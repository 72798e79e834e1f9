/*
 * nearest.c
 *	  Reranks matches in the order of their bounds, until none can be nearer than the kth.
 *
 * All queries of a join advance together, in passes, so that a pass's rows can be fetched page by
 * page and reranked on threads.  The first pass takes the matches that the estimates say are
 * likely to be needed.  Each further pass takes those that the exact distances leave in doubt.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/join/nearest.h"
#include "pg/join/rerank_batch.h"
#include "pg/join/lazy_rows.h"

#define REPLIES_PER_TASK 64

/*
 * A query's top k is a sorted array.  Insertion into that can take quadratic time, so for a
 * greater k than this, each pass's rows are merged in by sorting.
 */
#define MAX_INSERTED 1024

#define QUERIES_AHEAD 2

/* The most matches in a pass, unless a single query has more. */
#define MAX_PASS_SIZE ((size_t) 1 << 24)

typedef struct Nearest
{
	FlashBlockJoin block_join;
	uint32 k;
	uint32 *counts;				/* the neighbours so far, for each query of a block */
	FlashNeighbour *neighbours; /* room for k for each query, nearest first */
	FlashNeighbourSink sink;
	void *argument;
} Nearest;

/* The matches of one reply that are in the current pass. */
typedef struct MatchRange
{
	uint32 first;
	uint32 end;
	uint32 start; /* where their distances start in the pass's array */
} MatchRange;

typedef struct Pass
{
	Nearest *nearest;
	const FlashBlockReply *replies;
	uint32 count;
	uint32 number; /* of the passes before it */
	MatchRange *ranges;
	FlashExact *query_values;
	double *distances;	   /* NULL if estimates will do */
	FlashNeighbour *spare; /* for sorting: room for each range, and k more */
} Pass;

static inline bool
precedes(FlashNeighbour a, FlashNeighbour b)
{
	return a.distance != b.distance ? a.distance < b.distance : a.row < b.row;
}

/*
 * Inserts a row into a query's top k.  Rows arrive nearly in order, which suits a sorted array
 * better than a heap.  A repeated round offers rows again, each with the same distance as before.
 */
static inline void
offer(FlashNeighbour *kept, uint32 *count, uint32 k, FlashNeighbour new)
{
	uint32 place = *count;

	while (place > 0 && precedes(new, kept[place - 1]))
		place--;
	if (place == k || (place > 0 && kept[place - 1].row == new.row))
		return;

	*count = Min(*count + 1, k);
	for (uint32 i = *count - 1; i > place; i--)
		kept[i] = kept[i - 1];
	kept[place] = new;
}

static int
compare_neighbours(const void *a, const void *b)
{
	const FlashNeighbour *left = a;
	const FlashNeighbour *right = b;

	return precedes(*right, *left) - precedes(*left, *right);
}

/* Does the same for many rows.  Their array must have room for the kept ones too. */
static void
offer_all(FlashNeighbour *kept, uint32 *count, uint32 k, FlashNeighbour *new, size_t size)
{
	memcpy(new + size, kept, *count * sizeof(FlashNeighbour));
	size += *count;
	qsort(new, size, sizeof(FlashNeighbour), compare_neighbours);
	*count = Min(qunique(new, size, sizeof(FlashNeighbour), compare_neighbours), k);
	memcpy(kept, new, *count * sizeof(FlashNeighbour));
}

static void
offer_range(const Pass *pass, const FlashBlockReply *reply, const MatchRange *range)
{
	uint32 k = pass->nearest->k;
	FlashNeighbour *kept = pass->nearest->neighbours + (size_t) reply->number * k;
	uint32 *count = &pass->nearest->counts[reply->number];
	const uint32 *rows = reply->inner->rows;
	size_t place = range->start + (size_t) (reply - pass->replies) * k;
	size_t waiting = 0;

	for (uint32 i = range->first; i < range->end; i++)
		__builtin_prefetch(&rows[reply->matches[i].row]);
	for (uint32 i = range->first; i < range->end; i++)
	{
		FlashNeighbour new = {reply->matches[i].distance, rows[reply->matches[i].row]};

		if (new.row == FLASH_NO_ROW)
			continue;
		if (pass->distances)
			new.distance = pass->distances[range->start + i - range->first];
		if (!(new.distance <= reply->query->limit))
			continue;
		if (pass->spare)
			pass->spare[place + waiting++] = new;
		else
			offer(kept, count, k, new);
	}
	if (waiting > 0)
		offer_all(kept, count, k, pass->spare + place, waiting);
	if (*count == k)
		reply->query->limit = Min(reply->query->limit, kept[k - 1].distance);
}

static void
choose_range(const Pass *pass, const FlashBlockReply *reply, MatchRange *range)
{
	const FlashMatch *matches = reply->matches;
	uint64 lacking = pass->nearest->k - pass->nearest->counts[reply->number];
	double limit = reply->query->limit;
	uint32 next = range->end;

	/* Skip what the previous round covered, unless there is still room for a row that it missed. */
	while (pass->number == 0 && lacking == 0 && next < reply->count &&
		   matches[next].bound < reply->query->seen)
		next++;
	range->first = next;

	/* Rows may prove invisible or too far, so each pass takes twice as many as the one before. */
	if (lacking > 0)
	{
		double farthest = -INFINITY;

		for (; next < Min(range->first + (lacking << pass->number), reply->count); next++)
			farthest = Max(farthest, matches[next].distance);
		limit = Min(limit, farthest);
	}
	while (next < reply->count && matches[next].bound < limit)
		next++;
	range->end = next;
}

static size_t
replies_per_task(const Pass *pass)
{
	return pass->nearest->k > MAX_INSERTED ? 1 : REPLIES_PER_TASK;
}

static void
advance_ranges(void *argument, size_t task, int thread)
{
	const Pass *pass = argument;
	size_t replies = replies_per_task(pass);

	for (size_t i = task * replies; i < Min(pass->count, (task + 1) * replies); i++)
	{
		offer_range(pass, &pass->replies[i], &pass->ranges[i]);
		choose_range(pass, &pass->replies[i], &pass->ranges[i]);
	}
}

/* Offers the current pass's matches, chooses the next pass's, and returns how many those are. */
static size_t
advance(Pass *pass)
{
	size_t size = 0;

	flash_parallel_for(advance_ranges, pass, flash_divide_up(pass->count, replies_per_task(pass)),
					   pass->nearest->block_join.input->resources.threads);
	for (MatchRange *range = pass->ranges; range < pass->ranges + pass->count; range++)
	{
		range->start = (uint32) size;
		size += range->end - range->first;
	}
	pass->number++;

	if (pass->spare)
		pfree(pass->spare);
	if (pass->nearest->k > MAX_INSERTED)
		pass->spare =
			flash_alloc((size + (size_t) pass->count * pass->nearest->k) * sizeof(FlashNeighbour));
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
	for (size_t size = advance(pass); size > 0; size = advance(pass))
	{
		FlashSortItem *items = inner->known ? list_positions(pass, size) : NULL;
		size_t resolved = items ? flash_resolve_positions(input, inner, items, size) : 0;

		if (!input->request.trusts_estimates)
			rerank_pass(pass, size);
		if (items)
		{
			flash_check_positions(input, inner, items, resolved);
			pfree(items);
		}
	}
}

/* Gives the pass as many replies as memory allows, and reads their queries' values. */
static void
take_replies(Pass *pass, uint32 most)
{
	FlashJoinInput *input = pass->nearest->block_join.input;
	size_t bytes = 0;
	size_t matches = 0;

	if (!input->request.trusts_estimates)
		pass->query_values = flash_alloc(most * sizeof(FlashExact));
	for (; pass->count < most && bytes < input->resources.memory / 2; pass->count++)
	{
		const FlashBlockReply *reply = &pass->replies[pass->count];
		const FlashBatchQuery *query = reply->query;

		if (matches > 0 && matches + reply->count > MAX_PASS_SIZE)
			break;
		matches += reply->count;
		if (input->request.trusts_estimates || reply->count == 0)
			continue;
		pass->query_values[pass->count] = query->row == FLASH_NO_ROW
											  ? flash_rerank_operand(input->reranker, query->value)
											  : flash_copied_value(input->values, query->row);
		bytes += flash_exact_size(&pass->query_values[pass->count]);
	}
}

static void
rerank(FlashBlockJoin *block_join, const FlashBlockReply *replies, uint32 count)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash rerank pass", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 done = 0; done < count;)
	{
		Pass pass = {(Nearest *) block_join, replies + done};

		take_replies(&pass, count - done);
		run_passes(&pass);
		done += pass.count;
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* A query is finished once it has k neighbours, and no other row of the segment can be nearer. */
static bool
consume(FlashBlockJoin *block_join, const FlashBlockReply *reply)
{
	const Nearest *nearest = (Nearest *) block_join;

	return nearest->counts[reply->number] == nearest->k && reply->frontier >= reply->query->limit;
}

static void
prefetch_keys(const Nearest *nearest, const FlashBatchQuery *query, uint32 number)
{
	const NullableDatum *keys = nearest->block_join.input->rowset->keys;
	const FlashNeighbour *neighbours = nearest->neighbours + (size_t) number * nearest->k;

	if (query->row != FLASH_NO_ROW)
		__builtin_prefetch(&keys[query->row]);
	for (uint32 i = 0; i < nearest->counts[number]; i++)
		__builtin_prefetch(&keys[neighbours[i].row]);
}

static void
end_block(FlashBlockJoin *block_join, const FlashBatchQuery *queries, uint32 count)
{
	Nearest *nearest = (Nearest *) block_join;

	for (uint32 i = 0; i < count; i++)
	{
		/* The sinks will look up the rows' keys. */
		if (i + QUERIES_AHEAD < count)
			prefetch_keys(nearest, &queries[i + QUERIES_AHEAD], i + QUERIES_AHEAD);
		CHECK_FOR_INTERRUPTS();
		nearest->sink(nearest->argument, &queries[i], nearest->neighbours + (size_t) i * nearest->k,
					  nearest->counts[i]);
		nearest->counts[i] = 0;
	}
}

/* The bounds are loose, so more than k rows have to be reranked. */
static uint32
first_wanted(const FlashJoinInput *input, uint32 k)
{
	if (input->request.trusts_estimates || input->segment_count == 0)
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
