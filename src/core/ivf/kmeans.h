/*
 * kmeans.h
 *	  Spherical k-means on a sample of a segment's rows.
 */
#ifndef FLASH_IVF_KMEANS_H
#define FLASH_IVF_KMEANS_H

#include "core/ivf/sample.h"

/* For each cell of a pack, the sum of the rows that it has got, and their number. */
typedef struct FlashCellSums
{
	FlashPack pack;
	float *sums; /* that of a cell with no rows means nothing */
	uint32_t *counts;
	float inverse_unit; /* as in FlashAssignTerms */
} FlashCellSums;

/* Adds rows that are listed cell by cell, with 'starts' from flash_list_by_cell(). */
extern void flash_add_to_cells(const FlashCellSums *sums, const FlashHash *const *hashes,
							   const uint32_t *starts, int threads);

/*
 * Learns the directions of a pack, which must be no more than the segment's cells.  If 'centroids'
 * is not NULL, it receives them as floats too, before they are normalised.
 */
extern void flash_learn_centroids(const FlashSample *sample, const FlashResources *resources,
								  FlashPack pack, float *centroids);

/* The mean direction of the held-out rows. */
extern void flash_learn_mean(const FlashSample *sample, float *mean);

#endif /* FLASH_IVF_KMEANS_H */
