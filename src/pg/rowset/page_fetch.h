/*
 * page_fetch.h
 *	  Fetches many of a rowset's rows from heap tables, with one pin and one lock for each page.
 *
 * The values stay in the pinned pages, where threads can read them without a copy.  A row that is
 * FLASH_UNCHECKED is checked on the way, by visibility.c.  If it is visible it gets its key, and
 * if not it loses its roles.
 */
#ifndef FLASH_ROWSET_PAGE_FETCH_H
#define FLASH_ROWSET_PAGE_FETCH_H

#include "executor/tuptable.h"

#include "pg/rowset/rowset.h"

typedef struct FlashPageFetch FlashPageFetch;

/* The array of row numbers is not copied.  Rows in ascending order are fetched fastest. */
extern FlashPageFetch *flash_page_fetch_begin(FlashRowset *rowset, const uint32 *rows,
											  size_t count);
extern void flash_page_fetch_end(FlashPageFetch *fetch);

/* Returns the next row, or NULL if it is not visible.  It is valid until its page is unpinned. */
extern TupleTableSlot *flash_page_fetch_next(FlashPageFetch *fetch);

/*
 * The further pins that the fetch and its caller may take together.  Once that is negative, the
 * caller must unpin before it asks for the next row.
 */
extern int flash_page_fetch_spare_pins(const FlashPageFetch *fetch);
extern void flash_page_fetch_unpin(FlashPageFetch *fetch);

/* Checks every FLASH_UNCHECKED row whose number is 'first' or greater. */
extern void flash_check_rows(FlashRowset *rowset, uint32 first);

#endif /* FLASH_ROWSET_PAGE_FETCH_H */
