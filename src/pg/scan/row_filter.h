/*
 * row_filter.h
 *	  Conditions that a scan's caller tests on rows of the table, because the index cannot.
 *
 * A scan starts by testing each candidate before it computes the distance.  When the caller finds
 * that too costly, it lists the rows that may pass, and the search goes on among those alone.  It
 * may do so more than once, and before the first candidate.  A row that is not listed is no
 * candidate from then on: it is not fetched, not counted, and has no effect on which rows are.
 *
 * The list holds for later rescans too, until flash_scan_set_filter() is called again.
 */
#ifndef FLASH_SCAN_ROW_FILTER_H
#define FLASH_SCAN_ROW_FILTER_H

#include "access/genam.h"
#include "executor/tuptable.h"

/* The rows that are being listed.  They may come in any order, and more than once. */
typedef struct FlashRowList FlashRowList;

/* Lists rows by the TIDs that indexes have for them, which are the roots of their HOT chains. */
extern void flash_list_tids(FlashRowList *list, const ItemPointerData *tids, int count);

typedef struct FlashRowFilter FlashRowFilter;

/* The callbacks run in the memory context in which the scan was asked for a row. */
struct FlashRowFilter
{
	/* Whether a visible row passes.  The scan returns no other rows. */
	bool (*test)(FlashRowFilter *filter, TupleTableSlot *row);

	/*
	 * How many candidates the search will probably test, which the caller updates in test().  Each
	 * step of a search reads the same cells again, so it is best to ask for enough of them at once.
	 */
	size_t expected;

	/* The caller sets this at any time.  The scan calls list_rows() before its next candidate. */
	bool wants_list;

	/*
	 * Lists every row that can pass, and updates 'wants_list'.  Rows that an earlier list left out
	 * stay out.  If it returns false, it has given up, and what it has listed is ignored.
	 */
	bool (*list_rows)(FlashRowFilter *filter, FlashRowList *list);
};

/* Sets the filter, or NULL, and forgets the list.  Call it before a search's first row. */
extern void flash_scan_set_filter(IndexScanDesc scan, FlashRowFilter *filter);

#endif /* FLASH_SCAN_ROW_FILTER_H */
