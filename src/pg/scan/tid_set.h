/*
 * tid_set.h
 *	  A set of heap TIDs, with about a bit for each row of the parts of the table that it touches.
 *
 * A TIDBitmap would not do: it cannot be asked about one TID, and it becomes lossy.
 */
#ifndef FLASH_SCAN_TID_SET_H
#define FLASH_SCAN_TID_SET_H

#include "storage/itemptr.h"

typedef struct FlashTidSet FlashTidSet;

/* The set lasts as long as the context. */
extern FlashTidSet *flash_tid_set_create(MemoryContext context);

extern void flash_tid_set_add(FlashTidSet *set, const ItemPointerData *tids, int count);
extern bool flash_tid_set_has(FlashTidSet *set, const ItemPointerData *tid);
extern bool flash_tid_set_is_empty(const FlashTidSet *set);

#endif /* FLASH_SCAN_TID_SET_H */
