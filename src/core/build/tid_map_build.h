/*
 * tid_map_build.h
 *	  Builds the TID map of a segment, which segment/tid_map.h reads.
 */
#ifndef FLASH_BUILD_TID_MAP_BUILD_H
#define FLASH_BUILD_TID_MAP_BUILD_H

#include "core/structure/builder.h"

/*
 * The map starts as zeros.  One pass over the rows counts their TIDs, and a second enters them.
 * Both write the map nearly in sequence if the rows are still in the order of the heap.
 */
extern void flash_count_tids(FlashSegment *segment, FlashWindow window, int threads);
extern void flash_enter_tids(FlashSegment *segment, FlashWindow window, int threads);

/* 'places' gives the row that each entered row becomes.  It is NULL if none moves. */
extern void flash_finish_tid_map(FlashSegment *segment, const uint32_t *places, int threads);

#endif /* FLASH_BUILD_TID_MAP_BUILD_H */
