/*
 * merge_blocks.h
 *	  The pages that must be read to build a segment in the place of others.
 */
#ifndef FLASH_SEGMENTS_MERGE_BLOCKS_H
#define FLASH_SEGMENTS_MERGE_BLOCKS_H

#include "pg/storage/page.h"

/*
 * As flash_span_blocks(), but where the metapage cannot locate the pages of a span, the segments of
 * the image do.  They stay mapped until the current memory context is reset.
 */
extern FlashBlockList flash_merge_blocks(Relation index, FlashSpan span);

#endif /* FLASH_SEGMENTS_MERGE_BLOCKS_H */
