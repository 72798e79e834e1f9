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

/*
 * A long value's slot has its whole features, or else none.  Parts may be missing because VACUUM
 * has begun to remove the row, so that is damage only if the row is visible.
 */
static inline bool
flash_slot_lacks_parts(const FlashSlot *slot)
{
	return flash_record_type(slot->record) == FLASH_RECORD_LONG && slot->features == NULL;
}

/*
 * Records are added in the order of their slots, and parts to the table's check alone.  Problems
 * may be reported at any of the steps.
 */
typedef struct FlashTableCheck FlashTableCheck;

extern FlashTableCheck *flash_table_check_begin(FlashCheck *check);
extern void flash_table_check_add(FlashTableCheck *table, const FlashSlot *slot);
extern void flash_table_check_end(FlashTableCheck *table);

extern List *flash_image_check_begin(FlashCheck *check);
extern void flash_image_check_add(List *segments, const FlashSlot *slot);
extern void flash_image_check_end(List *segments);

#endif /* FLASH_DIAGNOSTICS_CHECK_H */
