/*
 * rotation.h
 *	  A seeded orthogonal transform that spreads any vector evenly over its coordinates.
 *
 * Stored records depend on it, so it can never change.  All of it may run on a thread.
 */
#ifndef FLASH_QUANTIZE_ROTATION_H
#define FLASH_QUANTIZE_ROTATION_H

#include <stdint.h>

/* Coordinates come in groups: a word of random bits gives a group its signs. */
#define FLASH_GROUP 64

/* Rotates x in place.  'width' is a multiple of FLASH_GROUP. */
extern void flash_rotate(float *x, uint32_t width, uint64_t seed);

/* Undoes that, to within rounding. */
extern void flash_rotate_back(float *x, uint32_t width, uint64_t seed);

/* Rotates one group into 'result', by the given signs and one Hadamard transform. */
extern void flash_rotate_group(const float *x, uint64_t signs, float *result);

#endif /* FLASH_QUANTIZE_ROTATION_H */
