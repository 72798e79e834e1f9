/*
 * locate.h
 *	  Finds the rows that the active snapshot sees, given the slots of their index records.
 */
#ifndef FLASH_DIAGNOSTICS_LOCATE_H
#define FLASH_DIAGNOSTICS_LOCATE_H

#include "pg/rowset/visibility.h"
#include "pg/storage/page.h"

typedef struct FlashLocator
{
	FlashFetcher *fetcher;
	FlashMeta meta;
} FlashLocator;

/* The caller has locked the index and its table. */
extern FlashLocator flash_locator_begin(Oid index_oid);
extern void flash_locator_end(FlashLocator *locator);

/* Returns the row's ctid, or an invalid one unless the slot's record is in the span and visible. */
extern ItemPointerData flash_locate(FlashLocator *locator, FlashSpan span, uint64 slot);

#endif /* FLASH_DIAGNOSTICS_LOCATE_H */
