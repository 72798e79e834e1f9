/*
 * requirement.h
 *	  Turns a limit on the key into a limit on the score, for rows with a narrow range of norms.
 *
 * All of this may run on a thread.
 */
#ifndef FLASH_INVERTED_REQUIREMENT_H
#define FLASH_INVERTED_REQUIREMENT_H

#include "core/inverted/terms.h"

/* What a row must have to be within a limit.  For a set, 'cosine' is a number of elements. */
typedef struct FlashRequirement
{
	FlashTermBound least;
	float max_norm;
} FlashRequirement;

/*
 * Returns false if no row with a norm in this range can have a key within the limit.  On entry,
 * 'requirement' has zeros or an earlier result, which is taken as a guess.
 */
extern bool flash_require(const FlashListQuery *lists, FlashNormRange norms, float limit,
						  FlashRequirement *requirement);

/* The least key of a row that has no posting of the query, and a norm in this range. */
extern float flash_unmatched_key(const FlashListQuery *lists, FlashNormRange norms);

/* The score that a row needs from the terms before this one, or 0 if it needs none. */
static inline uint32_t
flash_required_score(const FlashListQuery *lists, const FlashRequirement *requirement,
					 uint32_t term)
{
	FlashTermBound rest = flash_terms_rest(lists, term);
	double score = requirement->least.cosine - rest.cosine;

	if (flash_has_weights(lists->segment->header))
	{
		double projection = requirement->least.projection - rest.projection;

		if (projection > 0)
			score = FLASH_MAX(score, projection / requirement->max_norm);
		score *= FLASH_SCORE_UNIT;
	}
	return score > 0 ? (uint32_t) FLASH_MIN(FLASH_MAX(score, 1.0), (double) INT32_MAX) : 0;
}

#endif /* FLASH_INVERTED_REQUIREMENT_H */
