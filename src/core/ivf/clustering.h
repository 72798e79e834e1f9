/*
 * clustering.h
 *	  The k-means clusters of dense vectors, for users and not for a segment's cells.
 *
 * The centroids are learned from codes, with the steps that train cells (kmeans.h, assign.h).  But
 * more rounds are run on more rows, and the clusters may be Euclidean ones.
 */
#ifndef FLASH_IVF_CLUSTERING_H
#define FLASH_IVF_CLUSTERING_H

#include "core/ivf/assign.h"

#define FLASH_MAX_CLUSTERS 100000

/* So many rows for each cluster give about the same centroids as all rows would. */
#define FLASH_TRAINING_ROWS_PER_CLUSTER 256

typedef struct FlashTrainingRow
{
	uint32_t segment; /* its place in a list */
	uint32_t row;
} FlashTrainingRow;

typedef struct FlashTrainingSet
{
	const FlashSegment *const *segments; /* all of one shape */
	uint32_t count;
	const FlashTrainingRow *rows; /* in a random order */
} FlashTrainingSet;

typedef struct FlashClusters
{
	FlashShape shape;
	uint32_t count;
	float *centroids; /* rotated as the codes are, and in the terms' unit */
	float *lengths;	  /* of those */
	FlashPack pack;	  /* its scales include the lengths */
	FlashAssignTerms terms;
} FlashClusters;

/*
 * There must be at least 'count' rows.  The centroids are unit vectors unless 'is_euclidean'.  They
 * depend on the rows' codes and their order, but not on their segments or on the resources.
 */
extern FlashClusters flash_learn_clusters(const FlashTrainingSet *training, uint32_t count,
										  bool is_euclidean, const FlashResources *resources);

/* These two give and replace a centroid, as a vector of the shape's dimensions. */
extern void flash_get_centroid(const FlashClusters *clusters, uint32_t number, float *vector);
extern void flash_set_centroid(const FlashClusters *clusters, uint32_t number, const float *vector);

#endif /* FLASH_IVF_CLUSTERING_H */
