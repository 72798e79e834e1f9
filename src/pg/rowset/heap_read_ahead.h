/*
 * heap_read_ahead.h
 *	  Starts to read the pages of rows that are about to be fetched, with their TOASTed values.
 *
 * That costs time if the kernel has the pages in its cache, so it is done only after a fetch has
 * missed the shared buffers, and while the backend is reading from storage.  It changes no result.
 */
#ifndef FLASH_ROWSET_HEAP_READ_AHEAD_H
#define FLASH_ROWSET_HEAP_READ_AHEAD_H

#include "executor/instrument.h"

#include "pg/rowset/visibility.h"

/* How many rows or pages to read ahead at a time. */
#define FLASH_HEAP_READ_AHEAD 16

/* This grows whenever a page has to be read into a buffer. */
static inline int64
flash_buffer_misses(void)
{
	return pgBufferUsage.shared_blks_read + pgBufferUsage.local_blks_read;
}

/* Call this after a miss.  It makes one system call. */
extern bool flash_should_read_heap_ahead(Relation table);

/* The rows need not be visible, or even exist.  Call this after the fetcher has fetched a row. */
extern void flash_read_rows_ahead(const FlashFetcher *fetcher, const ItemPointerData *tids,
								  int count);

#endif /* FLASH_ROWSET_HEAP_READ_AHEAD_H */
