/*
 * copies.h
 *	  Takes the copies of a value out of a self-join, so that they do not take quadratic time.
 */
#ifndef FLASH_JOIN_COPIES_H
#define FLASH_JOIN_COPIES_H

#include "pg/join/join_input.h"

/* Receives a row that stays, a copy of it that is taken out, and the distance between the two. */
typedef void (*FlashCopySink)(void *argument, uint32 first, uint32 copy, double distance);

/*
 * Copies are rows of one segment that have the same roles, and are at the same distance from every
 * value.  Of each set of copies, 'kept' rows stay, and the others lose their roles after the sink
 * has seen them.  Some copies may be missed, which costs only time.
 */
extern void flash_merge_copies(FlashJoinInput *input, uint32 kept, FlashCopySink sink,
							   void *argument);

#endif /* FLASH_JOIN_COPIES_H */
