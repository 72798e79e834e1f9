/*
 * candidates.h
 *	  The rows of an index, in the order of lower bounds on their distances from a query.
 *
 * They come from the image's segments and from the records that are newer than those.  Every
 * record with a value comes once, unless the filter or the radius rules it out.  If the request
 * has no k, the rows come in any order.  All state lasts until the current memory context is
 * reset.
 */
#ifndef FLASH_SCAN_CANDIDATES_H
#define FLASH_SCAN_CANDIDATES_H

#include "pg/scan/search_request.h"
#include "pg/scan/trace.h"
#include "pg/segments/image.h"

typedef struct FlashCandidates FlashCandidates;

/*
 * 'meta' must have been read after the caller's snapshot was taken.  The request's filter must last
 * as long as the result.  Only an approximate search uses the continuation.
 */
extern FlashCandidates *flash_candidates_begin(Relation index, const FlashMeta *meta,
											   const FlashSearchRequest *request,
											   const FlashValue *query,
											   const FlashContinuation *continuation);

/*
 * Gives the next row that may be nearer than 'distance'.  Returns false if there is none, at the
 * request's recall.  With a NULL 'distance', any row will do, and false means that none is left.
 */
extern bool flash_next_candidate(FlashCandidates *candidates, const double *distance,
								 ItemPointer heap_tid);

/* Whether every row's distance is NaN, as are the cosines with a zero vector. */
extern bool flash_all_distances_are_nan(const FlashCandidates *candidates);

/* Whether the device has taken any step of the search so far. */
extern bool flash_candidates_used_device(const FlashCandidates *candidates);

/* For a trace: why the search could stop here, and the distance up to which it is complete. */
extern FlashStopReason flash_candidates_stop(FlashCandidates *candidates, double *frontier);

#endif /* FLASH_SCAN_CANDIDATES_H */
