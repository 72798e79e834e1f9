/*
 * distance_cache.h
 *	  Symmetric distances that prepare one argument, and keep it for as long as it repeats.
 */
#ifndef FLASH_TYPES_DISTANCE_CACHE_H
#define FLASH_TYPES_DISTANCE_CACHE_H

#include "fmgr.h"

/*
 * Both are given a varlena that may be toasted, and need free nothing.  What is prepared may point
 * into its datum; 'repeats' says that it is likely to be measured against many values.
 */
typedef const void *(*FlashPrepare)(Datum datum, bool repeats);
typedef double (*FlashPreparedDistance)(const void *prepared, Datum other);

/* The distance between a strict function's two arguments.  It uses fn_extra. */
extern double flash_cached_distance(FunctionCallInfo fcinfo, FlashPrepare prepare,
									FlashPreparedDistance compute);

#endif /* FLASH_TYPES_DISTANCE_CACHE_H */
