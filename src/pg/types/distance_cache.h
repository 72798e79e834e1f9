/*
 * distance_cache.h
 *	  Speeds up a distance function when one of its arguments repeats from call to call.
 *
 * That argument is prepared once, for example as a hash table of its elements, and kept.
 */
#ifndef FLASH_TYPES_DISTANCE_CACHE_H
#define FLASH_TYPES_DISTANCE_CACHE_H

#include "fmgr.h"

/*
 * Both are given a varlena that may be toasted, and need not free anything.  The prepared form may
 * point into its datum.  'repeats' says that it is likely to be compared with many values.
 */
typedef const void *(*FlashPrepare)(Datum datum, bool repeats);
typedef double (*FlashPreparedDistance)(const void *prepared, Datum other, bool query_is_prepared);

/*
 * The distance between a strict function's two arguments, of which the second is the query.  It
 * uses fn_extra.
 */
extern double flash_cached_distance(FunctionCallInfo fcinfo, FlashPrepare prepare,
									FlashPreparedDistance compute);

/* The same if the first argument is the query. */
extern double flash_cached_commutator(FunctionCallInfo fcinfo, FlashPrepare prepare,
									  FlashPreparedDistance compute);

#endif /* FLASH_TYPES_DISTANCE_CACHE_H */
