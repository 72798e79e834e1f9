/*
 * pending.h
 *	  The rows that a search's sources have offered, and that it has not yet handed out.
 *
 * They leave in the order of their bounds.  All state lasts until the current memory context is
 * reset.
 */
#ifndef FLASH_SCAN_PENDING_H
#define FLASH_SCAN_PENDING_H

#include "core/util/topk.h"
#include "pg/scan/source.h"

/* flash_pending_tids() looks at this many rows at most. */
#define FLASH_MAX_LOOKAHEAD 256

typedef struct FlashPendingRow
{
	float bound;
	uint32 source;
	uint64 row; /* a segment's row may have its heap block in the upper 32 bits */
} FlashPendingRow;

typedef struct FlashPendingRows
{
	FlashSources *sources;
	FlashPendingRow *heap; /* with the least bound on top */
	size_t count;
	size_t room;

	/* The row that was last taken. */
	const FlashSource *last_source;
	uint64 last_row;
} FlashPendingRows;

extern FlashPendingRows flash_pending_create(FlashSources *sources);

/*
 * Adds the rows of a source's answer that it has not offered before.  Those whose bounds are below
 * 'any_order' will leave first, in the order of the heap.
 */
extern void flash_pending_add(FlashPendingRows *pending, FlashSource *source,
							  const FlashTopK *found, float any_order);

/* Takes the first row.  Returns false if it is not to be handed out, as after a VACUUM. */
extern bool flash_pending_take(FlashPendingRows *pending, ItemPointer heap_tid);

/* Gives all rows back to their sources. */
extern void flash_pending_withdraw(FlashPendingRows *pending);

/* Forgets the rows of one source, whose row numbers have changed. */
extern void flash_pending_drop(FlashPendingRows *pending, const FlashSource *source);

/*
 * Lists the heap TIDs of the first 'count' rows, in order, and returns how many it has listed.
 * It leaves out the rows of index pages, and those whose bounds are not below 'beyond'.
 */
extern int flash_pending_tids(const FlashPendingRows *pending, float beyond, ItemPointerData *tids,
							  int count);

/* The least bound, or infinity if no row is pending. */
static inline float
flash_pending_bound(const FlashPendingRows *pending)
{
	return pending->count > 0 ? pending->heap[0].bound : INFINITY;
}

#endif /* FLASH_SCAN_PENDING_H */
