/*
 * filter_columns.h
 *	  Builds the filter columns of a segment, which segment/range_filter.h reads.
 */
#ifndef FLASH_BUILD_FILTER_COLUMNS_H
#define FLASH_BUILD_FILTER_COLUMNS_H

#include "core/structure/builder.h"

/* Copies the filter keys of rows in their final places to the columns.  May run on a thread. */
extern void flash_copy_filter_keys(const FlashSegment *segment, FlashWindow window);

/* Sorts the columns once they have all keys.  This reads no row, and takes 8 bytes for each. */
extern void flash_order_filter_keys(FlashSegment *segment);

#endif /* FLASH_BUILD_FILTER_COLUMNS_H */
