/*
 * cleanup_worker.h
 *	  The removal of the images of dropped indexes.
 */
#ifndef FLASH_SEGMENTS_CLEANUP_WORKER_H
#define FLASH_SEGMENTS_CLEANUP_WORKER_H

#include "pg/segments/launcher_state.h"

#define flash_ensure_cleanup_worker flash_ensure_launcher

#endif /* FLASH_SEGMENTS_CLEANUP_WORKER_H */
