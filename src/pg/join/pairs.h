/*
 * pairs.h
 *	  Finds all pairs of a source and a findable row that are within the request's radius.
 */
#ifndef FLASH_JOIN_PAIRS_H
#define FLASH_JOIN_PAIRS_H

#include "pg/join/band_pairs.h"
#include "pg/join/block_join.h"

/* Most rows are in fewer pairs than this, so one round finds them all. */
#define FLASH_USUAL_PAIRS 32

/* Gives each pair once, with its rows in either order. */
extern void flash_find_pairs(FlashJoinInput *input, FlashPairSink sink, void *argument);

#endif /* FLASH_JOIN_PAIRS_H */
