/*
 * query_hashes.h
 *	  Turns many values into the queries of a join.
 */
#ifndef FLASH_SCAN_QUERY_HASHES_H
#define FLASH_SCAN_QUERY_HASHES_H

#include "core/join/join.h"

/*
 * The values must have the shape's dimensions.  The queries have no limit, and last as long as the
 * current memory context.
 */
extern FlashJoinQuery *flash_hash_queries(const FlashShape *shape, bool has_features,
										  const FlashValue *values, uint32 count, int threads);

#endif /* FLASH_SCAN_QUERY_HASHES_H */
