/*
 * kmeans.c
 *	  Rounds of assigning a sample and moving the centroids.
 */
#include "core/ivf/kmeans.h"

#include <string.h>

#include "core/ivf/arrange.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

#define MEAN_SAMPLE 4096

/* Each round draws a tenth of the rows, within these limits.  Fewer make uneven cells. */
#define SAMPLED_RATIO 10
#define LEAST_PER_CENTROID 16
#define MOST_PER_CENTROID 32
#define ROUNDS 6

typedef struct Round
{
	const FlashSegment *segment;
	FlashPack pack;
	float *centroids;
	uint32_t number;
	uint32_t *starts;
	uint32_t *list; /* the sample, cell by cell */
} Round;

uint32_t
flash_draw_sample(const FlashSegment *segment, uint32_t wanted, uint32_t salt, uint32_t *sample)
{
	uint64_t rows = segment->header->rows;
	uint32_t count = FLASH_MIN(wanted, rows);

	for (uint32_t n = 0; n < count; n++)
	{
		uint32_t first = (uint32_t) (n * rows / count);
		uint32_t end = (uint32_t) ((n + 1) * rows / count);

		sample[n] = first + flash_reduce(flash_mix32(n + flash_mix32(salt)), end - first);
	}
	return count;
}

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
flash_learn_centroids(const FlashTraining *training, FlashPack pack, float *centroids)
{
	const FlashResources *resources = training->resources;
	uint32_t *rows = training->scratch[0];
	FlashAssignment sample = {training->segment, pack, .rows = rows, .cells = training->scratch[1]};
	Round round = {training->segment, pack, centroids, .list = training->scratch[2]};
	uint32_t wanted = FLASH_MIN(
		FLASH_MAX(training->segment->header->rows / SAMPLED_RATIO, pack.count * LEAST_PER_CENTROID),
		pack.count * MOST_PER_CENTROID);
	size_t tiles = pack.count / FLASH_TILE_LANES;

	round.starts = flash_alloc((pack.count + 1) * sizeof(uint32_t));
	flash_draw_sample(training->segment, pack.count, 0, round.list);
	for (uint32_t cell = 0; cell <= pack.count; cell++)
		round.starts[cell] = cell;
	flash_parallel_for(move_centroids, &round, tiles, resources->threads);

	while (round.number++ < ROUNDS)
	{
		sample.count = flash_draw_sample(training->segment, wanted, round.number, rows);
		flash_assign(&sample, resources);
		flash_list_by_cell(&sample, round.starts, round.list);
		flash_parallel_for(move_centroids, &round, tiles, resources->threads);
	}
	flash_free(round.starts);
}

void
flash_learn_mean(const FlashSegment *segment, float *mean)
{
	uint32_t sample[MEAN_SAMPLE];
	uint32_t count = flash_draw_sample(segment, MEAN_SAMPLE, 0, sample);

	FLASH_SIMD_PICK(take_mean)(segment, sample, count, mean);
}
