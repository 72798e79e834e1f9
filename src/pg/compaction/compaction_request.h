/*
 * compaction_request.h
 *	  Asks the background workers to look at an index.
 */
#ifndef FLASH_COMPACTION_COMPACTION_REQUEST_H
#define FLASH_COMPACTION_COMPACTION_REQUEST_H

#include "utils/relcache.h"

/* An invalid index stands for all those of the database, and an invalid database for all. */
typedef struct FlashCompactionTarget
{
	Oid database;
	Oid index;
} FlashCompactionTarget;

/*
 * Has a worker call flash_compact_if_due(), after this call has begun.  Repeating a request that is
 * pending takes no lock and no system call.
 *
 * Returns false if no worker can do that now, so that the caller must do what cannot wait.  If the
 * reason is that this transaction has created the index or locked it exclusively, or that no worker
 * slot is free, the request is still served when that has changed.
 */
extern bool flash_request_compaction(Relation index);

/* Passes a request to the launcher, which is started if need be. */
extern void flash_post_request(FlashCompactionTarget target);

extern bool flash_has_requests(void);

/* For the launcher: removes the pending requests, and passes each on.  Returns whether any was. */
extern bool flash_take_requests(void (*take)(FlashCompactionTarget target));

#endif /* FLASH_COMPACTION_COMPACTION_REQUEST_H */
