/*
 * compaction.h
 *	  Keeps an index's image close to its pages.
 */
#ifndef FLASH_SEGMENTS_COMPACTION_H
#define FLASH_SEGMENTS_COMPACTION_H

#include "core/structure/progress.h"
#include "pg/segments/image.h"

/* What a compaction worker finds in bgw_extra. */
typedef struct FlashCompactionTarget
{
	Oid database;
	Oid index;
} FlashCompactionTarget;

/* Whether the index is so small that it has no image, and is always searched exactly. */
extern bool flash_is_small(const FlashMeta *meta);

/* As flash_map_image(), but first does the upkeep that is due, or starts it in the background. */
extern FlashImage flash_image_for_scan(Relation index, const FlashMeta *meta);

/*
 * Notes that a search of the base segment was in vain, for a later one had most of the nearest
 * rows.  Such a query rules out few of the base's cells, until all rows are trained together.
 */
extern void flash_note_drift(const FlashImage *image, const FlashStep *first_step);

/* Folds in all pages but the open one, now.  A failure to write is reported at elevel. */
extern void flash_complete_image(Relation index, int elevel);

#endif /* FLASH_SEGMENTS_COMPACTION_H */
