/*
 * shared.h
 *	  What the backends of a cluster share: a directory, and a few counters.
 */
#ifndef FLASH_COMMON_SHARED_H
#define FLASH_COMMON_SHARED_H

#include "port/atomics.h"

/* Where the images are, relative to the data directory. */
#define FLASH_STORE_DIRECTORY "pg_flash"

/*
 * Each index is hashed to one set of counters.  If two share a set, that costs time, but no result
 * changes.  Backends with different releases of the library may be attached at once, so the layout
 * of these structs must not change.
 */
#define FLASH_COUNTER_SETS 256

typedef struct FlashCounters
{
	pg_atomic_uint32 generation; /* incremented when a segment file is published */
	pg_atomic_uint32 searched;	 /* the index's state at the latest search that may be continued */

	/* Only release 1.0 uses these. */
	pg_atomic_uint64 scan_cost;
	pg_atomic_uint64 drift_cost;
	pg_atomic_uint64 busy_until;
} FlashCounters;

typedef struct FlashShared
{
	uint64 nonce;					/* random, and new after every restart or crash */
	pg_atomic_uint64 sweeper_lease; /* only release 1.0 uses this */
	FlashCounters counters[FLASH_COUNTER_SETS];
} FlashShared;

extern FlashShared *flash_shared(void);

/* For files that must not outlive the server, such as sockets.  Relative to the data directory. */
extern const char *flash_directory(void);

/* Creates that directory if need be.  Returns false, with errno set, if it cannot. */
extern bool flash_make_directory(void);

#endif /* FLASH_COMMON_SHARED_H */
