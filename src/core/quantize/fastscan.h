/*
 * fastscan.h
 *	  Compares a query with sign bits, four at a time, through lookup tables (as FAISS's fast scan).
 *
 * A signature has the signs of a row's residual: its direction minus its cell's centroid.  The sum
 * of the table entries that a signature picks is its inner product with the query.  That estimates
 * the cosine between the query and the residual, as in RaBitQ by Gao and Long, with an error that
 * vanishes as the cosine nears 1.  The bound is the largest cosine that is consistent with the
 * estimate, in the manner of Wilson's interval.
 */
#ifndef FLASH_QUANTIZE_FASTSCAN_H
#define FLASH_QUANTIZE_FASTSCAN_H

#include "core/quantize/block_formats.h"
#include "core/quantize/query.h"
#include "core/util/numeric.h"

#define FLASH_FASTSCAN_BITS 4
#define FLASH_FASTSCAN_ENTRIES (1 << FLASH_FASTSCAN_BITS)

/* The largest entry.  Four of them can be added in a byte. */
#define FLASH_FASTSCAN_TOP 63

/* The variance of an estimate at a cosine of 0, times the width: pi / 2 - 1. */
#define FLASH_SIGN_VARIANCE 0.5708F

/* The variance that the rounding of the entries adds, which remains as the cosine nears 1. */
#define FLASH_FASTSCAN_VARIANCE 0.005F

/*
 * The signatures of 32 rows.  Bit b of signs[j][i] is set if coordinate 8j + b of the residual of
 * row i is positive.  The numbers are kept short, because memory should hold all the blocks.
 */
typedef struct FlashBlock
{
	float norm[FLASH_BLOCK_ROWS];
	uint16_t radius[FLASH_BLOCK_ROWS]; /* the residual's length */
	uint16_t gain[FLASH_BLOCK_ROWS];   /* the signs times this approximate the residual */
	uint16_t offset[FLASH_BLOCK_ROWS]; /* the product of that with (centroid - mean) */
	uint8_t signs[][FLASH_BLOCK_ROWS];
} FlashBlock;

static_assert(sizeof(FlashBlock) == 320, "FlashBlock is in segment files");

FLASH_INLINE float
flash_block_radius(const FlashBlock *block, uint32_t lane)
{
	return flash_float_from_bits(FLASH_LENGTH_BITS((uint32_t) block->radius[lane]));
}

FLASH_INLINE float
flash_block_gain(const FlashBlock *block, uint32_t lane)
{
	return flash_float_from_bits(FLASH_LENGTH_BITS((uint32_t) block->gain[lane]));
}

FLASH_INLINE float
flash_block_offset(const FlashBlock *block, uint32_t lane)
{
	return flash_float_from_bits(FLASH_OFFSET_BITS((uint32_t) block->offset[lane]));
}

static inline size_t
flash_block_size(uint32_t width)
{
	return sizeof(FlashBlock) + (size_t) width / 8 * FLASH_BLOCK_ROWS;
}

/* The numbers that turn a sum of entries into a bound.  They are sent to the service. */
typedef struct FlashFastscanTerms
{
	float step; /* sum * step + base bounds the signs' product with (query - mean) */
	float base;
	float growth; /* 1 plus the square of the allowed error of a cosine near 0 */
	float shrink; /* 1 / growth */
	float reach;  /* the allowed error, times 'shrink' */
	float slack;  /* allows for the error of the codes that the signatures were made from */
	float drift;  /* a further allowance for it, for each unit of the query's radius */

	/* For exact_bounds.h, where 'slack' is a squared chord, and 'drift' is a chord. */
	float tilt;
	float width;
} FlashFastscanTerms;

static_assert(sizeof(FlashFastscanTerms) == 36, "FlashFastscanTerms is sent");

typedef struct FlashFastscan
{
	FlashFastscanTerms terms;
	uint32_t bytes;	  /* in a signature */
	uint8_t *entries; /* for each of those bytes, 16 for its low half and 16 for its high half */
} FlashFastscan;

/* Fills the lookup tables for a vector, and returns the value of one step of their entries. */
extern float flash_fastscan_fill(const float *x, uint32_t width, uint8_t *entries);

/* A cosine that two random directions exceed with at most this chance, which is below 0.1. */
extern double flash_chance_cosine(uint32_t dimensions, double chance);

/*
 * Prepares to scan the signatures of a segment with this mean direction and greatest error of a
 * code.  The entries come from flash_alloc().
 */
extern void flash_fastscan_prepare(FlashFastscan *fastscan, const FlashQuery *query,
								   const float *mean, float max_error);

/* Gives the sum for each of 32 signatures, interleaved as in a FlashBlock.  May run on a thread. */
extern void flash_fastscan_sums(const FlashFastscan *fastscan,
								const uint8_t (*signs)[FLASH_BLOCK_ROWS], int32_t *sums);

/* Interleaves the codes of 1 to 32 hashes like that.  'bytes' is a multiple of 16. */
extern void flash_interleave(const FlashHash *const *hashes, uint32_t count, size_t bytes,
							 uint8_t (*signs)[FLASH_BLOCK_ROWS]);

/* Estimates the product of a row's residual and the query's, whose length is 'radius'. */
FLASH_INLINE float
flash_fastscan_product(const FlashFastscanTerms *terms, float radius, const FlashBlock *block,
					   uint32_t lane, int32_t sum)
{
	float product = ((float) sum * terms->step + terms->base) * flash_block_gain(block, lane) -
					flash_block_offset(block, lane);
	float most = radius * flash_block_radius(block, lane);

	return FLASH_MIN(product, most);
}

/* A lower bound on the dissimilarity, from that estimate and the lengths of the residuals. */
FLASH_INLINE float
flash_signature_bound(const FlashFastscanTerms *terms, float radius, float row_radius,
					  float product)
{
	float most = radius * row_radius;
	float room = fabsf(most * most * terms->growth - product * product);
	float known = ((0.5F * radius - terms->drift) * radius - terms->slack) +
				  0.5F * row_radius * row_radius - product * terms->shrink;

	return known - terms->reach * sqrtf(room);
}

#endif /* FLASH_QUANTIZE_FASTSCAN_H */
