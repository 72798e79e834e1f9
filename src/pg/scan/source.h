/*
 * source.h
 *	  One search's state for a segment or for the newest pages: which rows it may still offer.
 *
 * A row may be offered if it passes the filter on the index's columns, is in the caller's list if
 * there is one, and has not been offered before.  This takes at most about a bit a row.
 */
#ifndef FLASH_SCAN_SOURCE_H
#define FLASH_SCAN_SOURCE_H

#include "core/segment/allowed.h"
#include "pg/scan/row_list.h"

typedef struct FlashSource
{
	FlashReader reader;
	const FlashSegment *segment; /* NULL for the newest pages */
	FlashBlockList blocks;		 /* those pages; for a segment, the pages of its NULL records */
	const FlashMapping *mapping; /* of the segment */
	bool has_tids;				 /* flash_has_tids() held when the search began */

	FlashAllowedRows allowed;	  /* of a segment */
	FlashTidSet *listed;		  /* NULL if there is no list */
	uint32 listed_rows;			  /* the number of a segment's rows in the list */
	uint64 rows;				  /* all row numbers are below this */
	uint64 left;				  /* an upper bound on the rows with values that may be offered */
	struct offered_hash *offered; /* the offered rows, while those are few */
	uint32 *unoffered;			  /* after that, a bitmap of the others */
} FlashSource;

typedef struct FlashSources
{
	int count;
	FlashSource each[FLEXIBLE_ARRAY_MEMBER]; /* the view's segments, and then its newest pages */
} FlashSources;

/* The view and the filter, which may be NULL, must last as long as the result. */
extern FlashSources *flash_sources_create(const FlashView *view, const FlashFilter *filter);

/* Allows only the rows of a list from now on.  It must last until it is replaced. */
extern void flash_sources_restrict(FlashSources *sources, const FlashRowList *list);

/* Notes that an allowed row is offered.  Returns false if it has been offered before. */
extern bool flash_source_offer(FlashSource *source, uint64 row);

/* Undoes that, for a row that was not handed out after all. */
extern void flash_source_withdraw(FlashSource *source, uint64 row);

extern bool flash_source_has_offered(const FlashSource *source, uint64 row);

/* Returns a bitmap of a segment's listed rows, in which each offer clears a bit from now on. */
extern const uint32 *flash_source_unoffered(FlashSource *source);

/* Gives a row's TID.  Returns false if VACUUM has removed the row, or if it is not listed. */
extern bool flash_source_tid(const FlashSource *source, uint64 row, ItemPointer tid);

static inline bool
flash_source_lists(const FlashSource *source, const ItemPointerData *tid)
{
	return source->listed == NULL || flash_tid_set_has(source->listed, tid);
}

static inline uint64
flash_source_slot(const FlashSource *source, uint64 row)
{
	return source->segment ? flash_segment_row(source->segment, row)->slot
						   : flash_page_row_slot(&source->blocks, row);
}

/* The TID that a segment's row had when the segment was built. */
static inline ItemPointerData
flash_segment_tid(const FlashSegment *segment, uint32 row)
{
	ItemPointerData tid;

	memcpy(&tid, flash_segment_row(segment, row)->heap_tid, sizeof(tid));
	return tid;
}

#endif /* FLASH_SCAN_SOURCE_H */
