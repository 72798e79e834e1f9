/*
 * train.h
 *	  Learns the centroids of the vectors of multi-vector rows, and lists each row's tokens.
 */
#ifndef FLASH_PLAID_TRAIN_H
#define FLASH_PLAID_TRAIN_H

#include "core/quantize/multivector.h"
#include "core/structure/builder.h"

/* The size of the sample that k-means runs on. */
#define FLASH_VECTORS_PER_CENTROID 16

extern const FlashBuilder flash_plaid_builder;

/* The centroids are stored as the factors and the levels of unit vectors. */
static inline FlashVectorCodes
flash_token_centroids(const FlashSegment *segment)
{
	uint32_t count = segment->header->token_centroids;

	return (FlashVectorCodes){count, flash_dense_width(&segment->header->shape), 0,
							  segment->centroids, (const uint8_t *) (segment->centroids + count)};
}

#endif /* FLASH_PLAID_TRAIN_H */
