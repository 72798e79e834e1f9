/*
 * join.h
 *	  Serves a join in slices of a few milliseconds, so that searches get their turns.
 */
#ifndef FLASH_HANDLERS_JOIN_H
#define FLASH_HANDLERS_JOIN_H

#include "device/protocol/join_args.h"
#include "device/server/kinds.h"

typedef struct FlashJoinTask
{
	FlashTask task;
	FlashJoinJob job;
	int64_t launched_at; /* the slice that is under way */

	/* For each kind of value, the tiles times units that a crew does in a slice; 0 at first. */
	double rates[FLASH_SET + 1];
} FlashJoinTask;

/* Starts on a FlashJoinMessage or goes on with it.  Does not wait for a GPU to finish a slice. */
extern void flash_join_advance(FlashTask *task, FlashResidents *residents,
							   FlashConnection *connection);

#endif /* FLASH_HANDLERS_JOIN_H */
