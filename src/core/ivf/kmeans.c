/*
 * kmeans.c
 *	  Rounds of assigning a sample and moving the centroids.
 *
 * The sample may not fit in memory, so a round reads it in sequence.  The rows of each window are
 * assigned, and added to the sums of their cells, before those of the next.  A sum gets its rows in
 * ascending order, so it depends neither on the size of the windows nor on the threads.
 */
#include "core/ivf/kmeans.h"

#include <string.h>

#include "core/ivf/assign.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define ROWS_AHEAD 2
#define PREFETCHED_BYTES 512

typedef struct Training
{
	const FlashSample *sample;
	const FlashResources *resources;
	FlashAssignment drawn; /* ascending rows, and the cells that they go to */
	uint32_t *rows;		   /* those rows */
	float *sums;		   /* for each cell; they become the centroids when a round ends */
	uint32_t *counts;	   /* of the rows in each sum */
	uint32_t *starts;
	uint32_t *list;			  /* the drawn rows of one window, cell by cell */
	const FlashHash **hashes; /* of those */
} Training;

typedef struct Addition
{
	const FlashCellSums *sums;
	const FlashHash *const *hashes;
	const uint32_t *starts;
} Addition;

FLASH_INLINE void
add_to_sum(const FlashCellSums *sums, const FlashHash *const *hashes, uint32_t count,
		   float *restrict sum)
{
	uint32_t width = sums->pack.width;
	int8_t buffer[FLASH_MAX_WIDTH];

	for (uint32_t n = 0; n < count; n++)
	{
		const char *later = (const char *) hashes[FLASH_MIN(n + ROWS_AHEAD, count - 1)];
		const int8_t *levels = flash_dense_levels(hashes[n], width, buffer);
		float factor = flash_row_factor(hashes[n], sums->inverse_unit);

		for (size_t i = 0; i < FLASH_MIN(width, PREFETCHED_BYTES); i += FLASH_CACHE_LINE)
			__builtin_prefetch(later + i);
		for (size_t i = 0; i < width; i++)
			sum[i] += (float) levels[i] * factor;
	}
}

FLASH_SIMD_VARIANTS(void, add_to_sum,
					(const FlashCellSums *sums, const FlashHash *const *hashes, uint32_t count,
					 float *sum),
					add_to_sum(sums, hashes, count, sum))

static void
divide_sum(float *sum, uint32_t width, uint32_t count)
{
	float share = 1 / (float) count;

#pragma omp simd
	for (size_t i = 0; i < width; i++)
		sum[i] *= share;
}

static void
add_to_tile(void *argument, size_t tile, int thread)
{
	const Addition *addition = argument;
	const FlashCellSums *sums = addition->sums;

	for (size_t cell = tile * FLASH_TILE_LANES; cell < (tile + 1) * FLASH_TILE_LANES; cell++)
	{
		uint32_t first = addition->starts[cell];
		uint32_t count = addition->starts[cell + 1] - first;
		float *sum = sums->sums + cell * sums->pack.width;

		if (count == 0)
			continue;
		if (sums->counts[cell] == 0)
			memset(sum, 0, sums->pack.width * sizeof(float));
		FLASH_SIMD_PICK(add_to_sum)(sums, addition->hashes + first, count, sum);
		sums->counts[cell] += count;
	}
}

void
flash_add_to_cells(const FlashCellSums *sums, const FlashHash *const *hashes,
				   const uint32_t *starts, int threads)
{
	flash_parallel_for(add_to_tile, &(Addition){sums, hashes, starts},
					   sums->pack.count / FLASH_TILE_LANES, threads);
}

/* Adds the drawn rows to the sums of their cells.  It finds those first, unless they are known. */
static void
add_drawn_rows(Training *training, bool are_assigned)
{
	const FlashAssignment *drawn = &training->drawn;
	uint32_t window_rows = flash_window_rows(training->sample->segment, training->resources);
	FlashResources on_cpu = *training->resources;

	on_cpu.device = NULL;
	for (uint32_t first = 0, end = 0; first < drawn->count; first = end)
	{
		FlashAssignment part;

		while (end < drawn->count && drawn->rows[end] - drawn->rows[first] < window_rows)
			end++;
		part = (FlashAssignment){drawn->segment, drawn->pack, end - first, drawn->rows + first,
								 drawn->cells + first};
		if (!are_assigned)
			flash_assign(&part, &on_cpu);
		flash_list_by_cell(&part, training->starts, training->list);
		for (uint32_t n = 0; n < part.count; n++)
			training->hashes[n] = flash_segment_hash(drawn->segment, training->list[n]);
		flash_add_to_cells(&(FlashCellSums){drawn->pack, training->sums, training->counts},
						   training->hashes, training->starts, on_cpu.threads);
	}
}

/* Also empties the cells for the next round. */
static void
move_centroids(void *argument, size_t tile, int thread)
{
	const Training *training = argument;
	const FlashPack *pack = &training->drawn.pack;

	for (uint32_t cell = tile * FLASH_TILE_LANES; cell < (tile + 1) * FLASH_TILE_LANES; cell++)
	{
		float *centroid = training->sums + (size_t) cell * pack->width;

		divide_sum(centroid, pack->width, training->counts[cell]);
		flash_pack_set(pack, cell, centroid);
		training->counts[cell] = 0;
	}
}

/* A cell that has got no row starts from a random one of the round's. */
static void
end_round(Training *training, uint32_t round)
{
	FlashAssignment *drawn = &training->drawn;
	uint32_t empty = 0;

	for (uint32_t cell = 0; cell < drawn->pack.count; cell++)
		if (training->counts[cell] == 0)
			drawn->cells[empty++] = cell;
	drawn->count = flash_draw_sample(training->sample, round, empty, training->rows);
	add_drawn_rows(training, true);
	flash_parallel_for(move_centroids, training, drawn->pack.count / FLASH_TILE_LANES,
					   training->resources->threads);
}

void
flash_learn_centroids(const FlashSample *sample, const FlashResources *resources, FlashPack pack,
					  float *centroids)
{
	const FlashDevice *device = resources->device;
	uint32_t wanted = flash_round_rows(sample->view.header, pack.count);
	FlashSample source = flash_sample_for_rounds(sample, wanted);
	uint32_t *rows = flash_alloc(wanted * sizeof(uint32_t));
	size_t size = sizeof(float) * pack.count * pack.width;

	/* Sums in a mapped file would be written to disk again and again. */
	bool has_own_sums = centroids == NULL || size <= resources->memory / 2;
	Training training = {
		.sample = &source,
		.resources = resources,
		.drawn = {&source.view, pack, 0, rows, flash_alloc(wanted * sizeof(uint32_t))},
		.rows = rows,
		.sums = has_own_sums ? flash_alloc(size) : centroids,
		.counts = flash_alloc(pack.count * sizeof(uint32_t)),
		.starts = flash_alloc((pack.count + 1) * sizeof(uint32_t)),
		.list = flash_alloc(wanted * sizeof(uint32_t)),
		.hashes = flash_alloc(wanted * sizeof(FlashHash *)),
	};

	/* At first, all cells are empty. */
	memset(training.counts, 0, pack.count * sizeof(uint32_t));
	end_round(&training, FLASH_ROUNDS);

	for (uint32_t round = 1; round <= FLASH_ROUNDS; round++)
	{
		/* Rounds that draw only a few of the copies can share them. */
		if (wanted == source.round_rows)
			flash_renew_sample(&source, round, resources->threads);
		training.drawn.count = flash_draw_sample(&source, round, wanted, rows);

		/* A device is offered the whole round, because one window may be too little for it. */
		add_drawn_rows(&training, device && device->assign(&training.drawn, resources->threads));
		end_round(&training, round);
	}
	if (has_own_sums && centroids != NULL)
		memcpy(centroids, training.sums, size);

	flash_free((void *) training.hashes);
	flash_free(training.list);
	flash_free(training.starts);
	flash_free(training.counts);
	if (has_own_sums)
		flash_free(training.sums);
	flash_free(training.drawn.cells);
	flash_free(rows);
}

void
flash_learn_mean(const FlashSample *sample, float *mean)
{
	uint32_t width = sample->view.pack.width;
	uint32_t rows[FLASH_HELD_OUT_ROWS];
	const FlashHash *hashes[FLASH_HELD_OUT_ROWS];
	uint32_t count = flash_draw_sample(sample, FLASH_HELD_OUT, FLASH_HELD_OUT_ROWS, rows);

	memset(mean, 0, width * sizeof(float));
	for (uint32_t n = 0; n < count; n++)
		hashes[n] = flash_segment_hash(&sample->view, rows[n]);
	FLASH_SIMD_PICK(add_to_sum)(&(FlashCellSums){sample->view.pack}, hashes, count, mean);
	divide_sum(mean, width, FLASH_MAX(count, 1));
}
