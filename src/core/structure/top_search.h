/*
 * top_search.h
 *	  One whole search of a segment for a top k, in memory that the caller provides.
 *
 * A structure that can search in this way needs nothing else: its 'next' is flash_next_top(), and a
 * join runs it for each of its queries.
 */
#ifndef FLASH_STRUCTURE_TOP_SEARCH_H
#define FLASH_STRUCTURE_TOP_SEARCH_H

#include "core/structure/progress.h"
#include "core/structure/request.h"

typedef struct FlashTopSearch
{
	FlashRequest request; /* the caller sets its segment, its query and its allowed rows */
	uint32_t first_row;	  /* the rows before this one are not wanted */
	uint32_t probes;	  /* as in FlashSearchOptions */

	/* NULL on a thread, where a search can neither allocate nor be interrupted. */
	const FlashResources *resources;
	void *room; /* aligned to 8 bytes, and of the size that the method asks for */

	FlashStep step; /* receives what the search did */
} FlashTopSearch;

typedef struct FlashTopMethod
{
	bool may_run_on_thread;
	size_t (*room_size)(const FlashSegment *segment);

	/* Offers 'best' the rows that belong in it, at the query's recall. */
	void (*search)(FlashTopSearch *search, FlashTopK *best);
} FlashTopMethod;

/* Scans every row, of a segment that has neither signatures nor short codes. */
extern const FlashTopMethod flash_scan_method;

/* The most bytes that the visits to a segment's rows take, if each cell starts a new one. */
extern size_t flash_visits_size(const FlashSegment *segment);

/* Adds the wanted rows of a range to the request's visits, which must be this array. */
extern void flash_visit_range(FlashTopSearch *search, FlashVisit *visits, FlashVisit range);

/* Scans the request's visits, and adds to the step those that the final limit leaves. */
extern void flash_scan_listed(FlashTopSearch *search, FlashTopK *best);

#endif /* FLASH_STRUCTURE_TOP_SEARCH_H */
