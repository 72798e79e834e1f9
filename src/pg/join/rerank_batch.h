/*
 * rerank_batch.h
 *	  The exact distances of many rows at once, on all threads.
 */
#ifndef FLASH_JOIN_RERANK_BATCH_H
#define FLASH_JOIN_RERANK_BATCH_H

#include "core/util/radix_sort.h"
#include "pg/join/join_input.h"

/*
 * Each tag asks for distances[number]: that from the row 'key', which has a value, to aims[detail].
 * The tags are reordered.  Presumed rows are confirmed, and those that are not visible get nothing.
 */
extern void flash_rerank_batch(FlashJoinInput *input, const FlashExact *query_values,
							   FlashSortItem *items, size_t count, double *distances);

#endif /* FLASH_JOIN_RERANK_BATCH_H */
