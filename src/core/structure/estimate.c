/*
 * estimate.c
 *	  Estimates the costs of scanning codes and of checking features.
 */
#include "core/structure/estimate.h"

#include "core/structure/request.h"

/* Of checking a row, apart from its features, and of each of those. */
#define ROW_COST 600
#define FEATURE_COST 12

/* From these radii on, the bounds of an exact search rule out hardly any row. */
#define SET_FULL_RADIUS 0.8
#define SPARSE_FULL_RADIUS 0.4

/* The share of the rows that a top k by containment checks. */
#define CONTAINMENT_SHARE 0.6

/* Distances concentrate near that of unrelated values, so a share grows as this power. */
#define CONCENTRATION 10

double
flash_share_within(double distance)
{
	return distance > 0 ? pow(fmin(distance, 1), CONCENTRATION) : 0;
}

double
flash_check_cost(const FlashSegmentHeader *header)
{
	return ROW_COST + FEATURE_COST * (double) header->features.count / header->rows;
}

FlashEstimate
flash_estimate_codes(const FlashSegmentHeader *header, FlashMetric metric, double radius)
{
	double size = (double) flash_hash_size(&header->shape);
	double full = header->shape.kind == FLASH_SET ? SET_FULL_RADIUS : SPARSE_FULL_RADIUS;
	FlashEstimate estimate = {FLASH_SHORT_SCAN_SHARE * size, FLASH_REFINE_COST + size,
							  .checked_in_radius = flash_share_within(radius / full)};

	/* Whatever the radius, a code cannot show that a large set lacks a small one. */
	if (metric == FLASH_CONTAINMENT)
	{
		estimate.checked_for_top = CONTAINMENT_SHARE;
		estimate.checked_in_radius = 1;
	}
	return estimate;
}
