/*
 * tile_query.h
 *	  One query of a join: how its scores become keys, and which rows it keeps.
 *
 * A score is an integer.  For dense vectors it is the product of two codes.  For sparse vectors and
 * sets, whose codes are strings of symbols, it is the number of places in which two codes agree.
 * A tile of rows and queries may be scored in any order and by any method.  Everything that decides
 * the result is in this file and in probe_round.h, and both are compiled as C and as OpenCL C, so
 * every device finds the same rows.  Kernels cannot call a FlashFamily, so the formulas that differ
 * between the kinds of value are chosen by 'kind' here.
 */
#ifndef FLASH_JOIN_TILE_QUERY_H
#define FLASH_JOIN_TILE_QUERY_H

#ifndef __OPENCL_VERSION__
#include "core/ivf/pruning.h"
#endif

/* Thresholds are lowered by this share, which covers their rounding and that of keys. */
#define FLASH_THRESHOLD_ROUNDING 1e-5F

/* What all queries of a join share. */
typedef struct FlashJoinParams
{
	uint32_t kind;	 /* a FlashKind */
	uint32_t width;	 /* the number of coordinates or symbols in a code */
	uint32_t wanted; /* this and the next are as in FlashJoin */
	uint32_t kept;
	float min_norm; /* this and the next two are over all rows of the segment */
	float max_norm;
	float max_error;
	FlashPruningRule rule; /* set if the segment has several cells */
	uint32_t may_be_far;   /* whether a filter or the norms may put the neighbours far off */
} FlashJoinParams;

static_assert(sizeof(FlashJoinParams) == 72, "FlashJoinParams is sent");

typedef struct FlashTileQuery
{
	FlashTerms terms;
	float limit;		/* the greatest key that it keeps; falls once its heap is full */
	uint32_t self;		/* the row that it must not find, or FLASH_NO_ROW */
	uint32_t first_row; /* it must not find an earlier row */
	uint32_t source;	/* the row whose hash it has; other queries are numbered after the rows */
	float ratio_factor; /* its flash_margin_ratio_factor() */
} FlashTileQuery;

static_assert(sizeof(FlashTileQuery) == 48, "FlashTileQuery is sent");

typedef struct FlashJoinCandidate
{
	uint32_t row;
	float key;		/* a lower bound, at the join's recall */
	float estimate; /* the key that the row most likely has */
} FlashJoinCandidate;

static_assert(sizeof(FlashJoinCandidate) == 12, "FlashJoinCandidate is sent");

/*
 * Half of a test that rejects most scores without computing their keys.  A query and a row each
 * have one of these, and the row can be kept only if its score is not below their inner product.
 * If that product is NaN, the row passes the test.
 */
typedef struct FlashThreshold
{
	float by_norm;		   /* a row's is proportional to its norm */
	float by_inverse_norm; /* a row's is proportional to 1 / norm */
	float fixed;		   /* a row's does not depend on its norm */
} FlashThreshold;

/*
 * The least dissimilarity of two codes of symbols with this score.  It follows from the lower end
 * of Wilson's interval for the share of the symbols that differ.
 */
FLASH_INLINE float
flash_agreement_bound(const FlashJoinParams *params, const FlashTerms *terms, int score)
{
	float share = 1 - (float) score / (float) params->width;
	float variance = terms->spread * terms->spread;
	float least =
		(share + variance / 2 - terms->spread * sqrtf(share * (1 - share) + variance / 4)) /
		(1 + variance);
	float angle = FLASH_MAX(least, 0.0F) * 1.5707963F;
	float square = angle * angle;
	float sine;

	if (params->kind == FLASH_SET)
		return FLASH_MIN(FLASH_MAX(least * terms->bias - FLASH_SIMILARITY_ROUNDING, 0.0F), 1.0F);

	/*
	 * Vectors at an angle t differ in a share t / pi of their signs, and 1 - cos(t) is
	 * 2 sin(t / 2)^2.  Devices disagree on sinf(), so this uses its Taylor series.
	 */
	sine = angle * (1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72))));
	return FLASH_MAX(2 * sine * sine * terms->bias - FLASH_SIMILARITY_ROUNDING, 0.0F);
}

/* The key of the row that has this hash and this score. */
FLASH_INLINE float
flash_tiled_key(const FlashJoinParams *params, const FlashTerms *terms, int score,
				FLASH_GLOBAL const FlashHash *hash)
{
	float dissimilarity = params->kind == FLASH_DENSE
							  ? flash_product_bound(terms, score, hash->scale, hash->error)
							  : flash_agreement_bound(params, terms, score);

	return flash_key(terms, terms->metric, dissimilarity, hash->norm);
}

/* Changes a query's terms so that keys are unbiased estimates instead of lower bounds. */
FLASH_INLINE FlashTerms
flash_estimate_terms(const FlashJoinParams *params, FlashTerms terms)
{
	terms.spread = 0;
	terms.bias = params->kind == FLASH_DENSE ? 0.25F : params->kind == FLASH_SET ? 16.0F / 15 : 1;
	return terms;
}

/* flash_key_dissimilarity() for vectors, in single precision, which every device has. */
FLASH_INLINE float
flash_max_dissimilarity(const FlashJoinParams *params, const FlashTerms *terms, float key)
{
	float dissimilarity = 2;

	if (terms->metric == FLASH_COSINE)
		dissimilarity = key;
	else if (terms->metric == FLASH_L2 && terms->unit > 0)
	{
		float ratio = sqrtf(FLASH_MAX(1 - key, 0.0F));

		ratio = FLASH_MAX(ratio, params->min_norm * terms->inverse_norm);
		ratio = FLASH_MIN(ratio, params->max_norm * terms->inverse_norm);
		if (ratio > 0 && ratio < FLASH_MAX_RATIO)
			dissimilarity = (key - (ratio - 1) * (ratio - 1)) / (2 * ratio);
	}
	else if (terms->metric == FLASH_INNER_PRODUCT && key < 0 && params->max_norm > 0)
		dissimilarity = 1 + key / params->max_norm;
	return FLASH_MIN(FLASH_MAX(dissimilarity, 0.0F), 2.0F);
}

/* Whether thresholds with this norm can be multiplied without overflow or underflow. */
FLASH_INLINE bool
flash_is_ordinary_norm(float norm)
{
	return norm > 1e-18F && norm < 1e9F;
}

FLASH_INLINE FlashThreshold
flash_row_threshold(const FlashJoinParams *params, FLASH_GLOBAL const FlashHash *hash)
{
	FlashThreshold threshold = {0, 0, 1};

	if (params->kind == FLASH_DENSE)
	{
		threshold.fixed = flash_is_ordinary_norm(hash->norm) ? 1 / hash->scale : NAN;
		threshold.by_norm = threshold.fixed * hash->norm;
		threshold.by_inverse_norm = threshold.fixed / hash->norm;
	}
	return threshold;
}

/* The least score with which a code of symbols can be within the limit, or else width + 1. */
FLASH_INLINE uint32_t
flash_least_score(const FlashJoinParams *params, const FlashTerms *terms, float limit)
{
	float key = limit + fabsf(limit) * FLASH_THRESHOLD_ROUNDING;
	uint32_t low = 0;
	uint32_t high = params->width + 1;

	while (low < high)
	{
		uint32_t middle = (low + high) / 2;
		float dissimilarity =
			flash_agreement_bound(params, terms, (int) middle) - FLASH_THRESHOLD_ROUNDING;

		if (flash_least_key(terms, dissimilarity, params->min_norm, params->max_norm) <= key)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/*
 * A query's threshold.  For dense codes, this solves flash_key() = limit for the similarity, and
 * subtracts the most that flash_product_bound() can add to a similarity.
 */
FLASH_INLINE FlashThreshold
flash_tile_query_threshold(const FlashJoinParams *params, const FlashTerms *terms, float limit)
{
	FlashThreshold threshold = {0, 0, limit == -INFINITY ? INFINITY : -INFINITY};
	float key = limit + fabsf(limit) * FLASH_THRESHOLD_ROUNDING;
	float error = terms->error + params->max_error;
	float shrink = terms->bias * error * error + FLASH_THRESHOLD_ROUNDING;
	float deviation = terms->spread * error;
	float chord = sqrtf(2 * (flash_max_dissimilarity(params, terms, key) + shrink)) + 2 * deviation;

	if (params->kind != FLASH_DENSE)
		threshold.fixed = (float) flash_least_score(params, terms, limit);
	else if (fabsf(key) < 1e12F && terms->unit > 0 &&
			 flash_is_ordinary_norm(1 / terms->inverse_norm))
	{
		float fixed = terms->metric == FLASH_COSINE ? 1 - key : 0;

		if (terms->metric == FLASH_L2)
		{
			threshold.by_norm =
				(1 - FLASH_THRESHOLD_ROUNDING) / 2 * terms->inverse_norm / terms->scale;
			threshold.by_inverse_norm =
				(1 - FLASH_THRESHOLD_ROUNDING - key) / 2 / terms->inverse_norm / terms->scale;
		}
		else if (terms->metric == FLASH_INNER_PRODUCT)
			threshold.by_inverse_norm = -key / terms->scale;
		threshold.fixed = (fixed - shrink - deviation * chord) / terms->scale;
	}
	return threshold;
}

/* Each query keeps its candidates in a heap.  In the kernels' program, the template comes next. */
#define FLASH_HEAP_ITEM FlashJoinCandidate
#define FLASH_HEAP_SIZE uint32_t
#define FLASH_HEAP_NAME(name) flash_join_heap_##name
#ifndef __OPENCL_VERSION__
#include "core/util/heap_template.h"
#endif

#endif /* FLASH_JOIN_TILE_QUERY_H */
