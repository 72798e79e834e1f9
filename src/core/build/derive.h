/*
 * derive.h
 *	  Derives the rest of a segment from its rows.
 *
 * The host makes a header with flash_plan_segment(), lays out zeroed memory by it, copies in the
 * header, the rows and any features, opens the segment, and calls flash_segment_derive().  A host
 * that wants the directories sets their sizes in the header first.  A row that has features needs
 * only their head as its hash.
 *
 * The memory may be a mapped file that is far larger than the page cache.  The rows are therefore
 * read in passes from the first to the last, and only one window of them is used out of order at a
 * time.  A window takes the resources' memory, or 4 bytes for each row of the segment if that is
 * more.  Rows that are sorted into cells need another 4 bytes each, and sorting a filter column
 * then needs 8.  The result is the same whatever the resources.
 */
#ifndef FLASH_BUILD_DERIVE_H
#define FLASH_BUILD_DERIVE_H

#include "core/build/observer.h"

extern FlashSegmentHeader flash_plan_segment(const FlashSegmentOptions *options, uint32_t rows,
											 FlashFeatureTotals features);
extern void flash_segment_derive(FlashSegment *segment, const FlashResources *resources);
extern void flash_segment_derive_observed(FlashSegment *segment, const FlashResources *resources,
										  const FlashObserver *observer);

/* The header of a segment that has no features. */
static inline FlashSegmentHeader
flash_segment_header(const FlashSegmentOptions *options, uint32_t rows)
{
	return flash_plan_segment(options, rows, (FlashFeatureTotals){0});
}

#endif /* FLASH_BUILD_DERIVE_H */
