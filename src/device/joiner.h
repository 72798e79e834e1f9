/*
 * joiner.h
 *	  Serves one join at a time, in slices of a few milliseconds, so that searches get their turns.
 */
#ifndef FLASH_JOINER_H
#define FLASH_JOINER_H

#include "device/crew.h"
#include "device/kinds.h"

typedef struct FlashJoiner
{
	FlashTask task;
	FlashJoinJob job;
	bool has_stops; /* for the job's round */
} FlashJoiner;

/* Starts on a FlashJoinMessage or goes on with it.  Replies at its end, unless there is an error.
 */
extern void flash_joiner_advance(FlashTask *task, FlashResidents *residents,
								 FlashConnection *connection);

#endif /* FLASH_JOINER_H */
