/*
 * kmeans.c
 *	  Rounds of assigning a sample and moving the centroids.
 */
#include "core/ivf/kmeans.h"

#include <string.h>

#include "core/ivf/assign.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

typedef struct Round
{
	const FlashSegment *segment;
	FlashPack pack;
	float *centroids;
	uint32_t number;
	uint32_t *starts;
	uint32_t *list; /* the sample, cell by cell */
} Round;

FLASH_INLINE void
take_mean(const FlashSegment *segment, const uint32_t *rows, uint32_t count, float *restrict mean)
{
	uint32_t width = segment->pack.width;
	int8_t buffer[FLASH_MAX_WIDTH];

	memset(mean, 0, width * sizeof(float));
	for (uint32_t n = 0; n < count; n++)
	{
		const FlashHash *hash = flash_segment_hash(segment, rows[n]);
		const int8_t *levels = flash_dense_levels(hash, width, buffer);
		float share = hash->scale / (float) count;

		for (size_t i = 0; i < width; i++)
			mean[i] += (float) levels[i] * share;
	}
}

FLASH_SIMD_VARIANTS(void, take_mean,
					(const FlashSegment *segment, const uint32_t *rows, uint32_t count,
					 float *mean),
					take_mean(segment, rows, count, mean))

/* Moves the centroids of one tile.  A cell that got no row restarts from a random sampled row. */
static void
move_centroids(void *argument, size_t tile, int thread)
{
	const Round *round = argument;
	uint32_t sampled = round->starts[round->pack.count];
	float buffer[FLASH_MAX_WIDTH];

	for (uint32_t cell = tile * FLASH_TILE_LANES; cell < (tile + 1) * FLASH_TILE_LANES; cell++)
	{
		float *centroid =
			round->centroids ? round->centroids + (size_t) cell * round->pack.width : buffer;
		uint32_t first = round->starts[cell];
		uint32_t count = round->starts[cell + 1] - first;

		if (count == 0)
			first = flash_reduce(flash_mix32(cell + flash_mix32(round->number)), sampled);
		FLASH_SIMD_PICK(take_mean)
		(round->segment, round->list + first, FLASH_MAX(count, 1), centroid);
		flash_pack_set(&round->pack, cell, centroid);
	}
}

void
flash_learn_centroids(const FlashSample *sample, const FlashResources *resources, FlashPack pack,
					  float *centroids)
{
	uint32_t wanted = flash_round_rows(sample->view.header, pack.count);
	uint32_t *rows = flash_alloc(wanted * sizeof(uint32_t));
	FlashAssignment drawn = {&sample->view, pack, .rows = rows,
							 .cells = flash_alloc(wanted * sizeof(uint32_t))};
	Round round = {&sample->view, pack, centroids,
				   .starts = flash_alloc((pack.count + 1) * sizeof(uint32_t)),
				   .list = flash_alloc(wanted * sizeof(uint32_t))};
	size_t tiles = pack.count / FLASH_TILE_LANES;

	flash_draw_sample(sample, FLASH_ROUNDS, pack.count, round.list);
	for (uint32_t cell = 0; cell <= pack.count; cell++)
		round.starts[cell] = cell;
	flash_parallel_for(move_centroids, &round, tiles, resources->threads);

	while (round.number++ < FLASH_ROUNDS)
	{
		/* Rounds that draw only a few of the copies can share them. */
		if (wanted == sample->round_rows)
			flash_renew_sample(sample, round.number, resources->threads);
		drawn.count = flash_draw_sample(sample, round.number, wanted, rows);
		flash_assign(&drawn, resources);
		flash_list_by_cell(&drawn, round.starts, round.list);
		flash_parallel_for(move_centroids, &round, tiles, resources->threads);
	}
	flash_free(round.list);
	flash_free(round.starts);
	flash_free(drawn.cells);
	flash_free(rows);
}

void
flash_learn_mean(const FlashSample *sample, float *mean)
{
	uint32_t rows[FLASH_HELD_OUT_ROWS];
	uint32_t count = flash_draw_sample(sample, FLASH_HELD_OUT, FLASH_HELD_OUT_ROWS, rows);

	FLASH_SIMD_PICK(take_mean)(&sample->view, rows, count, mean);
}
