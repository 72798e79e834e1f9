/*
 * tid_map.h
 *	  Finds a segment's rows by their heap TIDs, to allow the rows that another index lists.
 *
 * Every segment of an image has a map.  It takes 8.5 to 9 bytes a row, however the rows are spread
 * over the table.
 *
 * The map has the TIDs as they were when the segment was built.  If VACUUM has removed a row since,
 * its TID may be another row's now.  The removed row is then allowed too, and is dropped when its
 * slot is read, as it is in any search.
 */
#ifndef FLASH_SEGMENT_TID_MAP_H
#define FLASH_SEGMENT_TID_MAP_H

#include "core/segment/segment.h"

/* The layout of PostgreSQL's ItemPointerData, and of FlashRow.heap_tid. */
typedef struct FlashTid
{
	uint16_t block_high;
	uint16_t block_low;
	uint16_t offset;
} FlashTid;

static_assert(sizeof(FlashTid) == 6, "FlashTid is an ItemPointerData");

static inline uint32_t
flash_tid_block(FlashTid tid)
{
	return (uint32_t) tid.block_high << 16 | tid.block_low;
}

/*
 * These set bits in a bitmap of flash_bitmap_size() bytes, and return how many of those were clear.
 * The caller checks for interrupts.
 *
 * The first allows every row that has one of the TIDs.  These may come in any order and more than
 * once, and need not be in the segment.  It is fastest if it gets a hundred or more at a time, and
 * uses threads for many thousands.  The second allows every row that is in a page of the table.
 */
extern uint32_t flash_allow_tids(const FlashSegment *segment, uint32_t *bitmap,
								 const FlashTid *tids, size_t count, int threads);
extern uint32_t flash_allow_heap_block(const FlashSegment *segment, uint32_t *bitmap,
									   uint32_t block);

#endif /* FLASH_SEGMENT_TID_MAP_H */
