/*
 * buffer_hints.h
 *	  Reads pages through the buffers in which this backend last found them.
 */
#ifndef FLASH_STORAGE_BUFFER_HINTS_H
#define FLASH_STORAGE_BUFFER_HINTS_H

#include "storage/bufmgr.h"

/* As ReadBuffer(), for callers that go through many pages in ascending order. */
extern Buffer flash_read_hinted_buffer(Relation relation, BlockNumber block);

#endif /* FLASH_STORAGE_BUFFER_HINTS_H */
