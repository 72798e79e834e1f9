/*
 * filter_columns.h
 *	  Builds the filter columns of a segment, which segment/range_filter.h reads.
 */
#ifndef FLASH_BUILD_FILTER_COLUMNS_H
#define FLASH_BUILD_FILTER_COLUMNS_H

#include "core/segment/segment.h"

/* Sorts the filter keys of a segment's columns.  The rows must be in their final order. */
extern void flash_order_filter_keys(FlashSegment *segment);

#endif /* FLASH_BUILD_FILTER_COLUMNS_H */
