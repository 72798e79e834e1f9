/*
 * inverted_join.h
 *	  Joins queries with a segment that has inverted lists.
 */
#ifndef FLASH_JOIN_INVERTED_JOIN_H
#define FLASH_JOIN_INVERTED_JOIN_H

#include "core/join/join.h"

/*
 * Whether a join should use the segment's lists.  If those are secondary, that depends on the
 * queries: a few keywords have few postings, and their codes would rule out almost no row.
 */
extern bool flash_join_favours_lists(const FlashJoin *join);

/*
 * The matches are exact, even if estimates are trusted.  Rows that tie for the last place are
 * chosen arbitrarily.  If the recall is below 1 and 'kept' is set, so are those within
 * FLASH_TIE_TOLERANCE of it.
 */
extern FlashMatches flash_join_lists(const FlashJoin *join, const FlashResources *resources);

#endif /* FLASH_JOIN_INVERTED_JOIN_H */
