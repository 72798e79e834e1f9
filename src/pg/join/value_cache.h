/*
 * value_cache.h
 *	  The indexed values of a rowset's rows, fetched from the table and cached for reranking.
 */
#ifndef FLASH_JOIN_VALUE_CACHE_H
#define FLASH_JOIN_VALUE_CACHE_H

#include "pg/rowset/rowset.h"
#include "pg/rowset/visibility.h"
#include "pg/scan/rerank.h"

typedef struct FlashValueCache FlashValueCache;

/* Caches about 'memory' bytes.  Holds a buffer pin until flash_value_cache_end(). */
extern FlashValueCache *flash_value_cache_begin(const FlashRowset *rowset, FlashReranker *reranker,
												size_t memory);
extern void flash_value_cache_end(FlashValueCache *cache);

/* Returns a row's detoasted value, or 0 for NULL.  It is valid until the cache is next used. */
extern Datum flash_row_value(FlashValueCache *cache, uint32 row);

/* The fetcher of a row's table.  It is valid until the cache is next used. */
extern FlashFetcher *flash_row_fetcher(FlashValueCache *cache, uint32 row);

/*
 * Returns an array with a dense vector for each row, or NULL if that does not fit.  The caller
 * fills it for all rows that it will ask for, and then hands it to the cache.
 */
extern float *flash_reserve_all_values(FlashValueCache *cache, uint32 dimensions);
extern void flash_set_all_values(FlashValueCache *cache, const float *numbers, uint32 dimensions);

/* Whether that has been done; and then a row's value.  These two may run on a thread. */
extern bool flash_has_loaded_values(const FlashValueCache *cache);
extern FlashExact flash_loaded_value(const FlashValueCache *cache, uint32 row);

/* The remaining functions are for rows whose value is not NULL. */

/* Returns a copy of a row's value in the current memory context, for use as a query. */
extern FlashExact flash_copied_value(FlashValueCache *cache, uint32 row);

/* Gives a row's value, and returns true, if it is in the cache. */
extern bool flash_cached_value(const FlashValueCache *cache, uint32 row, FlashExact *value);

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

/* Prefetches the start of a value.  The processor's own prefetcher reads the rest. */
static inline void
flash_prefetch_exact(const FlashExact *value)
{
	const char *data = value->key_size > 0 ? value->keys : (const void *) value->numbers;

	for (size_t i = 0; i < Min(flash_exact_size(value), 8 * FLASH_CACHE_LINE);
		 i += FLASH_CACHE_LINE)
		__builtin_prefetch(data + i);
}

#endif /* FLASH_JOIN_VALUE_CACHE_H */
