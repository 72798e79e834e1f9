/*
 * edges.c
 *	  Collects edges, and sorts them on all threads.
 *
 * The sort is by radix and starts with the least significant digit, so its tasks are of one size
 * even if a single node has most of the edges.
 */
#include "core/pagerank/edges.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"

#define MAX_CHUNKS (FLASH_MAX_EDGES / FLASH_CHUNK_EDGES + 1)
#define MAX_DIGIT_BITS 11

/* One pass of the sort.  It scatters the keys into the targets' arrays, and weights into spares. */
typedef struct Pass
{
	FlashEdges *edges;
	double **spare_weights;
	uint32_t shift;
	size_t digits;
	uint32_t *places; /* for each chunk and digit: its count, and then where its next edge goes */
} Pass;

static void
add_chunk(FlashEdges *edges)
{
	if (edges->count == 0)
		edges->chunks = flash_alloc(MAX_CHUNKS * sizeof(FlashEdgeChunk));
	edges->chunks[edges->count / FLASH_CHUNK_EDGES] = (FlashEdgeChunk){
		flash_alloc(FLASH_CHUNK_EDGES * sizeof(int64_t)),
		flash_alloc(FLASH_CHUNK_EDGES * sizeof(int64_t)),
		edges->has_weights ? flash_alloc(FLASH_CHUNK_EDGES * sizeof(double)) : NULL};
}

void
flash_edges_add(FlashEdges *edges, int64_t source, int64_t target, double weight)
{
	size_t n = edges->count;

	if (n % FLASH_CHUNK_EDGES == 0)
		add_chunk(edges);
	FLASH_EDGE(edges, sources, n) = source;
	FLASH_EDGE(edges, targets, n) = target;
	if (edges->has_weights)
		FLASH_EDGE(edges, weights, n) = weight;
	edges->count++;
}

void
flash_edges_free(FlashEdges *edges)
{
	for (size_t i = 0; i < flash_edge_chunks(edges); i++)
	{
		flash_check_interrupts();
		flash_free(edges->chunks[i].sources);
		flash_free(edges->chunks[i].targets);
		if (edges->has_weights)
			flash_free(edges->chunks[i].weights);
	}
	if (edges->count > 0)
		flash_free(edges->chunks);
	edges->count = 0;
}

static void
count_digits(void *argument, size_t chunk, int thread)
{
	const Pass pass = *(Pass *) argument;
	const int64_t *keys = pass.edges->chunks[chunk].sources;
	size_t count = flash_chunk_edges(pass.edges, chunk);
	uint32_t *counts = pass.places + chunk * pass.digits;

	memset(counts, 0, pass.digits * sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		counts[keys[i] >> pass.shift & (pass.digits - 1)]++;
}

static void
assign_places(const Pass *pass)
{
	size_t chunks = flash_edge_chunks(pass->edges);
	uint32_t place = 0;

	for (size_t digit = 0; digit < pass->digits; digit++)
	{
		flash_check_interrupts();
		for (size_t chunk = 0; chunk < chunks; chunk++)
		{
			uint32_t count = pass->places[chunk * pass->digits + digit];

			pass->places[chunk * pass->digits + digit] = place;
			place += count;
		}
	}
}

static void
scatter(void *argument, size_t chunk, int thread)
{
	const Pass pass = *(Pass *) argument;
	const FlashEdges edges = *pass.edges;
	const FlashEdgeChunk from = edges.chunks[chunk];
	size_t count = flash_chunk_edges(&edges, chunk);
	uint32_t *places = pass.places + chunk * pass.digits;

	for (size_t i = 0; i < count; i++)
	{
		int64_t key = from.sources[i];
		size_t place = places[key >> pass.shift & (pass.digits - 1)]++;

		FLASH_EDGE(&edges, targets, place) = key;
		if (edges.has_weights)
			pass.spare_weights[place / FLASH_CHUNK_EDGES][place % FLASH_CHUNK_EDGES] =
				from.weights[i];
	}
}

static void
swap_sides(const Pass *pass)
{
	for (size_t i = 0; i < flash_edge_chunks(pass->edges); i++)
	{
		FlashEdgeChunk old = pass->edges->chunks[i];

		pass->edges->chunks[i] = (FlashEdgeChunk){old.targets, old.sources, pass->spare_weights[i]};
		pass->spare_weights[i] = old.weights;
	}
}

void
flash_edges_sort(FlashEdges *edges, uint32_t bits, int threads)
{
	size_t chunks = flash_edge_chunks(edges);
	uint32_t digit_bits = (uint32_t) flash_divide_up(bits, flash_divide_up(bits, MAX_DIGIT_BITS));
	Pass pass = {edges, flash_alloc(chunks * sizeof(double *)), 0, (size_t) 1 << digit_bits,
				 flash_alloc((chunks << digit_bits) * sizeof(uint32_t))};

	for (size_t i = 0; i < chunks; i++)
		pass.spare_weights[i] =
			edges->has_weights ? flash_alloc(FLASH_CHUNK_EDGES * sizeof(double)) : NULL;

	for (; pass.shift < bits; pass.shift += digit_bits)
	{
		flash_parallel_for(count_digits, &pass, chunks, threads);
		assign_places(&pass);
		flash_parallel_for(scatter, &pass, chunks, threads);
		swap_sides(&pass);
	}

	for (size_t i = 0; i < chunks && edges->has_weights; i++)
		flash_free(pass.spare_weights[i]);
	flash_free(pass.spare_weights);
	flash_free(pass.places);
}
