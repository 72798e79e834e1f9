/*
 * query.h
 *	  A value that is being searched for, and the keys by which rows are ranked against it.
 *
 * A row's hash gives its norm exactly; the norm of a set is its size.  The hash's code gives a
 * lower bound on the row's dissimilarity to the query, which is 1 minus their cosine, or for sets 1
 * minus their Jaccard similarity.  The norm and the dissimilarity together give the key: a float
 * that grows with the distance in the query's metric.  So one hash serves every metric.
 *
 * The Hamming and L1 distances are no function of those two numbers.  Their kinds of value bound
 * the distance itself, which then serves as both the dissimilarity and the key.
 *
 * The bounds hold with the probability that the query's recall asks for.  At a recall of 1, the
 * bounds from dense codes are certain, and exact_bounds.h has the others.  family.h prepares a
 * query.
 */
#ifndef FLASH_QUANTIZE_QUERY_H
#define FLASH_QUANTIZE_QUERY_H

#include <stdbool.h>

#include "core/quantize/hash.h"
#include "core/util/numeric.h"
#include "core/util/simd.h"

/* docs/architecture.md lists what a new one needs. */
typedef enum FlashMetric
{
	FLASH_L2 = 1,
	FLASH_COSINE,
	FLASH_INNER_PRODUCT,
	FLASH_JACCARD,
	FLASH_CONTAINMENT, /* the share of the query's elements that the row lacks */
	FLASH_HAMMING,
	FLASH_L1,
	FLASH_MAXSIM /* minus the sum of each query vector's greatest product with one of the row's */
} FlashMetric;

#define FLASH_LAST_METRIC FLASH_MAXSIM

/*
 * The numbers that describe a query to the bounds and the kernels.  They are sent to the service.
 * The comments below hold for dense vectors.  The other kinds of value use 'scale', 'bias' and
 * 'spread' for the like quantities in their own bounds.
 */
typedef struct FlashTerms
{
	uint32_t metric; /* a FlashMetric */
	float unit;		 /* 1, or 0 for a zero vector; a set's size */
	float inverse_norm;
	float scale;  /* the operand times this is a unit vector ... */
	float error;  /* ... at most this far from the query's direction */
	float bias;	  /* how much the square of an error shrinks a similarity */
	float spread; /* the share of an error that may point along the query */
} FlashTerms;

static_assert(sizeof(FlashTerms) == 28, "FlashTerms is sent");

typedef struct FlashQuery
{
	FlashShape shape;
	FlashTerms terms;
	double miss;	   /* the allowed chance of missing a row: 1 - recall */
	double deviations; /* the number of standard errors by which an estimate is widened */
	FlashHash *hash;   /* the query, hashed like a row */
	float *direction;  /* rotated, of unit length */
	void *operand;	   /* what the refine stage compares codes with */
	size_t operand_size;
	double rounding; /* set by the host, if its distances have flash_float_rounding() */
	bool has_roots;	 /* it is a sparse vector under the L1 distance; see flash_set_metric() */

	/* In an LSH shape: the same query for the rows' features, if the index may have those. */
	const struct FlashQuery *features;
} FlashQuery;

/* The shares of 'miss' that the search structures may use up.  The rest is for the rows' bounds. */
#define FLASH_TABLES_MISS_SHARE 0.25
#define FLASH_CELLS_MISS_SHARE 0.55

/*
 * The chance that one inequality of exact_bounds.h fails for one row.  No row is subject to more
 * than two of them.
 */
#define FLASH_EXACT_CHANCE 4e-13

/* Covers the rounding in a similarity. */
#define FLASH_SIMILARITY_ROUNDING 1e-6F

/*
 * Features give a distance to within its rounding, and many rows may be at just that distance.  An
 * approximate search does not read them all to see which are nearer by less than this share of it.
 */
#define FLASH_TIE_TOLERANCE 1e-5

/* Keeps the square of a ratio of norms finite. */
#define FLASH_MAX_RATIO 1e18F

/* Two sets are taken to be disjoint if their estimated overlap is less than this. */
#define FLASH_LEAST_SHARED 0.75F

/* The distance between two floats just below 1.  A dissimilarity may be too great by this much. */
#define FLASH_DISSIMILARITY_STEP 0x1p-24F

/*
 * The greatest error of a distance that is summed in single precision, in any order, over at most
 * 'terms' non-zeros.  The error is relative for a Euclidean distance, and absolute for a cosine.
 * flash_bounds_cover() tells for which norms this holds.
 */
extern double flash_float_rounding(uint32_t terms);

/* The least distance of a row with this key.  Infinity stands for NaN. */
extern double flash_key_distance(const FlashQuery *query, float key);

/* The least key whose flash_key_distance() is at least this distance. */
extern float flash_distance_key(const FlashQuery *query, double distance);

/* The greatest finite key that is within a distance, or minus infinity if all are NaN. */
extern float flash_limit_key(const FlashQuery *query, double distance);

/* The greatest dissimilarity at which a row with a norm in the given range can have this key. */
extern double flash_key_dissimilarity(const FlashQuery *query, float key, float min_norm,
									  float max_norm);

/*
 * Whether the bounds hold for all rows with norms in this range.  They do not where sums in
 * single precision may overflow or vanish, for the distance is then no longer the vectors'.
 */
extern bool flash_bounds_cover(const FlashQuery *query, float min_norm, float max_norm);

static inline bool
flash_is_exact(const FlashQuery *query)
{
	return query->miss == 0;
}

static inline bool
flash_is_set_metric(FlashMetric metric)
{
	return metric == FLASH_JACCARD || metric == FLASH_CONTAINMENT;
}

/* Whether the distance stays the same if the row and the query change places. */
static inline bool
flash_is_symmetric_metric(FlashMetric metric)
{
	return metric != FLASH_CONTAINMENT && metric != FLASH_MAXSIM;
}

/* Whether distances and keys can be negative. */
static inline bool
flash_is_signed_metric(FlashMetric metric)
{
	return metric == FLASH_INNER_PRODUCT || metric == FLASH_MAXSIM;
}

/*
 * Sets the metric of a query that has its shape.
 *
 * Under the L1 distance, a sparse vector is indexed as flash_sparse_roots() gives it.  The squared
 * Euclidean distance of two such vectors is at most the L1 distance of the originals.  So the keys
 * are Euclidean, and only the refine stage and flash_key_distance() know better.
 */
static inline void
flash_set_metric(FlashQuery *query, FlashMetric metric)
{
	query->has_roots = metric == FLASH_L1 && query->shape.kind == FLASH_SPARSE_FEATURES;
	query->terms.metric = query->has_roots ? FLASH_L2 : metric;
}

/* Sets the terms that follow from the query's norm and the metric. */
static inline void
flash_set_norm_terms(FlashTerms *terms, float norm)
{
	terms->unit = flash_is_set_metric(terms->metric) ? norm : (float) (norm > 0);
	terms->inverse_norm = norm > 0 ? 1 / norm : (float) FLASH_NORM_UNIT;
}

/*
 * The key of a row, from its dissimilarity d and its norm.  With r the ratio of that norm to the
 * query's, the key is:
 *
 *	  Euclidean      (r - 1)^2 + 2 r d, the squared distance over the query's squared norm
 *	  cosine         d
 *	  inner product  norm * (d - 1), the negated product over the query's norm
 *	  Jaccard        d, or more if the sets' sizes demand it
 *	  containment    1 - s / the query's size, where s is the greatest overlap that d allows
 *	  Hamming        d, which is the distance
 *	  L1             d, which is the distance in FLASH_NORM_UNIT
 *	  MaxSim         as for the inner product, with the norm and the d of multivector.h
 *
 * 'metric' is terms->metric.  It is passed separately so that a loop can be compiled for each.
 */
FLASH_INLINE float
flash_key(const FlashTerms *terms, FlashMetric metric, float dissimilarity, float norm)
{
	float ratio = FLASH_MIN(norm * terms->inverse_norm, FLASH_MAX_RATIO);

	switch (metric)
	{
		case FLASH_L2:
			return (ratio - terms->unit) * (ratio - terms->unit) +
				   2 * terms->unit * ratio * dissimilarity;
		case FLASH_COSINE:
			return norm > 0 ? dissimilarity : INFINITY;
		case FLASH_JACCARD:
		{
			/* At best, the smaller set is contained in the larger. */
			float larger = FLASH_MAX(norm, terms->unit);
			float least = fabsf(norm - terms->unit) / FLASH_MAX(larger, 1.0F);

			/* Sets that cannot share an element all tie at 1, and need not all be checked. */
			float shared = (1 - dissimilarity) * FLASH_MAX(norm + terms->unit - 1, 1.0F);

			return shared < FLASH_LEAST_SHARED ? 1 : FLASH_MAX(dissimilarity, least);
		}
		case FLASH_CONTAINMENT:
		{
			/* Sets with the Jaccard similarity J share J / (1 + J) of the sum of their sizes. */
			float similarity = FLASH_MAX(1 - dissimilarity, 0.0F) + FLASH_DISSIMILARITY_STEP;
			float shared = similarity * (norm + terms->unit) / (1 + similarity);

			/* An overlap is an integer, so an exact dissimilarity gives an exact key. */
			shared = FLASH_MIN(shared, norm) * (1 + FLASH_SIMILARITY_ROUNDING);
			shared = floorf(shared + (1 - FLASH_LEAST_SHARED));
			return FLASH_MAX(terms->unit - shared, 0.0F) / FLASH_MAX(terms->unit, 1.0F);
		}
		case FLASH_HAMMING:
		case FLASH_L1:
			return dissimilarity;
		case FLASH_INNER_PRODUCT:
		case FLASH_MAXSIM:
			break;
	}

	/* Adding zero turns -0 into 0, so that keys can be compared by their bits. */
	return norm * (dissimilarity - 1) + 0.0F;
}

#endif /* FLASH_QUANTIZE_QUERY_H */
