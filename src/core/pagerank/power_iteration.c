/*
 * power_iteration.c
 *	  Passes each node's rank along its edges, until the ranks hardly change.
 *
 * Ranks are integers, so their sums are the same in any order.  Each thread has its own sums.  The
 * rank that follows no edge, because a walk ends or finds no way out, is shared by all nodes.
 */
#include "core/pagerank/power_iteration.h"

#include <stdatomic.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"

/* The sum of all ranks. */
#define WHOLE ((uint64_t) 1 << 62)

#define SLOTS_PER_TASK ((size_t) 1 << 15)
#define NODES_PER_TASK ((size_t) 1 << 13)

/* The most memory for the sums, unless a single thread needs more. */
#define SUMS_MEMORY ((size_t) 1 << 30)

typedef struct Iteration
{
	FlashAliasShape shape;
	const uint32_t *firsts;
	const uint32_t *slots;
	uint64_t survival;

	int threads;
	uint64_t *ranks;
	uint64_t *sums;			   /* for each thread and node */
	_Atomic uint64_t followed; /* the rank that has followed an edge */
	_Atomic uint64_t change;   /* of all ranks together */
} Iteration;

static size_t
node_of_slot(const Iteration *iteration, size_t slot)
{
	size_t low = 0;

	for (size_t high = iteration->shape.rows; high - low > 1;)
	{
		size_t middle = (low + high) / 2;

		if (iteration->firsts[middle] <= slot)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static inline void
add_to_slot(uint64_t *sums, const uint32_t *slot, uint32_t width, uint64_t rank)
{
	if (width > 1)
	{
		uint64_t own = flash_high_product(rank, (uint64_t) slot[FLASH_SLOT_SHARE] << 32);

		sums[slot[FLASH_SLOT_ALIAS]] += rank - own;
		rank = own;
	}
	sums[slot[FLASH_SLOT_NODE]] += rank;
}

/* A task is a range of slots, so that a node with most of the edges is shared too. */
static void
follow_edges(void *argument, size_t task, int thread)
{
	Iteration *iteration = argument;
	FlashAliasShape shape = iteration->shape;
	const uint32_t *firsts = iteration->firsts;
	uint64_t *sums = iteration->sums + (size_t) thread * shape.rows;
	size_t slot = task * SLOTS_PER_TASK;
	size_t end = FLASH_MIN(slot + SLOTS_PER_TASK, shape.slots);
	uint64_t followed = 0;

	for (size_t node = node_of_slot(iteration, slot); slot < end; node++)
	{
		size_t node_end = FLASH_MIN(firsts[node + 1], end);
		uint64_t each = flash_high_product(iteration->ranks[node], iteration->survival) /
						FLASH_MAX(firsts[node + 1] - firsts[node], 1);

		followed += each * (node_end - slot);
		for (; slot < node_end; slot++)
			add_to_slot(sums, iteration->slots + slot * shape.width, shape.width, each);
	}
	iteration->followed += followed;
}

static void
start_ranks(void *argument, size_t task, int thread)
{
	const Iteration *iteration = argument;
	size_t nodes = iteration->shape.rows;
	size_t first = task * NODES_PER_TASK;
	size_t count = FLASH_MIN(NODES_PER_TASK, nodes - first);

	for (size_t node = first; node < first + count; node++)
		iteration->ranks[node] = WHOLE / nodes;
	for (size_t i = 0; i < (size_t) iteration->threads; i++)
		memset(iteration->sums + i * nodes + first, 0, count * sizeof(uint64_t));
}

/* Leaves the sums at zero. */
static void
update_ranks(void *argument, size_t task, int thread)
{
	Iteration *iteration = argument;
	size_t nodes = iteration->shape.rows;
	size_t end = FLASH_MIN((task + 1) * NODES_PER_TASK, nodes);
	uint64_t *sums_end = iteration->sums + iteration->threads * nodes;
	uint64_t restarted = (WHOLE - iteration->followed) / nodes;
	uint64_t change = 0;

	for (size_t node = task * NODES_PER_TASK; node < end; node++)
	{
		uint64_t before = iteration->ranks[node];
		uint64_t rank = restarted;

		for (uint64_t *sums = iteration->sums; sums < sums_end; sums += nodes)
		{
			rank += sums[node];
			sums[node] = 0;
		}
		change += FLASH_MAX(rank, before) - FLASH_MIN(rank, before);
		iteration->ranks[node] = rank;
	}
	iteration->change += change;
}

/* A thread must follow more edges than it has sums. */
static int
useful_threads(FlashAliasShape shape, int threads)
{
	size_t useful = shape.slots / FLASH_MAX(shape.rows, SLOTS_PER_TASK);
	size_t affordable = SUMS_MEMORY / (shape.rows * sizeof(uint64_t));

	return (int) FLASH_MAX(FLASH_MIN(FLASH_MIN(useful, affordable), (size_t) threads), 1);
}

static void
list_visits(const Iteration *iteration, FlashWalks *walks)
{
	double scale = flash_expected_visits(&walks->terms) / (double) WHOLE;

	walks->totals[0] = walks->found_count = 0;
	for (uint32_t node = 0; node < iteration->shape.rows; node++)
	{
		uint64_t count = (uint64_t) llround((double) iteration->ranks[node] * scale);

		if (node % NODES_PER_TASK == 0)
			flash_check_interrupts();
		walks->found[walks->found_count++] = (FlashVisits){count, node};
		walks->totals[0] += count;
	}
}

/*
 * An iteration multiplies the error by the damping factor d, at most.  So the error is also at most
 * d / (1 - d) times the last change.
 */
uint64_t
flash_power_iteration(FlashWalks *walks, int threads)
{
	FlashAliasShape shape = walks->terms.edges;
	size_t node_tasks = flash_divide_up(shape.rows, NODES_PER_TASK);
	double damping = (double) walks->terms.survival / 0x1p64;
	double reset = ((double) ~walks->terms.survival + 1) / 0x1p64;
	Iteration iteration = {shape, walks->edges, walks->edges + shape.rows + 1,
						   walks->terms.survival, useful_threads(shape, threads)};
	uint64_t count = 0;

	iteration.ranks = flash_alloc(shape.rows * sizeof(uint64_t));
	iteration.sums = flash_alloc((size_t) iteration.threads * shape.rows * sizeof(uint64_t));
	flash_parallel_for(start_ranks, &iteration, node_tasks, iteration.threads);

	for (double error = 2; error > FLASH_RANK_TOLERANCE; count++)
	{
		flash_check_interrupts();
		iteration.followed = iteration.change = 0;
		flash_parallel_for(follow_edges, &iteration, flash_divide_up(shape.slots, SLOTS_PER_TASK),
						   iteration.threads);
		flash_parallel_for(update_ranks, &iteration, node_tasks, iteration.threads);
		error = damping * fmin(error, (double) iteration.change / (double) WHOLE / reset);
	}

	list_visits(&iteration, walks);
	flash_free(iteration.sums);
	flash_free(iteration.ranks);
	return count;
}
