/*
 * projection.h
 *	  The code of a sparse vector: the signs of 4,096 random projections.
 *
 * Each feature is added, with a sign, to one coordinate in each part of a dense vector, all by the
 * hash of its index.  That vector is rotated, and bit i of the code is set if its coordinate i is
 * positive.  The sums are of integers, so their order does not matter.  Stored records depend on
 * all of this, so it can never change.  All of it may run on a thread.
 */
#ifndef FLASH_QUANTIZE_PROJECTION_H
#define FLASH_QUANTIZE_PROJECTION_H

#include "core/quantize/hash.h"

/*
 * A part has 2^9 coordinates, so there are eight parts.  Two features that collide in one part add
 * an eighth of their product to a cosine.  With fewer parts the variance would be the same, but the
 * error would be rare and large, and a bound that assumes a normal error would fail for every query
 * with those features.
 */
#define FLASH_PART_BITS 9

/* The length that a vector is scaled to.  A million features in one coordinate fit 32 bits. */
#define FLASH_FEATURE_NORM 1048576.0

/* Hashing the features adds at most 4 / pi^2 to the variance of the share of signs that differ. */
#define FLASH_FEATURE_VARIANCE 0.41

typedef struct FlashProjectionSums
{
	uint64_t squares;	 /* of the coordinates, before the rotation */
	uint64_t magnitudes; /* of the coordinates after it, each cut to an integer */
} FlashProjectionSums;

/* A number as an integer, given the factor from flash_projection_begin(). */
static inline int32_t
flash_feature_level(float number, double factor)
{
	return (int32_t) (number * factor);
}

/*
 * Hashing begins and ends with these, and a device may do the steps between.  The first sets the
 * norm, and returns the factor for flash_feature_level().
 */
extern double flash_projection_begin(const FlashValue *value, FlashHash *hash);
extern void flash_projection_finish(FlashHash *hash, FlashProjectionSums sums);

#endif /* FLASH_QUANTIZE_PROJECTION_H */
