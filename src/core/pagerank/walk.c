/*
 * walk.c
 *	  Runs random walks on the CPU.
 *
 * A step has two dependent cache misses, so each thread interleaves a batch of walkers and
 * prefetches for them.  A batch counts visits in a private byte for each node, which stays in the
 * cache, and carries overflows to the 64-bit counters of its group.  If there are fewer groups than
 * threads, a group has several batches.
 */
#include "core/pagerank/walk.h"

#include <stdatomic.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"

#define FLASH_HEAP_ITEM FlashVisits
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(f) heap_##f
#define FLASH_HEAP_IS_WORSE(a, b) (flash_compare_visits(&(a), &(b)) > 0)
#include "core/util/heap_template.h"

#define BATCH_WALKERS 128
#define SLICE_STEPS (1 << 12)
#define SLICE_NODES ((size_t) 1 << 20)

/* Fewer visits than this are not worth a thread. */
#define LEAST_BATCH_VISITS 1e5

/* A byte that overflows carries this much and keeps as much, so a smaller one has never carried. */
#define CARRY 128

/* Counters are read in blocks, most of which can be passed over. */
#define BLOCK_NODES 64

/* The most memory for the 64-bit counters of a round, unless a single group needs more. */
#define COUNTER_MEMORY ((size_t) 1 << 30)

typedef struct Batch
{
	FlashWalker walkers[BATCH_WALKERS];
	uint32_t active; /* the number of unfinished walkers, which come first */
	uint64_t visits;
	uint8_t *counts;
} Batch;

typedef struct GroupState
{
	FlashWalkGraph graph;
	uint32_t group;
	Batch *batches;
	_Atomic uint64_t *carried;
	FlashVisits *best; /* a heap, with the worst on top */
	size_t best_count;
} GroupState;

/* The groups that are processed at once.  Each round leaves all counters at zero for the next. */
typedef struct Round
{
	const FlashWalks *walks;
	GroupState *states;
	size_t group_count;
	size_t batches_each;
	size_t padded_nodes;
	size_t first_node; /* of the slice that is being read */
} Round;

uint64_t
flash_survival(double reset)
{
	return reset < 1 ? -(uint64_t) ceil(reset * 0x1p64) : 0;
}

double
flash_expected_visits(const FlashWalkTerms *terms)
{
	return (double) terms->walks * 0x1p64 / ((double) ~terms->survival + 1);
}

static void *
alloc_zeros(size_t size)
{
	char *memory = flash_alloc(size);

	for (size_t done = 0; done < size; done += SLICE_NODES)
	{
		flash_check_interrupts();
		memset(memory + done, 0, FLASH_MIN(size - done, SLICE_NODES));
	}
	return memory;
}

static uint32_t
drop_finished(FlashWalker *walkers, uint32_t active)
{
	for (uint32_t i = active; i-- > 0;)
		if (walkers[i].walk == walkers[i].end)
			walkers[i] = walkers[--active];
	return active;
}

static void
advance_batch(void *argument, size_t task, int thread)
{
	const Round *round = argument;
	const GroupState *state = &round->states[task / round->batches_each];
	const FlashWalkGraph graph = state->graph;
	Batch *saved = &state->batches[task % round->batches_each];
	Batch batch = *saved;

	for (int step = 0; step < SLICE_STEPS && batch.active > 0; step++)
	{
		const uint32_t *slots[BATCH_WALKERS];
		FlashWalker *movers[BATCH_WALKERS];
		uint32_t moving = 0;
		bool has_finisher = false;

		for (uint32_t i = 0; i < batch.active; i++)
		{
			FlashWalker *walker = &batch.walkers[i];

			if (++batch.counts[walker->node] == 0)
			{
				batch.counts[walker->node] = CARRY;
				state->carried[walker->node] += CARRY;
			}
			if (flash_walker_leave(walker, &graph, &slots[moving]))
			{
				__builtin_prefetch(slots[moving]);
				__builtin_prefetch(slots[moving] + graph.width - 1);
				movers[moving++] = walker;
			}
			else
				has_finisher |= walker->walk == walker->end;
		}
		for (uint32_t i = 0; i < moving; i++)
		{
			flash_walker_arrive(movers[i], slots[i], graph.width);
			__builtin_prefetch(&graph.firsts[movers[i]->node]);
			__builtin_prefetch(&batch.counts[movers[i]->node]);
		}

		batch.visits += batch.active;
		if (has_finisher)
			batch.active = drop_finished(batch.walkers, batch.active);
	}
	*saved = batch;
}

/* The visits that a node must exceed to enter the top-k.  Nodes come in order, so it loses ties. */
static uint64_t
threshold_of(const GroupState *state, size_t top)
{
	return state->best_count < top ? 0 : state->best[0].count;
}

static void
read_block(const Round *round, GroupState *state, size_t first)
{
	size_t top = round->walks->top;
	uint32_t sums[BLOCK_NODES] = {0};
	uint32_t most = 0;

	for (size_t i = 0; i < round->batches_each; i++)
	{
		uint8_t *counts = state->batches[i].counts + first;

		for (size_t j = 0; j < BLOCK_NODES; j++)
			sums[j] += counts[j];
		memset(counts, 0, BLOCK_NODES);
	}
	for (size_t j = 0; j < BLOCK_NODES; j++)
		most = FLASH_MAX(most, sums[j]);
	if (most < CARRY && most <= threshold_of(state, top))
		return;

	for (size_t j = 0; j < BLOCK_NODES; j++)
	{
		uint64_t count = sums[j];

		if (count >= CARRY)
			count += atomic_exchange(&state->carried[first + j], 0);
		if (count > threshold_of(state, top))
			state->best_count =
				heap_offer(state->best, state->best_count, top,
						   (FlashVisits){count, (uint32_t) (first + j), state->group});
	}
}

static void
read_counters(void *argument, size_t task, int thread)
{
	const Round *round = argument;
	size_t end = FLASH_MIN(round->first_node + SLICE_NODES, round->padded_nodes);
	GroupState state = round->states[task];

	for (size_t first = round->first_node; first < end; first += BLOCK_NODES)
		read_block(round, &state, first);
	round->states[task] = state;
}

static void
start_group(const Round *round, GroupState *state, uint32_t group, FlashVisits *best)
{
	const FlashWalks *walks = round->walks;

	state->graph =
		flash_walk_graph(&walks->terms, walks->edges, walks->starts, walks->group_ids, group);
	state->group = group;
	state->best = best;
	state->best_count = 0;
	for (size_t i = 0; i < round->batches_each; i++)
	{
		Batch *batch = &state->batches[i];

		for (size_t j = 0; j < BATCH_WALKERS; j++)
			batch->walkers[j] =
				flash_walker(&state->graph, walks->terms.walks, j * round->batches_each + i,
							 round->batches_each * BATCH_WALKERS);
		batch->active = drop_finished(batch->walkers, BATCH_WALKERS);
		batch->visits = 0;
	}
}

static bool
is_under_way(const Round *round)
{
	for (size_t i = 0; i < round->group_count; i++)
		for (size_t j = 0; j < round->batches_each; j++)
			if (round->states[i].batches[j].active > 0)
				return true;
	return false;
}

static void
run_round(Round *round, FlashWalks *walks, size_t done, int threads)
{
	for (size_t i = 0; i < round->group_count; i++)
		start_group(round, &round->states[i], (uint32_t) (walks->first_group + done + i),
					walks->found + walks->found_count + i * walks->top);

	while (is_under_way(round))
		flash_parallel_for(advance_batch, round, round->group_count * round->batches_each, threads);
	for (round->first_node = 0; round->first_node < round->padded_nodes;
		 round->first_node += SLICE_NODES)
		flash_parallel_for(read_counters, round, round->group_count, threads);

	for (size_t i = 0; i < round->group_count; i++)
	{
		const GroupState *state = &round->states[i];

		memmove(walks->found + walks->found_count, state->best,
				state->best_count * sizeof(FlashVisits));
		walks->found_count += state->best_count;
		walks->totals[done + i] = 0;
		for (size_t j = 0; j < round->batches_each; j++)
			walks->totals[done + i] += state->batches[j].visits;
	}
}

void
flash_walk(FlashWalks *walks, int threads)
{
	size_t nodes = flash_round_up(walks->terms.edges.rows, BLOCK_NODES);
	size_t affordable = FLASH_MAX(COUNTER_MEMORY / (nodes * sizeof(uint64_t)), 1);
	size_t at_once = FLASH_MIN(FLASH_MIN(walks->groups, affordable), (size_t) threads);
	size_t spare_threads = threads / at_once;
	size_t batches_each = (size_t) fmin(
		ceil(flash_expected_visits(&walks->terms) / LEAST_BATCH_VISITS), (double) spare_threads);
	Batch *batches = flash_alloc(at_once * batches_each * sizeof(Batch));
	uint8_t *counts = alloc_zeros(at_once * batches_each * nodes);
	_Atomic uint64_t *carried = alloc_zeros(at_once * nodes * sizeof(uint64_t));
	Round round = {walks, flash_alloc(at_once * sizeof(GroupState)), at_once, batches_each, nodes};

	for (size_t i = 0; i < at_once * batches_each; i++)
		batches[i].counts = counts + i * nodes;
	for (size_t i = 0; i < at_once; i++)
		round.states[i] =
			(GroupState){.batches = batches + i * batches_each, .carried = carried + i * nodes};

	walks->found_count = 0;
	for (size_t done = 0; done < walks->groups; done += at_once)
	{
		round.group_count = FLASH_MIN(at_once, walks->groups - done);
		run_round(&round, walks, done, threads);
	}

	flash_free(round.states);
	flash_free((void *) carried);
	flash_free(counts);
	flash_free(batches);
}
