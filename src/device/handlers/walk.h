/*
 * walk.h
 *	  Serves a FlashWalkMessage in slices of a few milliseconds.
 */
#ifndef FLASH_HANDLERS_WALK_H
#define FLASH_HANDLERS_WALK_H

#include "device/protocol/walk_args.h"
#include "device/server/kinds.h"

/* The most groups that are walked for at once. */
#define FLASH_MAX_BOARDS 1024

/* The last four are gone through for each round of groups. */
typedef enum FlashWalkPhase
{
	FLASH_WALK_CHECK,
	FLASH_WALK_UPLOAD,
	FLASH_WALK_WALK,
	FLASH_WALK_SELECT,
	FLASH_WALK_COLLECT,
	FLASH_WALK_DOWNLOAD
} FlashWalkPhase;

typedef struct FlashWalking
{
	FlashTask task;
	FlashWalkJob job;
	FlashWalkPhase phase;
	size_t moved; /* the bytes that the phase has dealt with */

	uint32_t boards;	  /* in a full round */
	uint32_t work_groups; /* of walkers, for each board */
	uint32_t groups_done;

	char *reply;
	size_t reply_size;

	/* As last read from the device. */
	struct
	{
		FlashWalkProgress progress;
		FlashWalkArgs boards[FLASH_MAX_BOARDS];
	} state;
} FlashWalking;

/* The functions of its FlashMessageKind. */
extern const char *flash_check_walk(const void *body, size_t size);
extern void flash_walking_advance(FlashTask *task, FlashResidents *residents,
								  FlashConnection *connection);

#endif /* FLASH_HANDLERS_WALK_H */
