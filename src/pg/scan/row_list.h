/*
 * row_list.h
 *	  The rows that a scan's caller has listed (row_filter.h), in the forms that a search needs.
 */
#ifndef FLASH_SCAN_ROW_LIST_H
#define FLASH_SCAN_ROW_LIST_H

#include "pg/scan/row_filter.h"
#include "pg/scan/tid_set.h"
#include "pg/scan/view.h"

/* The listed rows of one segment. */
typedef struct FlashListedRows
{
	uint32 *bitmap;
	uint32 count;
} FlashListedRows;

struct FlashRowList
{
	const FlashView *view;

	/* These serve only until the list is finished. */
	const FlashRowList *earlier;
	ItemPointer batch; /* the TIDs that are yet to be looked up */
	int batch_count;
	int batch_room;
	int threads;
	int64 total;

	FlashTidSet *tids; /* for the records that are read from the index's pages */
	FlashListedRows segments[FLEXIBLE_ARRAY_MEMBER];
};

/*
 * Makes an empty list, in a new child of the view's memory context.  It will take only rows of the
 * earlier list, if there is one.
 */
extern FlashRowList *flash_row_list_create(FlashView *view, const FlashRowList *earlier);

/* Call this after the last flash_list_tids(), and before the list is used. */
extern void flash_row_list_finish(FlashRowList *list);

extern void flash_row_list_free(FlashRowList *list);

#endif /* FLASH_SCAN_ROW_LIST_H */
