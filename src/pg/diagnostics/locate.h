/*
 * locate.h
 *	  From the slots of an index to the rows that the active snapshot sees.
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

/* The row's ctid, which is invalid if the slot has no record of the span for a visible row. */
extern ItemPointerData flash_locate(FlashLocator *locator, FlashSpan span, uint64 slot);

#endif /* FLASH_DIAGNOSTICS_LOCATE_H */
