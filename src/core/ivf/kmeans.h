/*
 * kmeans.h
 *	  Spherical k-means on a sample of a segment's rows.
 */
#ifndef FLASH_IVF_KMEANS_H
#define FLASH_IVF_KMEANS_H

#include "core/ivf/assign.h"

#define FLASH_SCRATCH_ARRAYS 3

typedef struct FlashTraining
{
	const FlashSegment *segment;
	const FlashResources *resources;
	uint32_t *scratch[FLASH_SCRATCH_ARRAYS]; /* each has room for all rows */
} FlashTraining;

/* Lists rows that are spread over the segment, but in step with no pattern.  Returns how many. */
extern uint32_t flash_draw_sample(const FlashSegment *segment, uint32_t wanted, uint32_t salt,
								  uint32_t *sample);

/* Sets a pack's directions, which are fewer than the rows, and their centres unless NULL. */
extern void flash_learn_centroids(const FlashTraining *training, FlashPack pack, float *centres);

/* The mean direction of a sample of the rows. */
extern void flash_learn_mean(const FlashSegment *segment, float *mean);

#endif /* FLASH_IVF_KMEANS_H */
