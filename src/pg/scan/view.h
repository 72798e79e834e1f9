/*
 * view.h
 *	  Where a scan finds an index's records: in one image's segments, and in the newest pages.
 *
 * Every record that the scan's snapshot may see is in exactly one of those places.  A view stays
 * valid as long as that snapshot, and lasts until the current memory context is reset.
 */
#ifndef FLASH_SCAN_VIEW_H
#define FLASH_SCAN_VIEW_H

#include "access/htup_details.h"
#include "datatype/timestamp.h"

#include "pg/segments/image.h"

/*
 * The records in the newest pages have row numbers, as those of a segment do.  Each page takes this
 * many numbers, so that it has whole words of a bitmap.
 */
#define FLASH_PAGE_ROWS TYPEALIGN(FLASH_BLOCK_ROWS, MaxHeapTuplesPerPage)

typedef struct FlashView
{
	Relation index;
	FlashMeta meta;
	FlashImage image;
	FlashSpan newest;		/* the records that no segment has */
	FlashBlockList blocks;	/* the pages of those */
	TimestampTz checked_at; /* the start of the last statement that looked for changed files */
} FlashView;

/*
 * 'meta' must have been read after the scan's snapshot was taken.  Without a continuation, the
 * view has the latest image.
 */
extern FlashView *flash_view_create(Relation index, const FlashMeta *meta,
									const FlashContinuation *continuation);

/*
 * A cursor keeps its view for as long as it likes, and what it has verified may be overwritten
 * meanwhile.  So once in each statement, this marks the segments of changed files as damaged.
 */
extern void flash_view_check_files(FlashView *view);

/* The row number of a slot in the nth of a view's blocks. */
static inline uint64
flash_page_row(BlockNumber n, uint64 slot)
{
	return (uint64) n * FLASH_PAGE_ROWS + flash_slot_offset(slot) - FirstOffsetNumber;
}

static inline uint64
flash_page_row_slot(const FlashBlockList *blocks, uint64 row)
{
	return flash_slot_number(flash_nth_block(blocks, row / FLASH_PAGE_ROWS),
							 row % FLASH_PAGE_ROWS + FirstOffsetNumber);
}

#endif /* FLASH_SCAN_VIEW_H */
