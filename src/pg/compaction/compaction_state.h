/*
 * compaction_state.h
 *	  What processes share about the compaction of an index: the accumulated waste, the latest
 *	  failure, and locks.
 *
 * Each index is hashed to one set of counters.  If two share a set, that makes a job due sooner or
 * later than it should be, and no more.  The locks are exact.
 */
#ifndef FLASH_COMPACTION_COMPACTION_STATE_H
#define FLASH_COMPACTION_COMPACTION_STATE_H

#include "storage/lock.h"

#include "pg/compaction/compaction_plan.h"

/* Adds to an image's accumulated waste, and returns the total. */
extern FlashWaste flash_add_waste(const FlashImageId *id, const FlashWaste *more);

/* Forgets the waste in reading pages, and that of the segments from a position on. */
extern void flash_reset_page_waste(const FlashImageId *id);
extern void flash_reset_merge_waste(const FlashImageId *id, int position);

/* After a job has failed, only cheaper ones are worth trying for a while. */
extern void flash_note_failure(const FlashImageId *id, uint64 cost);
extern void flash_forget_failure(const FlashImageId *id, uint64 cost);
extern uint64 flash_max_job_cost(const FlashImageId *id);

/* These are advisory locks, because a standby grants no strong lock on a relation. */
typedef enum FlashCompactionLock
{
	FLASH_LOCK_PLANNING,  /* held to plan any job, and while the image is extended */
	FLASH_LOCK_MERGE,	  /* held while segments are merged; its key is the end of their span */
	FLASH_LOCK_DELETIONS, /* held while deleted rows are looked for */
	FLASH_LOCK_LONG_MERGE /* one of the cluster's permits for that, whose number is the key */
} FlashCompactionLock;

extern LOCKTAG flash_compaction_lock(Relation index, FlashCompactionLock kind, uint64 key);

#endif /* FLASH_COMPACTION_COMPACTION_STATE_H */
