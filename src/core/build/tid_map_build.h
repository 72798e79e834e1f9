/*
 * tid_map_build.h
 *	  Builds the TID map of a segment, which segment/tid_map.h reads.
 */
#ifndef FLASH_BUILD_TID_MAP_BUILD_H
#define FLASH_BUILD_TID_MAP_BUILD_H

#include "core/segment/segment.h"

/* The rows must be in their final order.  This allocates nothing that grows with them. */
extern void flash_build_tid_map(FlashSegment *segment, int threads);

#endif /* FLASH_BUILD_TID_MAP_BUILD_H */
