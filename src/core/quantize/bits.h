/*
 * bits.h
 *	  The code of a bit vector, which is the vector itself, and the blocks in which a scan reads it.
 *
 * A code is filled up with zeros to a multiple of 16 bytes.  The hash's norm is the number of its
 * ones.  All of this may run on a thread.
 *
 * The first function is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_BITS_H
#define FLASH_QUANTIZE_BITS_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/query.h"
#endif

/* The dissimilarity of a row that has so many ones, and differs from the query in so many bits. */
FLASH_INLINE float
flash_bits_dissimilarity(const FlashTerms *terms, uint32_t metric, int differing, float ones)
{
	float twice_either = terms->unit + ones + (float) differing;

	if (metric == FLASH_HAMMING)
		return (float) differing;
	return twice_either > 0 ? (float) (2 * differing) / twice_either : 1;
}

#ifndef __OPENCL_VERSION__

/* The codes of 32 rows.  Word w of row i is words[w][i]. */
typedef struct FlashBitBlock
{
	uint16_t ones[FLASH_BLOCK_ROWS];
	uint32_t words[][FLASH_BLOCK_ROWS];
} FlashBitBlock;

static inline uint32_t
flash_bit_words(const FlashShape *shape)
{
	return (uint32_t) flash_divide_up(shape->dimensions, 32);
}

static inline size_t
flash_bit_block_size(const FlashShape *shape)
{
	return sizeof(FlashBitBlock) + flash_bit_words(shape) * sizeof(uint32_t[FLASH_BLOCK_ROWS]);
}

extern void flash_set_block_bits(FlashBitBlock *block, size_t lane, const FlashShape *shape,
								 const FlashHash *hash);

/* The most bits in which two vectors that have so many ones together differ within a radius. */
extern int32_t flash_most_differing(FlashMetric metric, double radius, double ones);

/*
 * Returns a bit for each row of a block whose key is within the limit, and gives the keys of those
 * rows.  'most' is a flash_most_differing() that covers them all.
 */
extern uint32_t flash_key_bit_block(const FlashQuery *query, const FlashBitBlock *block,
									int32_t most, float limit, float *keys);

/* Gives the Hamming distances of all rows in consecutive blocks. */
extern void flash_count_bit_blocks(const FlashQuery *query, const FlashBitBlock *first,
								   size_t blocks, float *distances);

#endif

#endif /* FLASH_QUANTIZE_BITS_H */
