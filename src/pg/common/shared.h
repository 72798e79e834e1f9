/*
 * shared.h
 *	  What the backends of a cluster share: a directory, and a few counters.
 */
#ifndef FLASH_COMMON_SHARED_H
#define FLASH_COMMON_SHARED_H

#include "port/atomics.h"

/* Indexes are hashed to counters.  Two that share them cost each other time, and no more. */
#define FLASH_COUNTER_SETS 256

typedef struct FlashCounters
{
	pg_atomic_uint32 generation; /* advanced when a segment file comes or goes */
	pg_atomic_uint64 scan_cost;	 /* pages that queries read for want of a segment */
	pg_atomic_uint64 drift_cost; /* the same, for want of cells where the newer rows are */
	pg_atomic_uint64 busy_until; /* the time before which no upkeep should be started */
} FlashCounters;

typedef struct FlashShared
{
	uint64 nonce;					/* new whenever shared memory is, so after every crash */
	pg_atomic_uint64 cleanup_lease; /* the time by which the sweeper will have shown up again */
	FlashCounters counters[FLASH_COUNTER_SETS];
} FlashShared;

extern FlashShared *flash_shared(void);

/* Where segment files and the service's socket are, relative to the data directory. */
extern const char *flash_directory(void);

/* Creates that directory if need be.  Returns false, with errno set, if it cannot. */
extern bool flash_make_directory(void);

#endif /* FLASH_COMMON_SHARED_H */
