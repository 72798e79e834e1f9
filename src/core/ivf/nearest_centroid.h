/*
 * nearest_centroid.h
 *	  Finds a value's nearest centroid by its exact distance, with few such distances.
 *
 * A code's scores rank the centroids, and only those that are within the scores' error of the best
 * need to be measured.  Except for flash_centroids_create(), all of this may run on a thread.
 */
#ifndef FLASH_IVF_NEAREST_CENTROID_H
#define FLASH_IVF_NEAREST_CENTROID_H

#include "core/ivf/clustering.h"
#include "core/values/exact.h"

/* In the place of a cell that is not known. */
#define FLASH_NO_CELL UINT32_MAX

typedef struct FlashCentroids
{
	FlashClusters clusters;
	FlashMetric metric; /* the cosine or the Euclidean distance */
	bool measures_all;
	const float *origin; /* see flash_centre_value(); NULL if the codes are those of the values */
	float *vectors;		 /* of the shape's dimensions, among the values and not their codes */
	float least_length;	 /* of the clusters' centroids */
	float greatest_length;
} FlashCentroids;

/* Adjusts the clusters so that they describe exactly the vectors.  Uses flash_alloc(). */
extern FlashCentroids flash_centroids_create(FlashClusters clusters, FlashMetric metric,
											 const float *origin, double recall);

/*
 * Gives a value minus an origin, which may be NULL.  For the cosine, the value is normalised first.
 * The codes of values that lie close together differ too little, but those of the results do not.
 */
extern void flash_centre_value(const FlashExact *value, FlashMetric metric, const float *origin,
							   float *centred);

/* Hashes the result of that, or the value itself if the origin is NULL. */
extern void flash_hash_centred(const FlashShape *shape, const FlashExact *value, FlashMetric metric,
							   const float *origin, FlashHash *hash);

/* Whether the cell that an assignment gave a row, with this margin, is sure to be the nearest. */
extern bool flash_is_clear_margin(const FlashCentroids *centroids, const FlashHash *hash,
								  float margin);

/* Returns a value's cell, which is the given one unless that is FLASH_NO_CELL, and its distance. */
extern uint32_t flash_nearest_centroid(const FlashCentroids *centroids, const FlashExact *value,
									   uint32_t cell, double *distance);

#endif /* FLASH_IVF_NEAREST_CENTROID_H */
