/*
 * source.h
 *	  One search's state for a segment or for the newest pages: which rows it may still offer.
 *
 * A row may be offered if it passes the filter on the index's columns, is in the caller's list if
 * there is one, and has not been offered before.  This takes at most about a bit a row.
 *
 * A source whose segment turns out to be damaged becomes a source of the index pages that the
 * segment was built from.  Those have other row numbers, so it goes by TIDs to skip the rows that
 * have been handed out.  That takes about another bit a row.
 */
#ifndef FLASH_SCAN_SOURCE_H
#define FLASH_SCAN_SOURCE_H

#include "core/segment/allowed.h"
#include "core/segment/checksum.h"
#include "pg/scan/row_list.h"

typedef struct FlashSource
{
	const FlashView *view;
	FlashReader reader;
	const FlashMapping *mapping; /* NULL for the newest pages */
	const FlashSegment *segment; /* NULL for a source of pages */
	FlashBlockList blocks;		 /* those pages; for a segment, the pages of its NULL records */
	bool has_tids;				 /* flash_has_tids() held when the search began */

	FlashAllowedRows allowed;	  /* of a segment */
	FlashTidSet *listed;		  /* NULL if there is no list */
	uint32 listed_rows;			  /* the number of a segment's rows in the list */
	uint64 rows;				  /* all row numbers are below this */
	uint64 left;				  /* an upper bound on the rows with values that may be offered */
	struct offered_hash *offered; /* the offered rows, while those are few */
	uint32 *unoffered;			  /* after that, a bitmap of the others */
	FlashTidSet *handed_out;	  /* by all of the search's segments; NULL for the newest pages */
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

/*
 * Makes a source read pages from now on, if its segment is damaged.  Any caller may do that.  So
 * whoever keeps row numbers or a frontier must discard them when the source's 'segment' changes.
 */
extern void flash_source_recover(FlashSource *source);

/* Notes that an allowed row is offered.  Returns false if it has been offered before. */
extern bool flash_source_offer(FlashSource *source, uint64 row);

/* Undoes that, for a row that was not handed out after all. */
extern void flash_source_withdraw(FlashSource *source, uint64 row);

extern bool flash_source_has_offered(const FlashSource *source, uint64 row);

/* Returns a bitmap of a segment's listed and undeleted rows, in which each offer clears a bit. */
extern const uint32 *flash_source_unoffered(FlashSource *source);

/* Gives a row's TID.  Returns false if VACUUM has removed the row, or if it is not listed. */
extern bool flash_source_tid(const FlashSource *source, uint64 row, ItemPointer tid);

/*
 * Call this last, before a row leaves the search.  If it returns false, the segment is damaged, and
 * the row must not leave: it will be found in the pages.
 */
extern bool flash_source_hand_out(FlashSource *source, const ItemPointerData *tid);

/* If this is true, whatever has been read from the segment since it was false may be wrong. */
static inline bool
flash_source_is_damaged(const FlashSource *source)
{
	return source->segment != NULL && flash_is_damaged(source->segment);
}

/* Whether a row is listed, and has not been handed out by a segment that was damaged later. */
static inline bool
flash_source_allows(const FlashSource *source, const ItemPointerData *tid)
{
	bool has_recovered = source->segment == NULL && source->mapping != NULL;

	return (source->listed == NULL || flash_tid_set_has(source->listed, tid)) &&
		   !(has_recovered && flash_tid_set_has(source->handed_out, tid));
}

/* These two return zeros for a damaged row. */
static inline uint64
flash_source_slot(const FlashSource *source, uint64 row)
{
	if (source->segment == NULL)
		return flash_page_row_slot(&source->blocks, row);
	return flash_verify_row(source->segment, row) ? flash_segment_row(source->segment, row)->slot
												  : 0;
}

/* The TID that a segment's row had when the segment was built. */
static inline ItemPointerData
flash_segment_tid(const FlashSegment *segment, uint32 row)
{
	ItemPointerData tid = {0};

	if (flash_verify_row(segment, row))
		memcpy(&tid, flash_segment_row(segment, row)->heap_tid, sizeof(tid));
	return tid;
}

#endif /* FLASH_SCAN_SOURCE_H */
