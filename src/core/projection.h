/*
 * projection.h
 *	  The code of a sparse vector: the signs of 4,096 random projections.
 *
 * Each feature is added, with a sign, to one coordinate in each half of a dense vector, all by the
 * hash of its index.  That vector is rotated, and bit i of the code is set if its coordinate i is
 * positive.  The sums are of integers, so their order does not matter.  Stored records depend on
 * all of this, so it can never change.  All of it may run on a thread.
 */
#ifndef FLASH_PROJECTION_H
#define FLASH_PROJECTION_H

#include "core/hash.h"

#define FLASH_PROJECTIONS 4096

/* The length that a vector is scaled to.  A million features in one coordinate fit 32 bits. */
#define FLASH_FEATURE_NORM 1048576.0

typedef struct FlashProjectionSums
{
	uint64_t squares;	 /* of the coordinates, before the rotation */
	uint64_t magnitudes; /* of the coordinates after it, each cut to an integer */
} FlashProjectionSums;

/* Where a feature goes in half 0 or 1, from its flash_hash_element(). */
static inline uint32_t
flash_feature_coordinate(uint64_t hashed, uint32_t half)
{
	return half * (FLASH_PROJECTIONS / 2) +
		   (uint32_t) (hashed >> 32 * half) % (FLASH_PROJECTIONS / 2);
}

static inline int32_t
flash_feature_sign(uint64_t hashed, uint32_t half)
{
	return 1 - 2 * (int32_t) (hashed >> (32 * half + 31) & 1);
}

/* A number as an integer, given the factor from flash_projection_begin(). */
static inline int32_t
flash_feature_level(float number, double factor)
{
	return (int32_t) (number * factor);
}

/* Hashing begins and ends with these, and a device may do what is between.  Sets the weight. */
extern double flash_projection_begin(const FlashValue *value, FlashHash *hash);
extern void flash_projection_finish(FlashHash *hash, FlashProjectionSums sums);

#endif /* FLASH_PROJECTION_H */
