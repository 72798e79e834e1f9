/*
 * derive.h
 *	  Derives the rest of a segment from its rows.
 *
 * The host makes a header with flash_segment_header(), lays out zeroed memory by it, copies in the
 * header and the rows, opens the segment, and calls flash_segment_derive().  A host that wants the
 * directories sets their sizes in the header first.
 */
#ifndef FLASH_BUILD_DERIVE_H
#define FLASH_BUILD_DERIVE_H

#include "core/structure/request.h"

extern FlashSegmentHeader flash_segment_header(const FlashSegmentOptions *options, uint32_t rows);
extern void flash_segment_derive(FlashSegment *segment, const FlashResources *resources);

#endif /* FLASH_BUILD_DERIVE_H */
