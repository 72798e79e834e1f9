/*
 * filter_key.h
 *	  Filter keys: the 64-bit numbers that records store for the values of filter columns.
 *
 * A value of at most 64 bits is mapped to a key that preserves its order.  So is a numeric, but
 * long ones may share a key.  Any other value is hashed, so a row that is found by such a key has
 * to be rechecked.
 */
#ifndef FLASH_TYPES_FILTER_KEY_H
#define FLASH_TYPES_FILTER_KEY_H

#include "access/skey.h"
#include "utils/relcache.h"

#include "core/segment/filter.h"

/* Whether values of this type need no hash function. */
extern bool flash_is_own_filter_key(Oid type);

/* Raises an error unless all columns but the first can be filter columns. */
extern uint32 flash_count_filter_columns(Relation index);

/* Computes the filter keys from all the values of an index row.  Returns a bit for each NULL. */
extern uint32 flash_make_filter_keys(Relation index, const Datum *values, const bool *isnull,
									 uint64 *keys);

/*
 * Gives the range of filter keys for which the scan key's operator may hold, with 'operand' on its
 * right.  Returns false if the range is empty.
 */
extern bool flash_filter_key_range(Relation index, ScanKey key, Datum operand,
								   FlashFilterKeyRange *range);

/*
 * Whether the operator holds for every row in that range, so that no recheck is needed.  That may
 * depend on the scan key's argument, which must not be NULL.
 */
extern bool flash_filter_keys_decide(Relation index, ScanKey key);

#endif /* FLASH_TYPES_FILTER_KEY_H */
