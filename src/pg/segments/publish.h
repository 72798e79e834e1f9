/*
 * publish.h
 *	  Makes a finished file part of an image, and retires the files that it makes obsolete.
 */
#ifndef FLASH_SEGMENTS_PUBLISH_H
#define FLASH_SEGMENTS_PUBLISH_H

#include "pg/segments/store.h"

/*
 * Notes that a search has begun that a later one may continue; see FlashContinuation.  Segments
 * that are replaced before the index changes are then kept for a while.
 */
extern void flash_note_continuable_search(const FlashImageId *id, const FlashMeta *meta);

/*
 * Publishes a draft that has its origin and its checksums.  The caller must not write to it again.
 * Returns false, with errno set, on failure.
 */
extern bool flash_publish_segment(Relation index, const FlashMeta *meta,
								  const FlashImageFile *draft, int descriptor);

/* Announces deletions that have been written, and removes those that they supersede. */
extern void flash_publish_deletions(const FlashImageId *id);

/*
 * Retires whatever is not part of the image: other builds' files, and segments that overlap the
 * chosen ones or follow a gap.  'files' comes from flash_list_files().
 */
extern void flash_retire_leftovers(const FlashImageId *id, Oid index, List *files);

#endif /* FLASH_SEGMENTS_PUBLISH_H */
