/*
 * query.h
 *	  A value being searched for, and the keys by which rows are ranked against it.
 *
 * A hash gives a row's weight exactly, and a lower bound on its gap: one minus its similarity to
 * the query.  Gap and weight give the key, a float that grows with the distance in the query's
 * metric.  So one hash serves every metric, and only flash_key() tells them apart.
 *
 * Bounds hold with the chance that the query's recall asks for.  If that is 1, those of dense codes
 * are certain, and strict.h has the others.
 */
#ifndef FLASH_QUANTIZE_QUERY_H
#define FLASH_QUANTIZE_QUERY_H

#include <stdbool.h>

#include "core/quantize/hash.h"
#include "core/util/numeric.h"
#include "core/util/simd.h"

/* Also the strategy numbers of the operators. */
typedef enum FlashMetric
{
	FLASH_L2 = 1,
	FLASH_COSINE,
	FLASH_INNER_PRODUCT,
	FLASH_JACCARD
} FlashMetric;

/*
 * The numbers that the kernels need.  Sent to the service.  The comments hold for dense vectors;
 * the other families use 'scale', 'bias' and 'spread' for the like in their own bounds.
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
	double miss;	   /* the chance of missing a row that is allowed: 1 - recall */
	double deviations; /* the standard errors that an estimate is widened by */
	FlashHash *hash;   /* the query, hashed like a row */
	float *direction;  /* rotated, of unit length */
	void *operand;	   /* what the refine stage compares codes with */
	size_t operand_size;
	double rounding; /* set by the host, if its distances have flash_float_rounding() */
} FlashQuery;

/* The shares of 'miss' that tables and cells may use up.  The rest is for the bounds. */
#define FLASH_TABLES_MISS_SHARE 0.25
#define FLASH_CELLS_MISS_SHARE 0.55

/* The chance that an inequality of exact_bounds.h fails for a row.  No row depends on over two. */
#define FLASH_EXACT_CHANCE 4e-13

/* Covers the rounding in a similarity. */
#define FLASH_SIMILARITY_ROUNDING 1e-6F

/* Keeps the square of a ratio of weights finite. */
#define FLASH_MAX_RATIO 1e18F

/* One element, less a margin for the estimate. */
#define FLASH_LEAST_SHARED 0.75F

/*
 * How far off a distance can be whose sums are in single precision, in any order, between vectors
 * with at most this many non-zeros: as a share of a Euclidean distance, or of a cosine's unit.
 * flash_bounds_cover() tells the norms for which this holds.
 */
extern double flash_float_rounding(uint32_t terms);

/* The least distance of a row with this key.  Infinity stands for NaN. */
extern double flash_key_distance(const FlashQuery *query, float key);

/* A key, as small as rounding allows, whose least distance is at least this. */
extern float flash_distance_key(const FlashQuery *query, double distance);

/* The widest gap at which a row with a weight in the given range can have this key. */
extern double flash_key_dissimilarity(const FlashQuery *query, float key, float min_norm,
									  float max_norm);

/*
 * Whether the bounds hold for all rows with weights in this range.  They do not where sums in
 * single precision may overflow or vanish, for the distance is then no longer the vectors'.
 */
extern bool flash_bounds_cover(const FlashQuery *query, float min_norm, float max_norm);

static inline bool
flash_is_exact(const FlashQuery *query)
{
	return query->miss == 0;
}

/* Sets the terms that follow from the query's weight and the metric. */
static inline void
flash_set_norm_terms(FlashTerms *terms, float weight)
{
	terms->unit = terms->metric == FLASH_JACCARD ? weight : (float) (weight > 0);
	terms->inverse_norm = weight > 0 ? 1 / weight : (float) FLASH_NORM_UNIT;
}

/* 'metric' is terms->metric, passed apart so that a loop can be compiled for each. */
FLASH_INLINE float
flash_key(const FlashTerms *terms, FlashMetric metric, float gap, float weight)
{
	float ratio = FLASH_MIN(weight * terms->inverse_norm, FLASH_MAX_RATIO);

	switch (metric)
	{
		case FLASH_L2:
			return (ratio - terms->unit) * (ratio - terms->unit) + 2 * terms->unit * ratio * gap;
		case FLASH_COSINE:
			return weight > 0 ? gap : INFINITY;
		case FLASH_JACCARD:
		{
			/* The smaller set at best lies within the larger. */
			float larger = FLASH_MAX(weight, terms->unit);
			float least = fabsf(weight - terms->unit) / FLASH_MAX(larger, 1.0F);

			/* Small sets that are too unlike to share an element tie, and need not all be checked.
			 */
			float shared = (1 - gap) * FLASH_MAX(weight + terms->unit - 1, 1.0F);

			return shared < FLASH_LEAST_SHARED ? 1 : FLASH_MAX(gap, least);
		}
		default:
			/* Adding zero turns -0 into 0, so that keys can be compared by their bits. */
			return weight * (gap - 1) + 0.0F;
	}
}

#endif /* FLASH_QUANTIZE_QUERY_H */
