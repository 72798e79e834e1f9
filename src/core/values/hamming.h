/*
 * hamming.h
 *	  Exact distances between bit vectors.  All of this may run on a thread.
 */
#ifndef FLASH_VALUES_HAMMING_H
#define FLASH_VALUES_HAMMING_H

#include "core/quantize/query.h"

#define FLASH_MAX_BITS 64000

/* The sizes are in bytes. */
extern uint64_t flash_count_ones(const uint8_t *bits, size_t size);
extern uint64_t flash_count_differing(const uint8_t *a, const uint8_t *b, size_t size);

/* 'metric' is FLASH_HAMMING or FLASH_JACCARD. */
extern double flash_bits_distance(FlashMetric metric, const uint8_t *a, const uint8_t *b,
								  size_t size);

/*
 * The Jaccard distance of two vectors that have so many ones together, and differ in so many bits.
 * It has the same bits as pgvector's, which is 1 even between two vectors of zeros.
 */
static inline double
flash_bits_jaccard(uint64_t ones, uint64_t differing)
{
	uint64_t shared = (ones - differing) / 2;

	return shared == 0 ? 1 : 1 - (double) shared / (double) (shared + differing);
}

#endif /* FLASH_VALUES_HAMMING_H */
