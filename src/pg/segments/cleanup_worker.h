/*
 * cleanup_worker.h
 *	  The removal of the images of dropped indexes.
 */
#ifndef FLASH_SEGMENTS_CLEANUP_WORKER_H
#define FLASH_SEGMENTS_CLEANUP_WORKER_H

/* Starts the sweeper unless it is running.  If no worker slot is free, sweeps once itself. */
extern void flash_ensure_cleanup_worker(void);

#endif /* FLASH_SEGMENTS_CLEANUP_WORKER_H */
