/*
 * walk_step.h
 *	  The steps of a random walk.  This file is compiled both as C and as OpenCL C.
 *
 * A walk depends only on the seed, its group's id and its own number, and is computed in integers.
 * So the result is the same whichever thread or device takes it.
 *
 * Start nodes and lengths are not drawn independently, but spread evenly over the walks' numbers.
 * That lowers the variance, and gives walkers with equally many walks nearly equal work.
 */
#ifndef FLASH_PAGERANK_WALK_STEP_H
#define FLASH_PAGERANK_WALK_STEP_H

#ifdef __OPENCL_VERSION__
#define flash_mix64 mix64
#define flash_high_product mul_hi
#else
#include <assert.h>
#include <stdbool.h>

#include "core/util/numeric.h"
#include "core/util/random.h"
#include "core/util/simd.h"

FLASH_INLINE uint64_t
flash_high_product(uint64_t a, uint64_t b)
{
	return (uint64_t) ((unsigned __int128) a * b >> 64);
}
#endif

/* 2^64 over the golden ratio.  Its multiples are spread as evenly as any number's. */
#define FLASH_GOLDEN 0x9e3779b97f4a7c15UL

/* The words of a slot.  Without weights it has only the first. */
#define FLASH_SLOT_NODE 0
#define FLASH_SLOT_ALIAS 1
#define FLASH_SLOT_SHARE 2 /* the node's, out of 2^32; the alias has the rest */
#define FLASH_WEIGHTED_WIDTH 3

/*
 * An alias table has rows of slots.  A draw picks one slot of a row uniformly, and then either the
 * slot's node or its alias.  The table is an array of 32-bit words: rows + 1 offsets of the rows'
 * slots, and then the slots.
 */
typedef struct FlashAliasShape
{
	uint32_t rows;
	uint32_t slots;
	uint32_t width; /* the words of a slot */
} FlashAliasShape;

typedef struct FlashWalkTerms
{
	uint64_t seed;
	uint64_t survival;		/* the chance of another step, out of 2^64 */
	uint64_t walks;			/* of each group */
	FlashAliasShape edges;	/* a row for each node */
	FlashAliasShape starts; /* a row for each group; with no rows, one group starts everywhere */
} FlashWalkTerms;

static_assert(sizeof(FlashWalkTerms) == 48, "FlashWalkTerms is sent");

/* How often a group's walks were at a node. */
typedef struct FlashVisits
{
	uint64_t count;
	uint32_t node;
	uint32_t group;
} FlashVisits;

static_assert(sizeof(FlashVisits) == 16, "FlashVisits is sent");

/* The graph and the start nodes, as the walks of one group see them. */
typedef struct FlashWalkGraph
{
	FLASH_GLOBAL const uint32_t *firsts;
	FLASH_GLOBAL const uint32_t *slots;
	FLASH_GLOBAL const uint32_t *start_slots;
	uint64_t key;
	uint64_t survival;
	uint64_t
		spacing; /* between successive walks' start draws; without starts, the walks per node */
	uint32_t nodes;
	uint32_t width;
	uint32_t starts; /* or 0 for every node */
	uint32_t start_width;
} FlashWalkGraph;

/* A walker takes a range of walks, one after another.  It has finished when 'walk' is 'end'. */
typedef struct FlashWalker
{
	uint64_t walk;
	uint64_t end;
	uint64_t counter;	   /* is hashed to give each step's random number */
	uint64_t reach_chance; /* the chance that a walk gets this far, out of 2^64 */
	uint64_t end_draw;	   /* the walk ends when reach_chance falls to this */
	uint32_t node;		   /* whose visit is still to be counted */
	uint32_t alias_draw;   /* decides between a slot's node and its alias */
} FlashWalker;

FLASH_INLINE FlashWalkGraph
flash_walk_graph(const FlashWalkTerms *terms, FLASH_GLOBAL const uint32_t *edges,
				 FLASH_GLOBAL const uint32_t *starts, FLASH_GLOBAL const uint64_t *group_ids,
				 uint32_t group)
{
	FlashWalkGraph graph = {.firsts = edges,
							.slots = edges + terms->edges.rows + 1,
							.key = flash_mix64(terms->seed + FLASH_GOLDEN),
							.survival = terms->survival,
							.spacing = terms->walks / terms->edges.rows,
							.nodes = terms->edges.rows,
							.width = terms->edges.width,
							.start_width = terms->starts.width};

	if (terms->starts.rows > 0)
	{
		graph.start_slots =
			starts + terms->starts.rows + 1 + (uint64_t) starts[group] * graph.start_width;
		graph.starts = starts[group + 1] - starts[group];
		graph.key = flash_mix64(graph.key + flash_mix64(group_ids[group]));
		graph.spacing = ~(uint64_t) 0 / terms->walks;
	}
	return graph;
}

FLASH_INLINE FLASH_GLOBAL const uint32_t *
flash_draw_slot(FlashWalker *walker, FLASH_GLOBAL const uint32_t *slots, uint32_t count,
				uint32_t width, uint64_t draw)
{
	walker->alias_draw = (uint32_t) (draw * count >> 32);
	return slots + flash_high_product(draw, (uint64_t) count) * width;
}

FLASH_INLINE void
flash_walker_arrive(FlashWalker *walker, FLASH_GLOBAL const uint32_t *slot, uint32_t width)
{
	walker->node =
		slot[width > 1 && walker->alias_draw >= slot[FLASH_SLOT_SHARE] ? FLASH_SLOT_ALIAS
																	   : FLASH_SLOT_NODE];
}

FLASH_INLINE void
flash_walker_restart(FlashWalker *walker, const FlashWalkGraph *graph, uint64_t draw)
{
	if (graph->starts == 0)
		walker->node = (uint32_t) flash_high_product(draw, (uint64_t) graph->nodes);
	else
		flash_walker_arrive(
			walker,
			flash_draw_slot(walker, graph->start_slots, graph->starts, graph->start_width, draw),
			graph->start_width);
}

FLASH_INLINE void
flash_walker_begin(FlashWalker *walker, const FlashWalkGraph *graph)
{
	walker->reach_chance = ~(uint64_t) 0;
	walker->end_draw = graph->key + walker->walk * FLASH_GOLDEN;
	walker->counter = flash_mix64(walker->end_draw);
	if (graph->starts == 0)
		walker->node = (uint32_t) (walker->walk / graph->spacing);
	else
		flash_walker_restart(walker, graph,
							 walker->walk * graph->spacing +
								 flash_high_product(flash_mix64(graph->key), graph->spacing));
}

/* Returns walker number n of the 'walkers' that share a group's walks. */
FLASH_INLINE FlashWalker
flash_walker(const FlashWalkGraph *graph, uint64_t walks, uint64_t n, uint64_t walkers)
{
	uint64_t first = walks / walkers * n + FLASH_MIN(n, walks % walkers);
	FlashWalker walker = {first, first + walks / walkers + (n < walks % walkers ? 1 : 0)};

	if (walker.walk < walker.end)
		flash_walker_begin(&walker, graph);
	return walker;
}

/*
 * Takes the first half of a step.  If the walk follows an edge, returns true and that edge's slot,
 * which the caller can prefetch before flash_walker_arrive().  Otherwise the walk has ended, or has
 * restarted from a node without edges.
 */
FLASH_INLINE bool
flash_walker_leave(FlashWalker *walker, const FlashWalkGraph *graph,
				   FLASH_GLOBAL const uint32_t **slot)
{
	walker->reach_chance = flash_high_product(walker->reach_chance, graph->survival);
	if (walker->reach_chance <= walker->end_draw)
	{
		if (++walker->walk < walker->end)
			flash_walker_begin(walker, graph);
		return false;
	}

	uint32_t first = graph->firsts[walker->node];
	uint32_t count = graph->firsts[walker->node + 1] - first;
	uint64_t draw = flash_mix64(walker->counter += FLASH_GOLDEN);

	if (count == 0)
	{
		flash_walker_restart(walker, graph, draw);
		return false;
	}
	*slot = flash_draw_slot(walker, graph->slots + (uint64_t) first * graph->width, count,
							graph->width, draw);
	return true;
}

#endif /* FLASH_PAGERANK_WALK_STEP_H */
