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

/* Draws a stratified random sample of up to 'wanted' rows, and returns its size. */
extern uint32_t flash_draw_sample(const FlashSegment *segment, uint32_t wanted, uint32_t salt,
								  uint32_t *sample);

/*
 * Learns the directions of a pack, which must be fewer than the rows.  If 'centroids' is not NULL,
 * it receives them as floats too, before they are normalised.
 */
extern void flash_learn_centroids(const FlashTraining *training, FlashPack pack, float *centroids);

/* The mean direction of a sample of the rows. */
extern void flash_learn_mean(const FlashSegment *segment, float *mean);

#endif /* FLASH_IVF_KMEANS_H */
