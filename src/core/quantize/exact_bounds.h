/*
 * exact_bounds.h
 *	  The bounds of an exact search, from signatures and from the codes of sparse vectors and sets.
 *
 * The other bounds take their errors to be normal, which is true only of the common ones.  These
 * rest on tail inequalities that hold for all values, over the choice of the index's seed.
 * docs/exact.md derives them.  This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_EXACT_BOUNDS_H
#define FLASH_QUANTIZE_EXACT_BOUNDS_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/fastscan.h"
#endif

/* Hashing the features multiplies a squared length by more than this, with at most that chance. */
#define FLASH_MAX_DISTORTION 1.7F

/* Covers the cutting of a sparse vector's numbers and projections to integers. */
#define FLASH_LEVEL_ROUNDING 2e-3F

/* Keeps a row that lies at its cell's centre from dividing zero by zero. */
#define FLASH_LEAST_SQUARE 1e-30F

/*
 * The greatest product of two residuals that explains its estimate.  The estimate is off by the
 * product of two vectors at right angles to the row's residual: the rest of its signs, and the rest
 * of the query's residual.  Their lengths are known, and 'tilt' bounds their squared cosine.
 */
FLASH_INLINE float
flash_exact_product(const FlashFastscanTerms *terms, float radius, float row_radius, float gain,
					float estimate)
{
	float square = row_radius * row_radius;
	float doubt = terms->tilt * fabsf(gain * gain * terms->width - square);
	float product = FLASH_MAX(estimate, -radius * row_radius);
	float room = fabsf(radius * radius * (square + doubt) - product * product);

	return (product * square + row_radius * sqrtf(doubt * room)) /
		   (square + doubt + FLASH_LEAST_SQUARE);
}

/* The least gap of a row with such a product.  All of its code's error may point at the query. */
FLASH_INLINE float
flash_exact_dense_bound(const FlashFastscanTerms *terms, float radius, float row_radius,
						float product)
{
	float square = (radius * radius - terms->slack) + (row_radius * row_radius - 2 * product);
	float chord = sqrtf(FLASH_MAX(square, 0.0F)) - terms->drift;

	return 0.5F * chord * FLASH_MAX(chord, 0.0F) + 0.0F;
}

/* The least gap of any row whose residual is no longer than this, by the triangle inequality. */
FLASH_INLINE float
flash_exact_cell_bound(const FlashFastscanTerms *terms, float radius, float greatest_radius)
{
	float row_radius = FLASH_MIN(greatest_radius, radius);

	return flash_exact_dense_bound(terms, radius, row_radius, radius * row_radius);
}

/*
 * The least gap of a sparse vector, from the sum of the lookup entries that its signs pick.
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
 * The least gap of a set that differs from the query in so many of the bins that the query fills.
 * Those bins number terms->scale, and terms->spread is minus the logarithm of the chance allowed.
 *
 * A bin differs only if its least element is in just one of the two sets, which limits the shared
 * elements for certain.  For large sets Bernstein's inequality says more: it bounds the mean number
 * of bins whose least element is shared, and so the number of such elements.
 */
FLASH_INLINE float
flash_exact_set_bound(const FlashTerms *terms, int unequal, float size)
{
	const float bins = FLASH_SET_BINS;
	float total = terms->unit + size;
	float certain = FLASH_MIN(0.5F * (total - (float) unequal), FLASH_MIN(terms->unit, size));

	/* At most this share of the elements is hidden by others in their bins. */
	float load = total * (0.5F / bins);
	float hidden = 1 - 1 / (load + sqrtf(1 + load * load));

	/* One in 16 of the bins whose least element is not shared is equal by chance. */
	float estimate = terms->scale - (float) unequal * (16.0F / 15);
	float variance = estimate * hidden + FLASH_MIN(terms->unit, bins) * (1.0F / 15);
	float lean = terms->spread * (hidden + 1.0F / 3);
	float reach = estimate + lean + sqrtf(lean * lean + 2 * terms->spread * variance);
	float mean = FLASH_MAX(reach, 0.0F);

	float share = mean * (1 / bins);
	float part = total * share;
	float likely = (part + sqrtf(part * part + 4 * (1 + share) * mean * mean)) / (2 * (1 + share));
	float shared = FLASH_MIN(certain, likely);

	return total > 0 ? FLASH_MAX(1 - FLASH_SIMILARITY_ROUNDING - shared / (total - shared), 0.0F)
					 : 0;
}

#endif /* FLASH_QUANTIZE_EXACT_BOUNDS_H */
