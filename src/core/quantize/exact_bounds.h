/*
 * exact_bounds.h
 *	  The bounds of an exact search, from signatures and from the codes of sparse vectors and sets.
 *
 * The bounds of an approximate search assume normal errors, which is not true far out in the tails.
 * These rest on tail inequalities that hold for all values, over the random choice of the index's
 * seed.  docs/exact.md derives them.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_EXACT_BOUNDS_H
#define FLASH_QUANTIZE_EXACT_BOUNDS_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/fastscan.h"
#endif

/*
 * Feature hashing multiplies a squared length by more than this with a chance of at most
 * FLASH_EXACT_CHANCE.
 */
#define FLASH_MAX_DISTORTION 1.7F

/* Covers the truncation of a sparse vector's numbers and projections to integers. */
#define FLASH_LEVEL_ROUNDING 2e-3F

/* Keeps a row that lies at its cell's centroid from dividing zero by zero. */
#define FLASH_LEAST_SQUARE 1e-30F

/*
 * The greatest inner product of two residuals that is consistent with its estimate.  The estimate's
 * error is the product of two vectors that are orthogonal to the row's residual: the remainder of
 * the row's signs, and the remainder of the query's residual.  Their lengths are known, and 'tilt'
 * bounds their squared cosine.  The estimate is in proportion to the gain, which has been rounded.
 */
FLASH_INLINE float
flash_exact_product(const FlashFastscanTerms *terms, float radius, float row_radius, float gain,
					float estimate)
{
	float square = row_radius * row_radius;
	float uncertainty = terms->tilt * fabsf(gain * gain * terms->width - square);
	float most = radius * row_radius;
	float product = FLASH_MIN(FLASH_MAX(estimate, -most) + FLASH_LENGTH_ROUNDING * most, most);
	float room = fabsf(radius * radius * (square + uncertainty) - product * product);

	return (product * square + row_radius * sqrtf(uncertainty * room)) /
		   (square + uncertainty + FLASH_LEAST_SQUARE);
}

/*
 * The least dissimilarity of a row with such a product.  All of its code's error may point towards
 * the query.
 */
FLASH_INLINE float
flash_exact_dense_bound(const FlashFastscanTerms *terms, float radius, float row_radius,
						float product)
{
	float square = (radius * radius - terms->slack) + (row_radius * row_radius - 2 * product);
	float chord = sqrtf(FLASH_MAX(square, 0.0F)) - terms->drift;

	return 0.5F * chord * FLASH_MAX(chord, 0.0F) + 0.0F;
}

/* The least dissimilarity of any row in a cell of this radius, by the triangle inequality. */
FLASH_INLINE float
flash_exact_cell_bound(const FlashFastscanTerms *terms, float radius, float greatest_radius)
{
	float row_radius = FLASH_MIN(greatest_radius, radius);

	return flash_exact_dense_bound(terms, radius, row_radius, radius * row_radius);
}

/*
 * The least dissimilarity of a sparse vector, from the sum of the lookup entries that its signs
 * pick.
 *
 * The signs bound the angle between the hashed vectors.  The part of the query that is at right
 * angles to the row is at least as long, once hashed, as the sine of that angle says.
 */
FLASH_INLINE float
flash_exact_sparse_bound(const FlashTerms *terms, int sum, float scale)
{
	/* Each entry is rounded by up to half a step. */
	int most = sum - (int) (FLASH_PROJECTIONS / 8 * (FLASH_FASTSCAN_TOP - 1));
	float rest = sqrtf(fabsf(scale * scale * FLASH_PROJECTIONS - 1));
	float cosine =
		(float) most * terms->scale * scale + terms->spread * rest + FLASH_LEVEL_ROUNDING;
	float square = cosine > 0 ? 1 - cosine * cosine : 1;
	float sine = sqrtf(FLASH_MAX(square, 0.0F)) * terms->bias - FLASH_LEVEL_ROUNDING;

	sine = FLASH_MIN(FLASH_MAX(sine, 0.0F), 1.0F);
	return scale > 0 ? FLASH_MAX(1 - FLASH_SIMILARITY_ROUNDING - sqrtf(1 - sine * sine), 0.0F) : 0;
}

/*
 * The least dissimilarity of a set that differs from the query in 'unequal' of the bins that the
 * query fills.  terms->scale is the number of those bins, and terms->spread is
 * -log(FLASH_EXACT_CHANCE).  'odds' are those that a bin is equal by chance, and at most 1.
 *
 * A bin differs only if its least element is in just one of the two sets, which limits the number
 * of shared elements for certain.  For large sets, Bernstein's inequality says more: it bounds the
 * expected number of bins whose least element is shared, and so the number of shared elements.
 */
FLASH_INLINE float
flash_exact_bins_bound(const FlashTerms *terms, int unequal, float size, float odds)
{
	const float bins = FLASH_SET_BINS;
	float total = terms->unit + size;
	float certain = FLASH_MIN(0.5F * (total - (float) unequal), FLASH_MIN(terms->unit, size));

	/* At most this share of the elements is hidden by others in their bins. */
	float load = total * (0.5F / bins);
	float hidden = 1 - 1 / (load + sqrtf(1 + load * load));

	/* Some of the bins whose least element is not shared are equal by chance. */
	float estimate = terms->scale - (float) unequal * (1 + odds);
	float variance = estimate * hidden + FLASH_MIN(terms->unit, bins) * odds;
	float lean = terms->spread * (hidden + 1.0F / 3);
	float upper = estimate + lean + sqrtf(lean * lean + 2 * terms->spread * variance);
	float mean = FLASH_MAX(upper, 0.0F);

	float share = mean * (1 / bins);
	float part = total * share;
	float likely = (part + sqrtf(part * part + 4 * (1 + share) * mean * mean)) / (2 * (1 + share));
	float shared = FLASH_MIN(certain, likely);

	return total > 0 ? FLASH_MAX(1 - FLASH_SIMILARITY_ROUNDING - shared / (total - shared), 0.0F)
					 : 0;
}

/* The same for whole symbols, of which one in 16 is equal by chance. */
FLASH_INLINE float
flash_exact_set_bound(const FlashTerms *terms, int unequal, float size)
{
	return flash_exact_bins_bound(terms, unequal, size, 1.0F / 15);
}

#endif /* FLASH_QUANTIZE_EXACT_BOUNDS_H */
