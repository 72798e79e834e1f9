/*
 * requirement.c
 *	  Solves each metric's key for the overlap.
 */
#include "core/inverted/requirement.h"

#include "core/quantize/bound.h"

/* Covers the rounding in a key. */
#define KEY_ROUNDING 4e-6

/* Of the sets that share so many elements, the smallest is the nearest. */
static float
least_set_key(const FlashListQuery *lists, FlashNormRange sizes, uint32_t shared)
{
	return flash_score_key(lists, lists->count, shared, FLASH_MAX((float) shared, sizes.min));
}

static bool
require_of_set(const FlashListQuery *lists, FlashNormRange sizes, float limit,
			   FlashRequirement *requirement)
{
	uint32_t most = FLASH_MIN(lists->count, (uint32_t) sizes.max);
	uint32_t shared = FLASH_MIN((uint32_t) requirement->least.cosine, most);

	if (least_set_key(lists, sizes, most) > limit)
		return false;
	while (shared > 0 && least_set_key(lists, sizes, shared - 1) <= limit)
		shared--;
	while (least_set_key(lists, sizes, shared) > limit)
		shared++;
	requirement->least.cosine = shared;
	return true;
}

static bool
require_of_vector(const FlashListQuery *lists, FlashNormRange norms, float limit,
				  FlashRequirement *requirement)
{
	const FlashTerms *terms = &lists->query->terms;
	double loose = limit + fabsf(limit) * KEY_ROUNDING;
	double ratio = (double) norms.min * terms->inverse_norm;
	FlashTermBound least = {0};
	FlashTermBound most = flash_terms_rest(lists, 0);

	if (flash_least_key(terms, 0, norms.min, norms.max) > loose + KEY_ROUNDING)
		return false;

	if (terms->metric == FLASH_COSINE)
	{
		least.cosine = 1 - loose - KEY_ROUNDING;
		least.projection = least.cosine * norms.min;
	}
	else if (terms->metric == FLASH_INNER_PRODUCT)
		least.projection = -loose - KEY_ROUNDING * norms.max;
	else if (terms->unit > 0 && ratio < FLASH_MAX_RATIO)
		least.projection =
			((ratio * ratio + 1) * (1 - KEY_ROUNDING) - loose) / 2 / terms->inverse_norm;

	if (terms->metric != FLASH_COSINE && least.projection > 0)
		least.cosine = least.projection / norms.max;

	/* A norm that is too small for a float is stored as a greater one. */
	if (norms.min <= FLT_MIN && (terms->metric == FLASH_COSINE || least.projection <= 2 * FLT_MIN))
		least.projection = 0;

	*requirement = (FlashRequirement){least, norms.max};
	return !(least.cosine > most.cosine || least.projection > most.projection);
}

bool
flash_require(const FlashListQuery *lists, FlashNormRange norms, float limit,
			  FlashRequirement *requirement)
{
	if (flash_has_weights(lists->segment->header))
		return require_of_vector(lists, norms, limit, requirement);
	return require_of_set(lists, norms, limit, requirement);
}

float
flash_unmatched_key(const FlashListQuery *lists, FlashNormRange norms)
{
	float smallest = flash_score_key(lists, lists->count, 0, norms.min);
	float largest = flash_score_key(lists, lists->count, 0, norms.max);

	/* The key of such a row only rises, or only falls, with its norm, but for rounding in L2. */
	if (lists->query->terms.metric == FLASH_L2 && norms.min < norms.max)
		return smallest * (float) (1 - KEY_ROUNDING);
	return FLASH_MIN(smallest, largest);
}
