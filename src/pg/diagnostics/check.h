/*
 * check.h
 *	  What the parts of flash_check() share.
 *
 * check.c makes one pass over the pages.  It hands each sound record to check_table.c, which
 * compares them with the table, and to check_image.c, which compares the segments with them.
 */
#ifndef FLASH_DIAGNOSTICS_CHECK_H
#define FLASH_DIAGNOSTICS_CHECK_H

#include "pg/call/output.h"
#include "pg/storage/page.h"

typedef struct FlashCheck
{
	FlashOutput output;
	Relation table;
	Relation index;
	Snapshot snapshot; /* taken before any page was read */
	FlashMeta meta;	   /* read no earlier than the latest page was */
} FlashCheck;

/* Where a problem is.  Zeros stand for what does not apply. */
typedef struct FlashSite
{
	const char *part;
	int segment;
	uint64 slot;
	ItemPointerData heap_tid;
} FlashSite;

extern void flash_check_report(FlashCheck *check, FlashSite site, const char *format, ...)
	pg_attribute_printf(3, 4);

/* Records are added in the order of their slots.  Problems may be reported at any of the steps. */
typedef struct FlashTableCheck FlashTableCheck;

extern FlashTableCheck *flash_table_check_begin(FlashCheck *check);
extern void flash_table_check_add(FlashTableCheck *table, const FlashSlot *slot);
extern void flash_table_check_end(FlashTableCheck *table);

extern List *flash_image_check_begin(FlashCheck *check);
extern void flash_image_check_add(List *segments, const FlashSlot *slot);
extern void flash_image_check_end(List *segments);

#endif /* FLASH_DIAGNOSTICS_CHECK_H */
