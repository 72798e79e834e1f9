/*
 * band_pairs.h
 *	  The pairs of a corpus within a narrow radius, without a survey.
 */
#ifndef FLASH_JOIN_BAND_PAIRS_H
#define FLASH_JOIN_BAND_PAIRS_H

#include "pg/join/join_input.h"

/* Receives a pair of rows, by their numbers in the rowset. */
typedef void (*FlashPairSink)(void *argument, uint32 a, uint32 b, double distance);

/*
 * Does what flash_find_pairs() does, if the corpus allows that and it is quicker; else returns
 * false. Given the parents of FlashBandSelfjoin, it leaves out every pair of one group.
 */
extern bool flash_find_band_pairs(FlashJoinInput *input, const uint32 *parents, FlashPairSink sink,
								  void *argument);

#endif /* FLASH_JOIN_BAND_PAIRS_H */
