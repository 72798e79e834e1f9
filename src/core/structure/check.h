/*
 * check.h
 *	  The check stage: gives rows the keys of their features, which are exact, and keeps the top k.
 *
 * It follows the refine stage in an LSH segment that has features.  A check costs many times as
 * much as bounding a code.  So rows wait, and are then checked with the most promising first, until
 * the limit rules out the others.  All of this may run on a thread.
 */
#ifndef FLASH_STRUCTURE_CHECK_H
#define FLASH_STRUCTURE_CHECK_H

#include "core/segment/segment.h"
#include "core/util/topk.h"

#define FLASH_MAX_UNCHECKED 1024

/* A row that waits for a stage, with the greatest key that the earlier stages gave it. */
typedef struct FlashWaitingRow
{
	uint32_t row;
	float key;
} FlashWaitingRow;

/* A heap keeps its "worst" item on top, which here is the most promising row. */
#define FLASH_HEAP_ITEM FlashWaitingRow
#define FLASH_HEAP_IS_WORSE(a, b) ((a).key != (b).key ? (a).key < (b).key : (a).row < (b).row)
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) flash_waiting_##name
#include "core/util/heap_template.h"

typedef struct FlashUnchecked
{
	size_t count;
	FlashWaitingRow rows[FLASH_MAX_UNCHECKED]; /* a heap */
} FlashUnchecked;

/* Whether a search of this segment checks its rows. */
static inline bool
flash_is_checked(const FlashSegment *segment, const FlashQuery *query)
{
	return query->features != NULL && flash_has_features(segment->header);
}

/* Takes the most promising row off a heap. */
static inline FlashWaitingRow
flash_take_waiting(FlashWaitingRow *heap, size_t *count)
{
	FlashWaitingRow first = heap[0];

	(*count)--;
	flash_waiting_replace_top(heap, *count, heap[*count]);
	return first;
}

/*
 * Checks at most so many of the rows, and offers 'best' those that belong in it.  The others go on
 * waiting.  The rows must have been verified.  One whose features are damaged is skipped.
 */
extern void flash_check_features(FlashUnchecked *unchecked, const FlashSegment *segment,
								 const FlashQuery *query, size_t most, FlashTopK *best);

#endif /* FLASH_STRUCTURE_CHECK_H */
