/*
 * compaction.h
 *	  Compaction: builds segments for the records that an index's image does not cover yet, and
 *	  merges segments.
 */
#ifndef FLASH_COMPACTION_COMPACTION_H
#define FLASH_COMPACTION_COMPACTION_H

#include "core/structure/progress.h"
#include "pg/segments/image.h"

/* Whether the index is so small that it has no image, and is always searched exactly. */
extern bool flash_is_small(const FlashMeta *meta);

/*
 * As flash_map_image(), but asks for a worker if compaction is due.  If no worker can come, it does
 * a job itself, once searches have wasted as much as that costs.
 */
extern FlashImage flash_image_for_scan(Relation index, const FlashMeta *meta);

/*
 * Records that a search of the first segment was wasted, because a later one had most of the
 * nearest rows.  That is a sign that the data has drifted away from the first segment's cells.
 * Once enough work has been wasted, all rows are trained together again.
 */
extern void flash_note_drift(const FlashImage *image, const FlashStep *first_step);

/* For an inserter that has opened the page with this sequence number, and has no buffer locked. */
extern void flash_note_opened_page(Relation index, uint64 sequence);

/*
 * What a worker does with an index; several may do so at once.  It may lower the process's priority
 * for good.  Returns false if it has put off a job, and should be called again.
 */
extern bool flash_compact_if_due(Relation index);

/*
 * Makes the image cover all pages but the open one, and merges segments of similar sizes.  It does
 * not wait for another process's merge.  A failure to write is reported at elevel.
 */
extern void flash_complete_image(Relation index, int elevel);

/*
 * Has the segments replaced that have lost many rows.  Unless it is throttled, as autovacuum is,
 * the VACUUM does that itself, so that searches are at full speed when it returns.
 */
extern void flash_compact_after_vacuum(Relation index, bool is_throttled);

#endif /* FLASH_COMPACTION_COMPACTION_H */
