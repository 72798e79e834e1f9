/*
 * deletion_file.h
 *	  The file that lists the rows that VACUUM has removed from a segment.
 */
#ifndef FLASH_SEGMENTS_DELETION_FILE_H
#define FLASH_SEGMENTS_DELETION_FILE_H

#include "pg/segments/store.h"

typedef struct FlashDeletions
{
	uint64 removed; /* the rows are all that were removed until FlashMeta.removed was this */
	uint32 count;
	uint32 *bitmap;	   /* a bit for each row of the segment, or NULL if the count is 0 */
	BlockNumber block; /* when writing: the page of a deleted row, or 0 */
} FlashDeletions;

/*
 * Replaces a segment's deletions by those in the file, in memory that lasts until they are freed.
 * A file that cannot be trusted is discarded instead.  'rows' is the size of the segment.
 */
extern void flash_read_deletions(Relation index, const FlashMeta *meta, FlashImageFile *file,
								 uint32 rows, FlashDeletions *deletions);
extern void flash_free_deletions(FlashDeletions *deletions);

/* Returns false, with errno set, on failure.  'newest' is as for flash_make_origin(). */
extern bool flash_write_deletions(Relation index, const FlashMeta *meta,
								  const FlashImageFile *segment, uint32 rows,
								  const FlashDeletions *deletions, FlashPageVersion newest);

#endif /* FLASH_SEGMENTS_DELETION_FILE_H */
