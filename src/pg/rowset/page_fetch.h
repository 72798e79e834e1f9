/*
 * page_fetch.h
 *	  Fetches many of a roster's rows from heap tables, with one pin and one lock for a page.
 *
 * A presumed row is thereby confirmed, and gets its key; or else it loses its roles.
 */
#ifndef FLASH_ROWSET_PAGE_FETCH_H
#define FLASH_ROWSET_PAGE_FETCH_H

#include "executor/tuptable.h"

#include "pg/rowset/rowset.h"

typedef struct FlashPageFetch FlashPageFetch;

/* The rows stay where they are.  They are quickest in ascending order. */
extern FlashPageFetch *flash_page_fetch_begin(FlashRowset *rowset, const uint32 *rows,
											  size_t count);
extern void flash_page_fetch_end(FlashPageFetch *fetch);

/* The next row, or NULL if it is not visible.  Its data last until flash_page_fetch_unpin(). */
extern TupleTableSlot *flash_page_fetch_next(FlashPageFetch *fetch);

/* If so, flash_page_fetch_unpin() must come before the next row. */
extern bool flash_page_fetch_is_full(const FlashPageFetch *fetch);
extern void flash_page_fetch_unpin(FlashPageFetch *fetch);

/* Fetches those of the rows from this one on that are still presumed. */
extern void flash_check_rows(FlashRowset *rowset, uint32 first);

#endif /* FLASH_ROWSET_PAGE_FETCH_H */
