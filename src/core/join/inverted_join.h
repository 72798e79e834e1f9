/*
 * inverted_join.h
 *	  Joins queries with a segment that has inverted lists.
 */
#ifndef FLASH_JOIN_INVERTED_JOIN_H
#define FLASH_JOIN_INVERTED_JOIN_H

#include "core/join/join.h"

extern FlashMatches flash_join_lists(const FlashJoin *join, const FlashResources *resources);

#endif /* FLASH_JOIN_INVERTED_JOIN_H */
