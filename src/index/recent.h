/*
 * recent.h
 *	  Reads pages by way of the buffers in which this backend last found them.
 */
#ifndef FLASH_RECENT_H
#define FLASH_RECENT_H

#include "storage/bufmgr.h"

/* As ReadBuffer(), for callers that go through many pages in ascending order. */
extern Buffer flash_read_recent(Relation relation, BlockNumber block);

#endif /* FLASH_RECENT_H */
