/*
 * derive.h
 *	  Derives the rest of a segment from its rows.
 *
 * The host makes a header with flash_segment_header(), lays out zeroed memory by it, copies in the
 * header and the rows, opens the segment, and calls flash_segment_derive().  A host that wants the
 * directories sets their sizes in the header first.
 *
 * The memory may be a mapped file that is far larger than the page cache.  The rows are therefore
 * read in passes from the first to the last, and only one window of them is used out of order at a
 * time.  A window takes the resources' memory, or 4 bytes for each row of the segment if that is
 * more.  Rows that are sorted into cells need another 4 bytes each, and sorting a filter column
 * then needs 8.  The result is the same whatever the resources.
 */
#ifndef FLASH_BUILD_DERIVE_H
#define FLASH_BUILD_DERIVE_H

#include "core/structure/builder.h"

/* The passes over the rows.  The two in the middle are only for learned cells. */
typedef enum FlashPass
{
	FLASH_PASS_SURVEY,	   /* finds the range of norms, draws the sample, and trains on it */
	FLASH_PASS_ASSIGN,	   /* finds each row's cell, and so its final place */
	FLASH_PASS_DISTRIBUTE, /* moves each row to the window of that place */
	FLASH_PASS_FINISH	   /* puts the rows in their places, and derives the rest from them */
} FlashPass;

/*
 * Is told of each window before a pass works on it, and of an empty one at the end of the pass.
 * FLASH_PASS_DISTRIBUTE has no windows, and reports an empty one at its start.  In
 * FLASH_PASS_FINISH, the rows and the blocks before the window will not change any more.
 */
typedef struct FlashObserver
{
	void (*notify)(void *argument, FlashPass pass, FlashWindow window);
	void *argument;
} FlashObserver;

extern FlashSegmentHeader flash_segment_header(const FlashSegmentOptions *options, uint32_t rows);
extern void flash_segment_derive(FlashSegment *segment, const FlashResources *resources);
extern void flash_segment_derive_observed(FlashSegment *segment, const FlashResources *resources,
										  FlashObserver observer);

#endif /* FLASH_BUILD_DERIVE_H */
