/*
 * temp_segment.h
 *	  Temporary segments in the backend's memory, for the rows that no image has.
 */
#ifndef FLASH_JOIN_TEMP_SEGMENT_H
#define FLASH_JOIN_TEMP_SEGMENT_H

#include "pg/join/join_input.h"

/*
 * This many temporary segments are kept in memory, and any further ones are built again for each
 * use.  The kept ones and one of the others share maintenance_work_mem.
 */
#define FLASH_KEPT_TEMP_SEGMENTS 3

/*
 * Builds a segment of the first of inner->temp_rows, and lowers inner->temp_count to as many as fit
 * in its share of memory, which is at least one.  It leaves out NULL values, and has the rows'
 * numbers in the rowset in place of slots.
 *
 * A segment that is kept is in the current memory context, and becomes inner->segment.  Any other
 * is valid only until the next is built.  It has no cells or tables, so it is quick to build again.
 */
extern const FlashSegment *flash_build_temp_segment(FlashJoinInput *input, FlashInnerSegment *inner,
													bool is_kept);

/*
 * Returns inner->segment, or builds the segment again if that is NULL.  One that was built here is
 * valid only until the next is.
 */
extern const FlashSegment *flash_get_segment(FlashJoinInput *input, const FlashInnerSegment *inner);

#endif /* FLASH_JOIN_TEMP_SEGMENT_H */
