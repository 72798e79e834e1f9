/*
 * candidates.h
 *	  The rows of an index, in the order of lower bounds on their distances from a query.
 *
 * Every row of the sources that has a value comes once, unless the radius rules it out.  If the
 * request has no k, the rows come in any order.  All state lasts until the current memory context
 * is reset.
 */
#ifndef FLASH_SCAN_CANDIDATES_H
#define FLASH_SCAN_CANDIDATES_H

#include "pg/scan/search_request.h"
#include "pg/scan/source.h"
#include "pg/scan/trace.h"

typedef struct FlashCandidates FlashCandidates;

/* The view and the sources must outlast the result, which takes about 'memory' bytes at most. */
extern FlashCandidates *flash_candidates_begin(const FlashView *view, FlashSources *sources,
											   const FlashSearchRequest *request,
											   const FlashValue *query, size_t memory);

/* The 'rounding' of a FlashQuery that has so many elements. */
extern double flash_search_rounding(const FlashView *view, const FlashSearchRequest *request,
									uint32 count);

/* A row that is nearer by less than this share of a distance ties with it. */
extern double flash_tie_tolerance(const FlashMeta *meta, const FlashSearchRequest *request,
								  double rounding);

/* Goes on among the rows of a list.  Call this instead of flash_sources_restrict(). */
extern void flash_candidates_restrict(FlashCandidates *candidates, const FlashRowList *list);

/* Says how many candidates the caller expects to take in all, or 0, to size the next answers. */
extern void flash_candidates_expect(FlashCandidates *candidates, size_t count);

/*
 * Says that the caller is reading far.  Once the search has cost as much as measuring all rows that
 * are left, it may then give all of those, in the order of the heap.
 */
extern void flash_candidates_go_deep(FlashCandidates *candidates);

/*
 * Gives the next row that may precede one at 'distance', which is not NaN.  Returns false if there
 * is none, at the request's recall.  With a NULL 'distance', any row will do, and false means that
 * none is left.
 */
extern bool flash_next_candidate(FlashCandidates *candidates, const double *distance,
								 ItemPointer heap_tid);

/*
 * Computes the distance of the row that was last given, from its segment's features.  Returns false
 * if it has none, or if it and the query have more than 'most_features' together.
 */
extern bool flash_measure_candidate(const FlashCandidates *candidates, uint32 most_features,
									double *distance);

/*
 * Lists the heap TIDs of the next 'count' candidates, in the order in which they are likely to
 * come, and returns how many it has listed.  That may be fewer.
 */
extern int flash_upcoming_tids(const FlashCandidates *candidates, ItemPointerData *tids, int count);

/* Whether every row's distance is NaN, as are the cosines with a zero vector. */
extern bool flash_all_distances_are_nan(const FlashCandidates *candidates);

/* Whether the device has taken any step of the search so far. */
extern bool flash_candidates_used_device(const FlashCandidates *candidates);

/* For a trace: why the search could stop here, and the distance up to which it is complete. */
extern FlashStopReason flash_candidates_stop(FlashCandidates *candidates, double *frontier);

#endif /* FLASH_SCAN_CANDIDATES_H */
