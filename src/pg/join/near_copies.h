/*
 * near_copies.h
 *	  Gives rows their neighbours without a search, if they are among very many that tie.
 */
#ifndef FLASH_JOIN_NEAR_COPIES_H
#define FLASH_JOIN_NEAR_COPIES_H

#include "pg/join/nearest.h"

/*
 * Finds sources for which k findable rows are at hand whose distances tie with 0, as
 * flash_ties_with_zero() says.  The sink gets those, and the rows stop being sources.  Some may be
 * missed, which costs only time.
 */
extern void flash_answer_near_copies(FlashJoinInput *input, FlashNeighbourSink sink,
									 void *argument);

#endif /* FLASH_JOIN_NEAR_COPIES_H */
