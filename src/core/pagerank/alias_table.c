/*
 * alias_table.c
 *	  Sorts edges into a row for each source, and gives weighted rows an alias table (Walker,
 *	  1977).
 *
 * The result must not depend on the order of the input.  Sorting fixes the order of all edges but
 * parallel ones.  Each of those gets their mean weight, which is summed in integers.
 */
#include "core/pagerank/alias_table.h"

#include "core/util/host.h"
#include "core/util/parallel.h"

/* The integer weight of a row's heaviest edge, and the share that fills a slot. */
#define UNIT 0x1p32

typedef struct Build
{
	FlashEdges *edges; /* make_keys() replaces the sources by sort keys */
	const FlashNumbering *sources;
	const FlashNumbering *targets;
	uint32_t target_bits; /* a key has the source's number above the target's */
	FlashAliasTable alias_table;
} Build;

/* Edges of no weight go to a row after the last. */
static void
make_keys(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashEdgeChunk *chunk = &build->edges->chunks[task];
	size_t count = flash_chunk_edges(build->edges, task);

	flash_look_up_numbers(build->sources, chunk->sources, count);
	flash_look_up_numbers(build->targets, chunk->targets, count);
	for (size_t i = 0; i < count; i++)
	{
		bool has_no_weight = chunk->weights != NULL && chunk->weights[i] == 0;
		int64_t row = has_no_weight ? build->sources->count : chunk->sources[i];

		chunk->sources[i] = row << build->target_bits | chunk->targets[i];
	}
}

static inline size_t
row_of(const Build *build, size_t edge)
{
	return (size_t) FLASH_EDGE(build->edges, sources, edge) >> build->target_bits;
}

static uint32_t
count_slots(const Build *build)
{
	size_t low = 0;
	size_t high = build->edges->count;

	while (low < high)
	{
		size_t middle = (low + high) / 2;

		if (row_of(build, middle) < build->sources->count)
			low = middle + 1;
		else
			high = middle;
	}
	return (uint32_t) low;
}

static inline uint32_t *
slot_of(const Build *build, size_t edge)
{
	const FlashAliasTable *alias_table = &build->alias_table;

	return alias_table->words + alias_table->shape.rows + 1 + edge * alias_table->shape.width;
}

/* Fills in the targets of one chunk of edges, and the offsets of the rows that start in it. */
static void
fill_slots(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashAliasShape shape = build->alias_table.shape;
	size_t first = task * FLASH_CHUNK_EDGES;
	size_t end = FLASH_MIN(first + FLASH_CHUNK_EDGES, (size_t) shape.slots + 1);
	size_t row = first > 0 ? row_of(build, first - 1) + 1 : 0;
	int64_t mask = ((int64_t) 1 << build->target_bits) - 1;

	for (size_t edge = first; edge < end; edge++)
	{
		size_t last = edge < shape.slots ? row_of(build, edge) : shape.rows;

		while (row <= last)
			build->alias_table.words[row++] = (uint32_t) edge;
		if (edge < shape.slots)
			slot_of(build, edge)[FLASH_SLOT_NODE] =
				(uint32_t) (FLASH_EDGE(build->edges, sources, edge) & mask);
	}
}

/* Replaces the weights of a row by shares whose mean is 1. */
static void
normalise_weights(const Build *build, size_t first, size_t end)
{
	const FlashEdges *edges = build->edges;
	double heaviest = 0;
	uint64_t total = 0;

	for (size_t edge = first; edge < end; edge++)
		heaviest = FLASH_MAX(heaviest, FLASH_EDGE(edges, weights, edge));

	for (size_t run = first, edge = first; run < end; run = edge)
	{
		uint64_t sum = 0;

		for (; edge < end && FLASH_EDGE(edges, sources, edge) == FLASH_EDGE(edges, sources, run);
			 edge++)
			sum += (uint64_t) ceil(FLASH_EDGE(edges, weights, edge) / heaviest * UNIT);
		for (size_t i = run; i < edge; i++)
			FLASH_EDGE(edges, weights, i) = (double) sum / (double) (edge - run);
		total += sum;
	}

	for (size_t edge = first; edge < end; edge++)
		FLASH_EDGE(edges, weights, edge) /= (double) total / (double) (end - first);
}

static size_t
next_donor(const FlashEdges *edges, size_t edge, size_t end)
{
	while (edge < end && FLASH_EDGE(edges, weights, edge) <= 1)
		edge++;
	return edge;
}

/*
 * Fills each slot whose share is below 1 from a donor, an edge whose share is above 1, which
 * becomes the slot's alias.  A donor that falls below 1 is filled when the loop reaches it, or at
 * once if the loop has passed it.  What rounding leaves over stays with the slot's own node.
 */
static void
choose_aliases(const Build *build, size_t first, size_t end)
{
	const FlashEdges *edges = build->edges;
	size_t donor = next_donor(edges, first, end);

	for (size_t edge = first; edge < end; edge++)
	{
		uint32_t *slot = slot_of(build, edge);

		slot[FLASH_SLOT_ALIAS] = slot[FLASH_SLOT_NODE];
		slot[FLASH_SLOT_SHARE] = 0;
	}

	for (size_t turn = first; turn < end; turn++)
		for (size_t edge = turn;
			 edge <= turn && donor < end && FLASH_EDGE(edges, weights, edge) < 1;)
		{
			double share = FLASH_EDGE(edges, weights, edge);
			uint32_t *slot = slot_of(build, edge);

			slot[FLASH_SLOT_ALIAS] = slot_of(build, donor)[FLASH_SLOT_NODE];
			slot[FLASH_SLOT_SHARE] = (uint32_t) (share * UNIT);
			FLASH_EDGE(edges, weights, donor) -= 1 - share;
			edge = donor;
			donor = next_donor(edges, donor, end);
		}
}

/* Makes the aliases of the rows that start in one chunk. */
static void
make_aliases(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const uint32_t *firsts = build->alias_table.words;
	size_t first = task * FLASH_CHUNK_EDGES;
	size_t end = FLASH_MIN(first + FLASH_CHUNK_EDGES, build->alias_table.shape.slots);

	for (size_t row = row_of(build, first); firsts[row] < end; row++)
		if (firsts[row] >= first)
		{
			normalise_weights(build, firsts[row], firsts[row + 1]);
			choose_aliases(build, firsts[row], firsts[row + 1]);
		}
}

FlashAliasTable
flash_make_alias_table(FlashEdges *edges, const FlashNumbering *sources,
					   const FlashNumbering *targets, int threads)
{
	Build build = {edges, sources, targets, flash_log2(targets->count) + 1};
	FlashAliasShape *shape = &build.alias_table.shape;

	flash_parallel_for(make_keys, &build, flash_edge_chunks(edges), threads);
	flash_edges_sort(edges, flash_log2(sources->count) + 1 + build.target_bits, threads);

	*shape = (FlashAliasShape){sources->count, count_slots(&build),
							   edges->has_weights ? FLASH_WEIGHTED_WIDTH : 1};
	build.alias_table.words = flash_alloc(flash_alias_words(shape) * sizeof(uint32_t));
	flash_parallel_for(fill_slots, &build, shape->slots / FLASH_CHUNK_EDGES + 1, threads);
	if (edges->has_weights)
		flash_parallel_for(make_aliases, &build, flash_divide_up(shape->slots, FLASH_CHUNK_EDGES),
						   threads);
	flash_edges_free(edges);
	return build.alias_table;
}

/* A slot is checked with its first word. */
bool
flash_alias_table_is_valid(const FlashAliasTable *alias_table, uint32_t nodes, size_t first,
						   size_t end)
{
	const FlashAliasShape shape = alias_table->shape;
	size_t slots_at = (size_t) shape.rows + 1;
	const uint32_t *words = alias_table->words;
	const uint32_t *slots = words + slots_at;
	size_t first_slot = flash_divide_up(FLASH_MAX(first, slots_at) - slots_at, shape.width);
	size_t end_slot = flash_divide_up(FLASH_MAX(end, slots_at) - slots_at, shape.width);
	uint32_t faults = words[shape.rows] != shape.slots;

	for (size_t row = first; row < FLASH_MIN(end, shape.rows); row++)
		faults |= words[row] > words[row + 1];
	if (shape.width == 1)
		for (size_t i = first_slot; i < end_slot; i++)
			faults |= slots[i] >= nodes;
	else
		for (size_t i = first_slot; i < end_slot; i++)
			faults |= FLASH_MAX(slots[i * FLASH_WEIGHTED_WIDTH + FLASH_SLOT_NODE],
								slots[i * FLASH_WEIGHTED_WIDTH + FLASH_SLOT_ALIAS]) >= nodes;
	return faults == 0;
}
