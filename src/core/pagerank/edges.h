/*
 * edges.h
 *	  A list of edges, as they arrive, and its sorting.
 *
 * The list is in chunks, so that it grows without being copied.  A chunk is also a thread's task.
 */
#ifndef FLASH_PAGERANK_EDGES_H
#define FLASH_PAGERANK_EDGES_H

#include <stdbool.h>

#include "core/util/numeric.h"

/* Edges and their nodes can then be numbered in 31 bits. */
#define FLASH_MAX_EDGES 1000000000

#define FLASH_CHUNK_EDGES ((size_t) 1 << 16)

typedef struct FlashEdgeChunk
{
	int64_t *sources;
	int64_t *targets;
	double *weights; /* finite and not negative; NULL unless the list has weights */
} FlashEdgeChunk;

/* An empty list is all zeros, but for has_weights. */
typedef struct FlashEdges
{
	bool has_weights;
	size_t count;
	FlashEdgeChunk *chunks;
} FlashEdges;

extern void flash_edges_add(FlashEdges *edges, int64_t source, int64_t target, double weight);

/* Sorts by source, which must be in [0, 2^bits).  Keeps the weights, but not the targets. */
extern void flash_edges_sort(FlashEdges *edges, uint32_t bits, int threads);

extern void flash_edges_free(FlashEdges *edges);

/* One field of the nth edge. */
#define FLASH_EDGE(edges, field, n)                                                                \
	((edges)->chunks[(n) / FLASH_CHUNK_EDGES].field[(n) % FLASH_CHUNK_EDGES])

static inline size_t
flash_edge_chunks(const FlashEdges *edges)
{
	return flash_divide_up(edges->count, FLASH_CHUNK_EDGES);
}

static inline size_t
flash_chunk_edges(const FlashEdges *edges, size_t chunk)
{
	return FLASH_MIN(edges->count - chunk * FLASH_CHUNK_EDGES, FLASH_CHUNK_EDGES);
}

#endif /* FLASH_PAGERANK_EDGES_H */
