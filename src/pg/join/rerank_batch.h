/*
 * rerank_batch.h
 *	  The exact distances of many rows at once, on all threads.
 */
#ifndef FLASH_JOIN_RERANK_BATCH_H
#define FLASH_JOIN_RERANK_BATCH_H

#include "core/util/radix_sort.h"
#include "pg/join/join_input.h"

/*
 * For each item, sets distances[number] to the distance between the row 'key', whose value must
 * not be NULL, and query_values[detail].  The items are reordered.  Unchecked rows are checked on
 * the way, and those that are not visible get no distance.
 */
extern void flash_rerank_batch(FlashJoinInput *input, const FlashExact *query_values,
							   FlashSortItem *items, size_t count, double *distances);

#endif /* FLASH_JOIN_RERANK_BATCH_H */
