/*
 * kmeans.h
 *	  Spherical k-means on a sample of a segment's rows.
 */
#ifndef FLASH_IVF_KMEANS_H
#define FLASH_IVF_KMEANS_H

#include "core/ivf/sample.h"

/*
 * Learns the directions of a pack, which must be no more than the segment's cells.  If 'centroids'
 * is not NULL, it receives them as floats too, before they are normalised.
 */
extern void flash_learn_centroids(const FlashSample *sample, const FlashResources *resources,
								  FlashPack pack, float *centroids);

/* The mean direction of the held-out rows. */
extern void flash_learn_mean(const FlashSample *sample, float *mean);

#endif /* FLASH_IVF_KMEANS_H */
