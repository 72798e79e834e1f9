/*
 * segment_search.h
 *	  Searches one segment ever more widely, for a caller that does not know how many rows it needs.
 *
 * Each step is taken by the segment's search structure, or by a flat scan once that has given up.
 * If only a few rows are allowed, they are refined directly instead.  The search ends when it has
 * offered every allowed row.  A row may be offered more than once.
 *
 * In an exact search, only a partition or a scan that considers all cells moves the frontier.  The
 * tables or the nearest cells are still asked first, since a caller that wants any one row within a
 * radius may need no more.
 */
#ifndef FLASH_SEARCH_SEGMENT_SEARCH_H
#define FLASH_SEARCH_SEGMENT_SEARCH_H

#include "core/structure/structure.h"

/* The segment, the query and what 'allowed' points to must outlive the search. */
extern void flash_segment_search_init(FlashSegmentSearch *search, const FlashSegment *segment,
									  const FlashQuery *query, FlashAllowedRows allowed,
									  FlashSearchOptions options);

/*
 * These two replace the bitmap of allowed rows by one in which at most 'count' rows are allowed.
 *
 * The first is for a search that has taken no step.  The second keeps the frontier, so the new
 * bitmap may allow no other rows.  A caller that limits the size of answers uses it before each
 * step, to leave out the rows that it has, and may then pass the same bitmap with fewer bits each
 * time.
 */
extern void flash_segment_search_restrict(FlashSegmentSearch *search, const uint32_t *bitmap,
										  uint32_t count);
extern void flash_segment_search_narrow(FlashSegmentSearch *search, const uint32_t *bitmap,
										uint32_t count);

/*
 * Takes one step toward the goal: moves the frontier, or offers rows in 'found', or both.  If
 * 'found' has an array of candidates, the caller frees it.
 */
extern void flash_segment_search_next(FlashSegmentSearch *search, FlashGoal goal,
									  const FlashResources *resources, FlashTopK *found);

#endif /* FLASH_SEARCH_SEGMENT_SEARCH_H */
