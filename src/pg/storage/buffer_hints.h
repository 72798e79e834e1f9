/*
 * buffer_hints.h
 *	  Reads pages through the buffers in which this backend last found them.
 */
#ifndef FLASH_STORAGE_BUFFER_HINTS_H
#define FLASH_STORAGE_BUFFER_HINTS_H

#include "storage/bufmgr.h"

/* As ReadBuffer(), for callers that go through many pages, best in ascending order. */
extern Buffer flash_read_hinted_buffer(Relation relation, BlockNumber block);

/* Starts to load what pinning and reading the page will need into the processor's cache. */
extern void flash_prefetch_hinted_page(Relation relation, BlockNumber block);

#endif /* FLASH_STORAGE_BUFFER_HINTS_H */
