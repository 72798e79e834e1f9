/*
 * tid_set.h
 *	  A set of heap TIDs, which takes about a bit for each row in the parts of the table that it
 *has.
 *
 * A TIDBitmap would not do: it cannot be asked about one TID, and it becomes lossy.
 */
#ifndef FLASH_SCAN_TID_SET_H
#define FLASH_SCAN_TID_SET_H

#include "storage/itemptr.h"

typedef struct FlashTidGroup FlashTidGroup;

/* To make an empty set, zero this and set the context. */
typedef struct FlashTidSet
{
	MemoryContext context;
	size_t group_count; /* 0 only if the set is empty */
	FlashTidGroup **groups;
} FlashTidSet;

extern void flash_tid_set_add(FlashTidSet *set, const ItemPointerData *tids, int count);

/* Adds every TID of a page. */
extern void flash_tid_set_add_block(FlashTidSet *set, BlockNumber block);

extern bool flash_tid_set_has(const FlashTidSet *set, const ItemPointerData *tid);

#endif /* FLASH_SCAN_TID_SET_H */
