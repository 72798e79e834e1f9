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

typedef struct FlashFetch FlashFetch;

/* The rows stay where they are.  They are quickest in ascending order. */
extern FlashFetch *flash_fetch_begin(FlashRowset *rowset, const uint32 *rows, size_t count);
extern void flash_fetch_end(FlashFetch *fetch);

/* The next row, or NULL if it is not visible.  Its data last until flash_fetch_unpin(). */
extern TupleTableSlot *flash_fetch_next(FlashFetch *fetch);

/* If so, flash_fetch_unpin() must come before the next row. */
extern bool flash_fetch_is_full(const FlashFetch *fetch);
extern void flash_fetch_unpin(FlashFetch *fetch);

/* Fetches those of the rows from this one on that are still presumed. */
extern void flash_confirm_rows(FlashRowset *rowset, uint32 first);

#endif /* FLASH_ROWSET_PAGE_FETCH_H */
