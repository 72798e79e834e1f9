/*
 * bound.h
 *	  The bounds by which searches and joins alike rule out rows.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_BOUND_H
#define FLASH_QUANTIZE_BOUND_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/query.h"
#endif

/*
 * The least dissimilarity of a dense row whose code has the product 'score' with the query's.
 *
 * The two quantised directions are off by at most 'error' together.  At worst, all of that error
 * points along the chord between them.  Usually it points in a random direction: then only the
 * share 'spread' of it counts, and the similarity has shrunk by the cosine of the error.
 */
FLASH_INLINE float
flash_product_bound(const FlashTerms *terms, int score, float scale, float row_error)
{
	float error = row_error + terms->error;
	float similarity = (float) score * terms->scale * scale;
	float dissimilarity = FLASH_MAX(1 - similarity, 0.0F);

	dissimilarity -=
		error * (terms->bias * similarity * error +
				 terms->spread * sqrtf(2 * (dissimilarity + FLASH_SIMILARITY_ROUNDING)));
	return FLASH_MAX(dissimilarity - FLASH_SIMILARITY_ROUNDING, 0.0F);
}

/* The least key of a row with at least this dissimilarity, and a norm in the given range. */
FLASH_INLINE float
flash_least_key(const FlashTerms *terms, float dissimilarity, float min_norm, float max_norm)
{
	float norm = terms->metric == FLASH_INNER_PRODUCT && dissimilarity > 1 ? min_norm : max_norm;

	if (terms->metric == FLASH_L2)
	{
		norm = terms->unit * (1 - dissimilarity) / terms->inverse_norm;
		norm = FLASH_MAX(norm, min_norm);
		norm = FLASH_MIN(norm, max_norm);
	}
	return terms->metric == FLASH_JACCARD ? dissimilarity
										  : flash_key(terms, terms->metric, dissimilarity, norm);
}

#endif /* FLASH_QUANTIZE_BOUND_H */
