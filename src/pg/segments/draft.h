/*
 * draft.h
 *	  A segment's file while it is being built, which is mapped and grows.
 */
#ifndef FLASH_SEGMENTS_DRAFT_H
#define FLASH_SEGMENTS_DRAFT_H

#include "pg/segments/drop_behind.h"
#include "pg/segments/reclaim.h"

typedef enum FlashDraftOutcome
{
	FLASH_DRAFT_SUCCEEDED,
	FLASH_DRAFT_TOO_MANY_ROWS,
	FLASH_DRAFT_OUT_OF_ROOM,
	FLASH_DRAFT_OVER_TEMP_FILE_LIMIT,
	FLASH_DRAFT_FAILED /* see errno */
} FlashDraftOutcome;

/* The caller sets the first three fields, and leaves the others zero. */
typedef struct FlashDraft
{
	FlashImageId id;
	FlashImageFile file;
	int descriptor; /* from flash_create_draft() */

	char *memory; /* maps more than the file holds so far */
	size_t mapped;
	size_t allocated;
	FlashRoom room;		 /* the limit on the size of the whole file */
	size_t recheck_size; /* the size at which to compute 'room' again, as others write too */
	FlashDropBehind cache;
} FlashDraft;

/* Makes the file at least this large, and maps it.  The mapping may move. */
extern FlashDraftOutcome flash_grow_draft(FlashDraft *draft, size_t size);

/* Also removes the file, unless it has been renamed. */
extern void flash_close_draft(FlashDraft *draft);

#endif /* FLASH_SEGMENTS_DRAFT_H */
