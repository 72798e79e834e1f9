/*
 * clusters.h
 *	  The k-means clusters of a join's input, whose rows must be dense vectors and all be sources.
 *
 * Under the cosine distance, a zero vector is in no cluster.
 */
#ifndef FLASH_JOIN_CLUSTERS_H
#define FLASH_JOIN_CLUSTERS_H

#include "core/ivf/nearest_centroid.h"
#include "pg/join/join_input.h"

/*
 * Learns up to 'count' centroids, but no more than there are rows.  They depend on the rows' values
 * and TIDs, and not on the state of the image, so two calls on an unchanged table agree.
 */
extern FlashCentroids flash_find_centroids(FlashJoinInput *input, uint32 count);

/* Sets each row's nearest centroid and its distance.  A row in no cluster gets FLASH_NO_CELL. */
extern void flash_assign_clusters(FlashJoinInput *input, const FlashCentroids *centroids,
								  uint32 *cells, double *distances);

#endif /* FLASH_JOIN_CLUSTERS_H */
