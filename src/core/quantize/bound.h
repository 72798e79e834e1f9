/*
 * bound.h
 *	  The bounds by which scans and joins alike rule out dense rows and cells.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_BOUND_H
#define FLASH_QUANTIZE_BOUND_H

#ifndef __OPENCL_VERSION__
#include "core/segment/segment.h"
#endif

/* How a cell's lag bounds the chord of its rows: 1 over the strays of calibrate.h. */
typedef struct FlashPruning
{
	float inverse_ratio;   /* 0 if it does not */
	float inverse_between; /* the same for a query between the rows */
} FlashPruning;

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

/* The least gap in a cell with this lag.  The second stray counts in full from the chord on. */
FLASH_INLINE float
flash_margin_bound(FlashPruning reach, float between_chord, float lag)
{
	float own = lag * reach.inverse_ratio;
	float between = lag * reach.inverse_between;
	float square = between * FLASH_MAX(between, between_chord);

	return FLASH_MIN(FLASH_MIN(own * own, square) / 2, 2.0F);
}

/*
 * The reach of a query whose strays are multiplied by a factor, for rows within a gap.
 *
 * 'top' is the cosine from which lags are counted.  If a row needs a greater one, as when another
 * segment has the query's neighbours, the difference counts against the lag that the factor adds.
 */
FLASH_INLINE FlashPruning
flash_relax_pruning(FlashPruning reach, float factor, float top, float gap)
{
	float lead = FLASH_MAX(1 - gap - top, 0.0F);

	factor -= lead * reach.inverse_ratio / sqrtf(2 * (gap + FLASH_SIMILARITY_ROUNDING));
	factor = FLASH_MAX(factor, 1.0F);
	reach.inverse_ratio /= factor;
	reach.inverse_between /= factor;
	return reach;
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

/*
 * Whether a cell is used up: its typical row, which has the centre's product with the query, is
 * within the limit.  Such a cell may be a small cluster far from all else.  It then tells nothing
 * about the query's other neighbours, so lags are counted from the nearest cell that is not.
 */
FLASH_INLINE bool
flash_cell_is_within(const FlashTerms *terms, FlashCell cell, float cosine, float limit)
{
	float weight = 0.5F * cell.min_norm + 0.5F * cell.max_norm;

	return flash_key(terms, terms->metric, 1 - cosine * cell.length, weight) <= limit;
}

#endif /* FLASH_QUANTIZE_BOUND_H */
