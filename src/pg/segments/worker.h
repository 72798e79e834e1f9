/*
 * worker.h
 *	  The background workers that look after images.  Both run on a standby too.
 */
#ifndef FLASH_SEGMENTS_WORKER_H
#define FLASH_SEGMENTS_WORKER_H

#include "utils/relcache.h"

/* Has a worker complete the index's image.  Returns false if none is free, or can see it. */
extern bool flash_start_compaction_worker(Relation index);

/* In that worker, ends the process if it is in another's way.  Elsewhere, does nothing. */
extern void flash_worker_give_way(void);

/* Sees to it that the images of dropped indexes are removed: by a worker, or failing that, now. */
extern void flash_need_sweeper(void);

#endif /* FLASH_SEGMENTS_WORKER_H */
