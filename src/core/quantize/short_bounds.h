/*
 * short_bounds.h
 *	  The bounds that a short code gives, from the number of its bits that differ from the query's.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_SHORT_BOUNDS_H
#define FLASH_QUANTIZE_SHORT_BOUNDS_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/exact_bounds.h"
#endif

/* The 32-bit words of a short code. */
#define FLASH_SHORT_WORDS 32

/* These are the values of FlashShortTerms.bound. */
#define FLASH_SHORT_SET 0
#define FLASH_SHORT_SET_EXACT 1
#define FLASH_SHORT_SPARSE 2

typedef struct FlashShortTerms
{
	unsigned int bound;
	unsigned int words; /* so many of the first are compared; a multiple of 8 */
	float bit_share;	/* 1 over the number of their bits */
	float spread;		/* the allowed error of a share s, over sqrt(s (1 - s)) */
} FlashShortTerms;

/* The least chance that a bit differs which is consistent with the count: Wilson's bound. */
FLASH_INLINE float
flash_least_flip_chance(const FlashShortTerms *terms, int differing)
{
	float uncertainty = terms->spread * terms->spread;
	float share = (float) differing * terms->bit_share;
	float margin = terms->spread * sqrtf(share * (1 - share) + 0.25F * uncertainty);
	float least = (share + 0.5F * uncertainty - margin) * (1 / (1 + uncertainty));

	return FLASH_MAX(least - FLASH_SIMILARITY_ROUNDING, 0.0F);
}

/*
 * The least dissimilarity of a row with this norm.  'bound' is own->bound.  It is passed separately
 * so that a loop can be compiled for each.
 *
 * A bit of two sets differs half as often as their bin does.  A sign of two vectors differs with a
 * chance of their angle over pi, and the cosine's series is cut off where that lowers the bound.
 */
FLASH_INLINE float
flash_short_bound(const FlashTerms *terms, const FlashShortTerms *own, unsigned int bound,
				  int differing, float norm)
{
	float chance;
	float square;

	if (bound == FLASH_SHORT_SET_EXACT)
		return flash_exact_bins_bound(terms, differing, norm, 1);

	chance = flash_least_flip_chance(own, differing);
	if (bound == FLASH_SHORT_SET)
		return FLASH_MIN(2 * chance, 1.0F);

	square = chance * chance * 9.8696F;
	return square * (0.5F - square * (1.0F / 24 - square * (1.0F / 720 - square * (1.0F / 40320))));
}

#endif /* FLASH_QUANTIZE_SHORT_BOUNDS_H */
