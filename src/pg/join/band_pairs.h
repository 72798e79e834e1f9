/*
 * band_pairs.h
 *	  Finds the pairs within a narrow radius by an LSH self-join, which sorts the codes by bands.
 */
#ifndef FLASH_JOIN_BAND_PAIRS_H
#define FLASH_JOIN_BAND_PAIRS_H

#include "pg/join/join_input.h"

/* Receives a pair of rows, by their numbers in the rowset. */
typedef void (*FlashPairSink)(void *argument, uint32 a, uint32 b, double distance);

/*
 * Passes each pair to the sink once.  Returns false instead if the input does not allow this
 * method, or a block join would be faster.  If 'parents' is not NULL, it is a union-find forest
 * over the rows, and pairs whose rows are already in one group are left out.
 */
extern bool flash_find_band_pairs(FlashJoinInput *input, const uint32 *parents, FlashPairSink sink,
								  void *argument);

#endif /* FLASH_JOIN_BAND_PAIRS_H */
