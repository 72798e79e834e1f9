/*
 * range_filter.h
 *	  A filter, translated for one segment.
 *
 * A segment keeps each column's filter keys in sorted order, NULLs first, and each row's place in
 * that order.  So a condition becomes ranges of places, which tell at once how many rows meet it,
 * and which rows.  Searches read a range filter through allowed.h.
 */
#ifndef FLASH_SEGMENT_RANGE_FILTER_H
#define FLASH_SEGMENT_RANGE_FILTER_H

#include "core/segment/filter.h"
#include "core/segment/segment.h"

typedef struct FlashPlaces
{
	uint32_t first;
	uint32_t count;
} FlashPlaces;

/* Sent to the service, with the ranges after it. */
typedef struct FlashRangeFilter
{
	uint32_t count;	  /* of conditions, the narrowest first */
	uint32_t matches; /* the rows that meet that one */
	uint32_t columns[FLASH_MAX_COLUMNS];
	uint32_t ends[FLASH_MAX_COLUMNS]; /* of each condition's ranges, which are ascending */
	FlashPlaces ranges[];
} FlashRangeFilter;

static inline size_t
flash_range_filter_size(const FlashRangeFilter *range_filter)
{
	return range_filter ? sizeof(FlashRangeFilter) +
							  range_filter->ends[range_filter->count - 1] * sizeof(FlashPlaces)
						: 0;
}

/* The result comes from flash_alloc().  It is NULL if there is no filter, or every row passes. */
extern FlashRangeFilter *flash_make_range_filter(const FlashSegment *segment,
												 const FlashFilter *filter);

/* These may run on a thread.  The first gives a bit for each row of a block that passes. */
extern uint32_t flash_range_filter_block(const FlashRangeFilter *range_filter,
										 const FlashSegment *segment, size_t block);
extern bool flash_range_filter_row(const FlashRangeFilter *range_filter,
								   const FlashSegment *segment, uint32_t row);

#endif /* FLASH_SEGMENT_RANGE_FILTER_H */
