/*
 * temp_segment.h
 *	  Private segments, for the rows that no image has.
 */
#ifndef FLASH_JOIN_TEMP_SEGMENT_H
#define FLASH_JOIN_TEMP_SEGMENT_H

#include "pg/join/join_input.h"

/*
 * Makes a segment of piece->loose in the current memory context, without the rows that are NULL. In
 * place of slots it has the roster's numbers.  A flat one has no tables and at most one cell: it is
 * quick to make, and keeps the rows in their order.
 */
extern FlashSegment *flash_temp_segment(const FlashJoinInput *input, const FlashInnerSegment *inner,
										bool flat);

/*
 * Returns inner->segment, or builds a flat segment if that is NULL.  One that was built here is
 * valid only until the next is.
 */
extern const FlashSegment *flash_get_segment(FlashJoinInput *input, const FlashInnerSegment *inner);

#endif /* FLASH_JOIN_TEMP_SEGMENT_H */
