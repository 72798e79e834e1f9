/*
 * pairs.h
 *	  The pairs of a corpus: a source and a findable row, within the greatest distance.
 */
#ifndef FLASH_JOIN_PAIRS_H
#define FLASH_JOIN_PAIRS_H

#include "pg/join/band_pairs.h"
#include "pg/join/block_join.h"

/* Most rows are in fewer pairs than this, and so need one round. */
#define FLASH_USUAL_PAIRS 32

/* Gives each pair once, with its rows in either order. */
extern void flash_find_pairs(FlashJoinInput *input, FlashPairSink sink, void *argument);

/* A match's distance, as the corpus's terms ask for it. */
static inline double
flash_match_distance(const FlashJoinInput *input, const FlashBlockReply *reply, size_t match)
{
	if (input->request.trusts_estimates)
		return reply->matches[match].distance;
	return flash_row_distance(input->values, reply->query->row,
							  reply->inner->rows[reply->matches[match].row], NULL);
}

#endif /* FLASH_JOIN_PAIRS_H */
