/*
 * buffer_hints.h
 *	  Reads pages through the buffers in which this backend last found them.
 */
#ifndef FLASH_STORAGE_BUFFER_HINTS_H
#define FLASH_STORAGE_BUFFER_HINTS_H

#include "storage/bufmgr.h"
#include "storage/itemptr.h"

/* As ReadBuffer(), for callers that go through many pages, best in ascending order. */
extern Buffer flash_read_hinted_buffer(Relation relation, BlockNumber block);

/*
 * As ReadBufferExtended(), for the page after one that was in the buffer 'previous'.  Pages that
 * were read in sequence are mostly in consecutive buffers, which helps a backend that has no hints
 * yet.
 */
extern Buffer flash_read_next_buffer(Relation relation, BlockNumber block, Buffer previous,
									 BufferAccessStrategy strategy);

/* Starts to load what pinning and reading the page will need into the processor's cache. */
extern void flash_prefetch_hinted_page(Relation relation, BlockNumber block);

/* The same for up to 'size' bytes of a tuple.  It is best called some time after that function. */
extern void flash_prefetch_hinted_tuple(Relation relation, const ItemPointerData *tid, size_t size);

#endif /* FLASH_STORAGE_BUFFER_HINTS_H */
