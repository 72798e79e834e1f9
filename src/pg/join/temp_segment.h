/*
 * temp_segment.h
 *	  Temporary segments in the backend's memory, for the rows that no image has.
 */
#ifndef FLASH_JOIN_TEMP_SEGMENT_H
#define FLASH_JOIN_TEMP_SEGMENT_H

#include "pg/join/join_input.h"

/*
 * Builds a segment of inner->temp_rows in the current memory context, leaving out NULL values.  It
 * has the rows' numbers in the rowset in place of slots.  A flat segment has no search structure,
 * so it is quick to build and keeps the rows in their order.
 */
extern FlashSegment *flash_temp_segment(const FlashJoinInput *input, const FlashInnerSegment *inner,
										bool flat);

/*
 * Returns inner->segment, or builds a flat segment if that is NULL.  One that was built here is
 * valid only until the next is.
 */
extern const FlashSegment *flash_get_segment(FlashJoinInput *input, const FlashInnerSegment *inner);

#endif /* FLASH_JOIN_TEMP_SEGMENT_H */
