/*
 * rerank_batch.h
 *	  The exact distances of many rows at once, on all threads.
 *
 * All these functions reorder their items.  No row of an item may have a NULL value.
 */
#ifndef FLASH_JOIN_RERANK_BATCH_H
#define FLASH_JOIN_RERANK_BATCH_H

#include "pg/join/value_batch.h"

/*
 * For each item, sets distances[number] to the distance between the row 'key' and
 * query_values[detail].  Unchecked rows are checked on the way, and those that are not visible get
 * no distance.
 */
extern void flash_rerank_batch(FlashJoinInput *input, const FlashExact *query_values,
							   FlashSortItem *items, size_t count, double *distances);

/* The same for pairs of rows: the query 'key', and the row 'detail'. */
extern void flash_rerank_pairs(FlashJoinInput *input, FlashSortItem *items, size_t count,
							   double *distances);

/*
 * Sets values[number] to the value of the row 'key', which lasts as long as the current memory
 * context.  Takes only as many of the first items as fit in 'memory', but at least one.  Returns
 * how many it has taken.
 */
extern size_t flash_copy_values(FlashJoinInput *input, FlashSortItem *items, size_t count,
								size_t memory, FlashExact *values);

/*
 * Loads the values of all rows that have a role into the cache, if they are dense vectors and fit
 * in memory.  No position may be unresolved.  Returns whether they are loaded.
 */
extern bool flash_load_all_values(FlashJoinInput *input);

#endif /* FLASH_JOIN_RERANK_BATCH_H */
