/*
 * search_request.h
 *	  What a search is asked for, be it an index scan, a batch of queries or a whole-table graph.
 *
 * The queries are passed beside the request: a scan has one, and a join reads a stream of them.
 */
#ifndef FLASH_SCAN_SEARCH_REQUEST_H
#define FLASH_SCAN_SEARCH_REQUEST_H

#include "core/quantize/query.h"

/* As 'k': the rows are wanted nearest first, until the caller stops taking them. */
#define FLASH_UNKNOWN_K PG_UINT32_MAX

typedef struct FlashSearchRequest
{
	FlashMetric metric;

	/* The nearest rows wanted for each query, or 0 for all within the radius, in any order. */
	uint32 k;

	/* Rows that are farther, or whose distance is NaN, are left out.  NaN leaves out none. */
	double radius;

	/* Only a scan offers these: rows at NaN are kept despite the radius, or come first. */
	bool keeps_nan;
	bool nan_first;

	/* The share of the wanted rows to find; 1 for an exact search. */
	double recall;

	/* Distances are estimated from the codes, and not reranked.  Only a join offers this. */
	bool trusts_estimates;
} FlashSearchRequest;

static inline bool
flash_has_radius(const FlashSearchRequest *request)
{
	return !isnan(request->radius);
}

/* The least distance that ties with this one, given the share by which it may be less. */
static inline double
flash_least_tie(double distance, double tolerance)
{
	return isfinite(distance) ? distance - fabs(distance) * tolerance : distance;
}

/*
 * Single precision cannot tell cosine distances apart that are all below FLASH_LEAST_COSINE.  So an
 * approximate search that has met so many rows at such distances need not look for nearer ones.
 */
#define FLASH_LEAST_COSINE 1e-6
#define FLASH_CROWDED_TIES 64

static inline bool
flash_ties_with_zero(const FlashSearchRequest *request, double distance)
{
	return request->metric == FLASH_COSINE && request->recall < 1 && distance < FLASH_LEAST_COSINE;
}

#endif /* FLASH_SCAN_SEARCH_REQUEST_H */
