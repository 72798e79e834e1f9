/*
 * row_copy.h
 *	  The first step of a segment's build, which copies the records of a span into the draft.
 */
#ifndef FLASH_SEGMENTS_ROW_COPY_H
#define FLASH_SEGMENTS_ROW_COPY_H

#include "core/structure/request.h"
#include "pg/segments/draft.h"
#include "pg/storage/page.h"

/* What a copy has found. */
typedef struct FlashCopiedRows
{
	uint32 rows;
	FlashFeatureTotals features;
	size_t features_start; /* in the file; VACUUM may have made this differ from the final place */
	FlashDirectories directories;
	BlockNumber *null_pages; /* from flash_alloc(), or NULL; the caller frees it, also on errors */
	FlashPageVersion newest;
} FlashCopiedRows;

/* 'copied' starts as zeros. */
extern FlashDraftOutcome flash_copy_rows(FlashDraft *draft, Relation index, const FlashMeta *meta,
										 const FlashResources *resources, FlashCopiedRows *copied);

#endif /* FLASH_SEGMENTS_ROW_COPY_H */
