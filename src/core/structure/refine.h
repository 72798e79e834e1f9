/*
 * refine.h
 *	  The refine stage: bounds the distances of rows by their codes, and keeps the top k.
 *
 * Rows wait in a short queue while their codes are prefetched.  So a hash must stay where it is
 * until the queue has been flushed.  If codes may have to come from storage, a segment's rows are
 * deferred before that, and read in batches.  If the segment has features, the rows that pass go
 * on to the check stage.  All of this may run on a thread.
 */
#ifndef FLASH_STRUCTURE_REFINE_H
#define FLASH_STRUCTURE_REFINE_H

#include "core/structure/check.h"

#define FLASH_MAX_DEFERRED 2048

typedef struct FlashRefiner
{
	const FlashQuery *query;
	FlashTopK *best;
	bool reads_features; /* in place of codes */
	size_t hash_size;
	size_t total; /* of the rows whose codes have been bounded */
	uint32_t count;
	const FlashHash *hashes[FLASH_BLOCK_ROWS];
	uint64_t rows[FLASH_BLOCK_ROWS];
	float keys[FLASH_BLOCK_ROWS];

	bool reads_ahead;
	const FlashSegment *segment; /* of the rows, or NULL if they are hashes alone */
	size_t deferred_count;
	FlashWaitingRow deferred[FLASH_MAX_DEFERRED]; /* a heap, with the least key on top */
	FlashUnchecked unchecked;
} FlashRefiner;

extern void flash_refine_begin(FlashRefiner *refiner, const FlashQuery *query, FlashTopK *best);

/* Queues a row.  'key' is the bound from its signature or its cell, or minus infinity. */
extern void flash_refine(FlashRefiner *refiner, uint64_t row, const FlashHash *hash, float key);

/*
 * The same for a row of a segment.  The whole row is verified, and is skipped if it is damaged. The
 * rows of a refiner must all be of one segment.
 */
extern void flash_refine_row(FlashRefiner *refiner, const FlashSegment *segment, uint32_t row,
							 float key);

/* Offers every row that is waiting to the top k. */
extern void flash_refine_flush(FlashRefiner *refiner);

/*
 * The same, except that only the most promising rows are checked.  That lowers the limit almost as
 * far, and rows that are yet to come may rule out the others.  A flush must follow in the end.
 */
extern void flash_refine_lower_limit(FlashRefiner *refiner);

/* Refines the row 'first' + i of a segment for each bit i that is set in 'rows'. */
static inline void
flash_refine_block(FlashRefiner *refiner, const FlashSegment *segment, size_t first, uint32_t rows,
				   float key)
{
	for (; rows != 0; rows &= rows - 1)
		flash_refine_row(refiner, segment, first + __builtin_ctz(rows), key);
}

#endif /* FLASH_STRUCTURE_REFINE_H */
