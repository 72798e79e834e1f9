/*
 * match_heap.h
 *	  A heap that keeps a query's matches with the least bounds, and then the least rows.
 */
#ifndef FLASH_JOIN_MATCH_HEAP_H
#define FLASH_JOIN_MATCH_HEAP_H

#include "core/join/join.h"

#define FLASH_HEAP_ITEM FlashMatch
#define FLASH_HEAP_IS_WORSE(a, b)                                                                  \
	((a).bound != (b).bound ? (a).bound > (b).bound : (a).row > (b).row)
#define FLASH_HEAP_SIZE uint32_t
#define FLASH_HEAP_NAME(name) flash_matches_##name
#include "core/util/heap_template.h"

#endif /* FLASH_JOIN_MATCH_HEAP_H */
