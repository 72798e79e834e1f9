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

/*
 * Appends the extreme ones of the rows from 'first' up to 'end', which are in their final places,
 * to the 'count' that the list has.  Returns the new count.  The header must have their total.
 */
extern uint32_t flash_list_extreme_rows(FlashSegment *segment, uint32_t first, uint32_t end,
										uint32_t count);

#endif /* FLASH_SEGMENT_EXTREME_ROWS_H */
