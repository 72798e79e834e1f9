/*
 * extreme_rows.h
 *	  The list of a segment's rows whose norms are zero, tiny or huge.
 *
 * Only these rows can be at a distance of NaN, or be rejected by flash_bounds_cover(), unless the
 * query's own norm is extreme.  In that case any row can.  So a search that must find such rows
 * reads segment->extreme_rows, which has header->directories.extreme_rows row numbers in ascending
 * order, and tests each one's norm for its metric.  Most segments have none.
 */
#ifndef FLASH_SEGMENT_EXTREME_ROWS_H
#define FLASH_SEGMENT_EXTREME_ROWS_H

#include "core/segment/segment.h"

/* Whether a FlashHash with this norm belongs in the list. */
extern bool flash_is_extreme_norm(float norm);

/* Fills the list.  The rows must be in their final order, and the header must have their number. */
extern void flash_list_extreme_rows(FlashSegment *segment);

#endif /* FLASH_SEGMENT_EXTREME_ROWS_H */
