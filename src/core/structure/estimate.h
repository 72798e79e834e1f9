/*
 * estimate.h
 *	  What a search of sets or sparse vectors is expected to cost, before its query is known.
 *
 * A planner has no segment, so it asks with the header that flash_plan_segment() would give all the
 * rows of an index.  Costs are for one row, in the unit of request.h.
 */
#ifndef FLASH_STRUCTURE_ESTIMATE_H
#define FLASH_STRUCTURE_ESTIMATE_H

#include "core/segment/segment.h"

/* A scan of short codes, with the rows that pass, takes this share of the time of all codes. */
#define FLASH_SHORT_SCAN_SHARE 0.5

typedef struct FlashEstimate
{
	double search; /* for each row of the segment */
	double direct; /* for each allowed row, in a direct pass */

	/*
	 * The shares of the allowed rows that are checked in vain: for a top k, and in an exact search
	 * within the radius.  They are checked by their features, or else by the host.
	 */
	double checked_for_top;
	double checked_in_radius;
} FlashEstimate;

/* The estimate of a structure that ends by scanning codes.  'radius' is NaN if it is not known. */
extern FlashEstimate flash_estimate_codes(const FlashSegmentHeader *header, FlashMetric metric,
										  double radius);

/* The cost of checking one row by its features. */
extern double flash_check_cost(const FlashSegmentHeader *header);

/* The share of the rows within a distance, on a scale on which unrelated values are at 1. */
extern double flash_share_within(double distance);

#endif /* FLASH_STRUCTURE_ESTIMATE_H */
