/*
 * fastscan.h
 *	  Compares a query with sign bits, four at a time, through lookup tables.
 *
 * The sum of the entries that a signature picks is its product with the query.  That estimates the
 * cosine between the query and what the signs were taken from (as in RaBitQ, by Gao and Long), with
 * an error that vanishes as the cosine nears 1.  The bound is the largest cosine that explains the
 * estimate, in the manner of Wilson's interval.
 */
#ifndef FLASH_QUANTIZE_FASTSCAN_H
#define FLASH_QUANTIZE_FASTSCAN_H

#include "core/quantize/query.h"

#define FLASH_FASTSCAN_BITS 4
#define FLASH_FASTSCAN_ENTRIES (1 << FLASH_FASTSCAN_BITS)

/* The largest entry.  Four of them can be added in a byte. */
#define FLASH_FASTSCAN_TOP 63

/* The variance of an estimate, times the width, where the cosine is 0: pi / 2 - 1. */
#define FLASH_SIGN_VARIANCE 0.5708F

/* What the rounding of the entries adds to that, and what is left of it as the cosine nears 1. */
#define FLASH_FASTSCAN_VARIANCE 0.005F

/*
 * The signatures of 32 rows: the signs of each row's residual, which is its direction less its
 * cell's centre.  Bit b of signs[j][i] is set if coordinate 8j + b of row i is positive.
 */
typedef struct FlashBlock
{
	float gain[FLASH_BLOCK_ROWS];	/* the signs times this stand for the residual */
	float offset[FLASH_BLOCK_ROWS]; /* their product then with the centre less the mean */
	float radius[FLASH_BLOCK_ROWS]; /* the residual's length */
	float norm[FLASH_BLOCK_ROWS];
	uint8_t signs[][FLASH_BLOCK_ROWS];
} FlashBlock;

static_assert(sizeof(FlashBlock) == 512, "FlashBlock is in segment files");

static inline size_t
flash_block_size(uint32_t width)
{
	return sizeof(FlashBlock) + (size_t) width / 8 * FLASH_BLOCK_ROWS;
}

/* The numbers that turn a sum into a gap.  Sent to the service. */
typedef struct FlashFastscanTerms
{
	float step; /* sum * step + base is the signs' product with the query less the mean, at most */
	float base;
	float growth; /* 1 plus the square of the allowed error of a cosine near 0 */
	float shrink; /* 1 / growth */
	float reach;  /* the allowed error, times 'shrink' */
	float slack;  /* for the rounding of the codes that the signatures were made from */
	float drift;  /* more of that, for each unit of the query's radius */

	/* For strict.h, where the slack is of a squared chord, and the drift is of a chord. */
	float tilt;
	float width;
} FlashFastscanTerms;

static_assert(sizeof(FlashFastscanTerms) == 36, "FlashLookupTerms is sent");

typedef struct FlashFastscan
{
	FlashFastscanTerms terms;
	uint32_t bytes;	  /* in a signature */
	uint8_t *entries; /* for each of those bytes, 16 for its low half and 16 for its high half */
} FlashFastscan;

/* Fills the entries for a vector, and returns what one of their steps is worth. */
extern float flash_fastscan_fill(const float *x, uint32_t width, uint8_t *entries);

/* A cosine that two random directions exceed with at most this chance, which is below 0.1. */
extern double flash_chance_cosine(uint32_t dimensions, double chance);

/* Prepares to scan a segment's signatures.  The entries come from flash_alloc(). */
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
	float product =
		((float) sum * terms->step + terms->base) * block->gain[lane] - block->offset[lane];
	float most = radius * block->radius[lane];

	return FLASH_MIN(product, most);
}

/* A lower bound on the gap, from that estimate and the lengths of the two residuals. */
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
