/*
 * compaction.h
 *	  Compaction: builds segments for the records that an index's image does not cover yet.
 */
#ifndef FLASH_SEGMENTS_COMPACTION_H
#define FLASH_SEGMENTS_COMPACTION_H

#include "core/structure/progress.h"
#include "pg/segments/image.h"

/* Whether the index is so small that it has no image, and is always searched exactly. */
extern bool flash_is_small(const FlashMeta *meta);

/* As flash_map_image(), but first does any compaction that is due, or has a worker start it. */
extern FlashImage flash_image_for_scan(Relation index, const FlashMeta *meta);

/*
 * Records that a search of the first segment was wasted, because a later one had most of the
 * nearest rows.  That is a sign that the data has drifted away from the first segment's cells.
 * Once enough work has been wasted, all rows are trained together again.
 */
extern void flash_note_drift(const FlashImage *image, const FlashStep *first_step);

/* What a background worker does with an index. */
extern void flash_compact_if_due(Relation index);

/* Makes the image cover all pages but the open one.  A failure to write is reported at elevel. */
extern void flash_complete_image(Relation index, int elevel);

#endif /* FLASH_SEGMENTS_COMPACTION_H */
