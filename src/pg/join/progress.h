/*
 * progress.h
 *	  The progress of whole-table searches, in shared memory, for the view flash_stat_progress.
 */
#ifndef FLASH_JOIN_PROGRESS_H
#define FLASH_JOIN_PROGRESS_H

#include "datatype/timestamp.h"

/* Searches beyond this many still run, but the view does not show them. */
#define FLASH_PROGRESS_SLOTS 64

#define FLASH_UNKNOWN_TOTAL (-1)

typedef enum FlashPhase
{
	FLASH_PHASE_TABLE,
	FLASH_PHASE_INDEX,
	FLASH_PHASE_COPIES,
	FLASH_PHASE_SEARCH,
	FLASH_PHASE_CROWDS,
	FLASH_PHASE_GROUPS,
	FLASH_PHASE_CENTROIDS,
	FLASH_PHASE_CLUSTERS
} FlashPhase;

typedef struct FlashProgressReport
{
	int pid; /* 0 if the slot is free */
	Oid database;
	Oid role; /* whose rights the search has */
	NameData function;
	Oid index;
	TimestampTz started;
	FlashPhase phase;
	int64 done; /* rows, in this phase */
	int64 total;
} FlashProgressReport;

typedef struct FlashProgressSlot FlashProgressSlot;

/* The caller must release it, also after an error. */
extern FlashProgressSlot *flash_progress_slot_acquire(const char *function, Oid index);
extern void flash_progress_slot_release(FlashProgressSlot *progress);

/* Returns a slot that no view shows, and that need not be released. */
extern FlashProgressSlot *flash_progress_slot_private(void);

/* Starts a phase that has 'total' rows, and counts the rows that are done in it. */
extern void flash_progress_slot_enter(FlashProgressSlot *progress, FlashPhase phase, int64 total);
extern void flash_progress_slot_advance(FlashProgressSlot *progress, int64 rows);

extern FlashProgressReport flash_progress_slot_read(int number);

#endif /* FLASH_JOIN_PROGRESS_H */
