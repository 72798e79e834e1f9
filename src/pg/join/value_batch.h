/*
 * value_batch.h
 *	  Fetches the values of many rows, once each, and lets threads work on them.
 */
#ifndef FLASH_JOIN_VALUE_BATCH_H
#define FLASH_JOIN_VALUE_BATCH_H

#include "core/util/radix_sort.h"
#include "pg/join/join_input.h"

/* What is to be done with the values.  A caller's own state begins with this. */
typedef struct FlashValueWork FlashValueWork;
struct FlashValueWork
{
	/*
	 * Gets a row's value and some of its items.  The value is valid only during the call.  This
	 * runs on a thread, unless the reranker has 'needs_backend'.
	 */
	void (*run)(const FlashValueWork *work, const FlashExact *value, const FlashSortItem *items,
				size_t count);

	/* If not NULL, each item's work also reads operands[detail]. */
	const FlashExact *operands;

	/* An item takes as long as so many distances.  0 stands for 1. */
	uint32 distances;
};

/*
 * Each item's key is a row whose value is not NULL.  The items are reordered.  Unchecked rows are
 * checked on the way, and the items of those that are not visible are left out.
 */
extern void flash_work_on_values(FlashJoinInput *input, const FlashValueWork *work,
								 FlashSortItem *items, size_t count);

#endif /* FLASH_JOIN_VALUE_BATCH_H */
