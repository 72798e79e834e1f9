/*
 * collisions.h
 *	  The pairs of a corpus within a narrow radius, without a survey.
 */
#ifndef FLASH_COLLISIONS_H
#define FLASH_COLLISIONS_H

#include "index/pairs.h"

/*
 * Does what flash_find_pairs() does, if the corpus allows that and it is quicker; else returns
 * false. Given the parents of FlashCollider, it leaves out every pair of one group.
 */
extern bool flash_collide_pairs(FlashCorpus *corpus, const uint32 *parents, FlashPairSink sink,
								void *argument);

#endif /* FLASH_COLLISIONS_H */
