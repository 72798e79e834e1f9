/*
 * value_cache.h
 *	  The indexed values of a roster's rows, from the heap, and their exact distances.
 *
 * Where only the operator's own function can measure a type, a FlashExact has the bytes of the
 * detoasted datum for its keys.
 */
#ifndef FLASH_JOIN_VALUE_CACHE_H
#define FLASH_JOIN_VALUE_CACHE_H

#include "executor/tuptable.h"

#include "core/values/exact.h"
#include "pg/rowset/rowset.h"

typedef struct FlashValueCache FlashValueCache;

/* Caches up to 'memory' bytes.  Holds a buffer pin until flash_value_cache_end(). */
extern FlashValueCache *flash_value_cache_begin(const FlashRowset *rowset, FlashMetric metric,
												size_t memory);
extern void flash_value_cache_end(FlashValueCache *values);

/* The detoasted value, or 0 for NULL.  It lasts until the next call of a function in this file. */
extern Datum flash_row_value(FlashValueCache *values, uint32 row);

/*
 * The rest is for values that are not NULL.  These two are for those that rows are measured from.
 * They use the current memory context, and the first may point into its checked, detoasted datum.
 */
extern FlashExact flash_given_value(FlashValueCache *values, Datum datum);
extern FlashExact flash_copied_value(FlashValueCache *values, uint32 row);

/* What is in the cache stays there until it is trimmed, which empties it if it is full. */
extern const FlashExact *flash_cached_value(const FlashValueCache *values, uint32 row);
extern FlashExact flash_cache_row(FlashValueCache *values, uint32 row);
extern bool flash_cache_is_full(const FlashValueCache *values);
extern void flash_trim_cache(FlashValueCache *values);

/* Points into the tuple if it can.  A value that had to be computed or detoasted is cached. */
extern FlashExact flash_pinned_value(FlashValueCache *values, uint32 row, TupleTableSlot *slot);

/* The operator's own distance.  It may run on a thread, unless it needs the backend. */
extern double flash_distance(FlashValueCache *values, const FlashExact *row, const FlashExact *aim);
extern bool flash_needs_backend(const FlashValueCache *values);

/* For one distance at a time: sets the row that others are measured from. */
extern void flash_aim_at_row(FlashValueCache *values, uint32 row);
extern double flash_measure_row(FlashValueCache *values, uint32 row);

/* The same.  Also says whether every other value is as far from that row as from the aim. */
extern double flash_compare_row(FlashValueCache *values, uint32 row, bool *alike);

static inline size_t
flash_exact_size(const FlashExact *value)
{
	return (size_t) value->count * (value->key_size + (value->numbers ? sizeof(float) : 0));
}

#endif /* FLASH_JOIN_VALUE_CACHE_H */
