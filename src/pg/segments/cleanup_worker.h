/*
 * cleanup_worker.h
 *	  The removal of the images of dropped indexes.
 */
#ifndef FLASH_SEGMENTS_CLEANUP_WORKER_H
#define FLASH_SEGMENTS_CLEANUP_WORKER_H

/* Starts the worker unless it is running.  If no slot is free, makes one pass in this process. */
extern void flash_ensure_cleanup_worker(void);

#endif /* FLASH_SEGMENTS_CLEANUP_WORKER_H */
