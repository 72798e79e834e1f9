/*
 * segment_build.h
 *	  Makes segments from the records in the pages.
 */
#ifndef FLASH_SEGMENTS_SEGMENT_BUILD_H
#define FLASH_SEGMENTS_SEGMENT_BUILD_H

#include "pg/storage/page.h"

/*
 * Builds and publishes a segment for a span that ends before the open page, or several if it has
 * too many rows for one.  If a file cannot be written, reports that at 'elevel' and returns false.
 */
extern bool flash_build_segment(Relation index, const FlashMeta *meta, FlashSpan span, int elevel);

#endif /* FLASH_SEGMENTS_SEGMENT_BUILD_H */
