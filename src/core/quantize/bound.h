/*
 * bound.h
 *	  The bounds by which scans and joins alike rule out dense rows.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_BOUND_H
#define FLASH_QUANTIZE_BOUND_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/query.h"
#endif

/*
 * The least gap of a row whose code has this product with the query's.
 *
 * The two rounded directions are off by at most 'error' together.  At worst all of that points
 * along the chord between them.  As a rule it points nowhere in particular: then only a share
 * 'spread' of it counts, and the similarity has shrunk by the cosine of the error.
 */
FLASH_INLINE float
flash_product_bound(const FlashTerms *terms, int score, float scale, float row_error)
{
	float error = row_error + terms->error;
	float similarity = (float) score * terms->scale * scale;
	float gap = FLASH_MAX(1 - similarity, 0.0F);

	gap -= error * (terms->bias * similarity * error +
					terms->spread * sqrtf(2 * (gap + FLASH_SIMILARITY_ROUNDING)));
	return FLASH_MAX(gap - FLASH_SIMILARITY_ROUNDING, 0.0F);
}

/* The least key of a row at this gap or more, with a weight in the given range. */
FLASH_INLINE float
flash_least_key(const FlashTerms *terms, float gap, float min_norm, float max_norm)
{
	float weight = terms->metric == FLASH_INNER_PRODUCT && gap > 1 ? min_norm : max_norm;

	if (terms->metric == FLASH_L2)
	{
		weight = terms->unit * (1 - gap) / terms->inverse_norm;
		weight = FLASH_MAX(weight, min_norm);
		weight = FLASH_MIN(weight, max_norm);
	}
	return terms->metric == FLASH_JACCARD ? gap : flash_key(terms, terms->metric, gap, weight);
}

#endif /* FLASH_QUANTIZE_BOUND_H */
