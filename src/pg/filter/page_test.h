/*
 * page_test.h
 *	  Finds the visible rows of a heap's pages that pass a filter.
 *
 * A scan of the table access method would give the TIDs of the visible versions.  Indexes have
 * those of the roots of their HOT chains, and so these are given here.
 */
#ifndef FLASH_FILTER_PAGE_TEST_H
#define FLASH_FILTER_PAGE_TEST_H

#include "pg/filter/row_test.h"

typedef struct FlashPageTest FlashPageTest;

typedef void (*FlashTidReceiver)(void *argument, const ItemPointerData *tids, int count);

/* Passing rows reach the receiver some pages later, and at the latest in flash_page_test_end(). */
extern FlashPageTest *flash_page_test_begin(FlashRowTest *test, BufferAccessStrategy strategy,
											FlashTidReceiver receiver, void *argument);
extern void flash_page_test_end(FlashPageTest *pages);

/* Tests the HOT chains that start at these offsets, or all of them if 'offsets' is NULL. */
extern void flash_test_page(FlashPageTest *pages, BlockNumber block, const OffsetNumber *offsets,
							int count);

/* Does what a sequential scan does when it starts.  Returns the number of the table's pages. */
extern BlockNumber flash_begin_table_scan(const FlashRowTest *test);

/* The buffer ring for a scan of so many pages, or NULL if it needs none. */
extern BufferAccessStrategy flash_table_scan_strategy(const FlashRowTest *test, BlockNumber blocks);

#endif /* FLASH_FILTER_PAGE_TEST_H */
