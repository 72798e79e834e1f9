/*
 * value_cache.h
 *	  The indexed values of a rowset's rows, fetched from the table and cached for reranking.
 */
#ifndef FLASH_JOIN_VALUE_CACHE_H
#define FLASH_JOIN_VALUE_CACHE_H

#include "pg/rowset/rowset.h"
#include "pg/scan/rerank.h"

typedef struct FlashValueCache FlashValueCache;

/* Caches about 'memory' bytes.  Holds a buffer pin until flash_value_cache_end(). */
extern FlashValueCache *flash_value_cache_begin(const FlashRowset *rowset, FlashReranker *reranker,
												size_t memory);
extern void flash_value_cache_end(FlashValueCache *cache);

/* Returns a row's detoasted value, or 0 for NULL.  It is valid until the cache is next used. */
extern Datum flash_row_value(FlashValueCache *cache, uint32 row);

/* The remaining functions are for rows whose value is not NULL. */

/* Returns a copy of a row's value in the current memory context, for use as a query. */
extern FlashExact flash_copied_value(FlashValueCache *cache, uint32 row);

/* Returns a row's value if it is in the cache, and otherwise NULL. */
extern const FlashExact *flash_cached_value(const FlashValueCache *cache, uint32 row);

/* Returns a row's value, and adds it to the cache if it is not there. */
extern FlashExact flash_cache_row(FlashValueCache *cache, uint32 row);

/*
 * Returns the value of a row that the caller has fetched.  The result points into the tuple if it
 * can.  A value that had to be computed or detoasted is added to the cache.
 */
extern FlashExact flash_pinned_value(FlashValueCache *cache, uint32 row, TupleTableSlot *slot);

/* Cached values stay valid until the cache is trimmed, which empties it if it is full. */
extern bool flash_cache_is_full(const FlashValueCache *cache);
extern void flash_trim_cache(FlashValueCache *cache);

/*
 * Returns the exact distance between two rows, and may trim the cache.  It is fastest if successive
 * calls have the same 'query_row'.  Unless 'equivalent' is NULL, it is set to whether the two rows
 * are at the same distance from every other value.
 */
extern double flash_row_distance(FlashValueCache *cache, uint32 query_row, uint32 row,
								 bool *equivalent);

/* The bytes of a value's keys and numbers. */
static inline size_t
flash_exact_size(const FlashExact *value)
{
	return (size_t) value->count * (value->key_size + (value->numbers ? sizeof(float) : 0));
}

#endif /* FLASH_JOIN_VALUE_CACHE_H */
