/*
 * memory_segment.h
 *	  Builds a segment in the backend's memory, for a join with rows that no image has.
 *
 * Each row has a tag of the caller's in the place of its slot.  The segment has no filter columns.
 */
#ifndef FLASH_SCAN_MEMORY_SEGMENT_H
#define FLASH_SCAN_MEMORY_SEGMENT_H

#include "core/structure/request.h"
#include "pg/storage/page.h"

typedef struct FlashGathering FlashGathering;

/*
 * Begins to gather up to 'most_rows' rows in the index's shape.  The segment ends with the first
 * row that makes it take 'memory' bytes, and building it takes twice as much.
 */
extern FlashGathering *flash_gathering_begin(const FlashMeta *meta, bool has_features,
											 size_t most_rows, size_t memory);

/* No row may be added once this is true. */
extern bool flash_gathering_is_full(const FlashGathering *gathering);

/* The record must have a value, and its reader 'wants_features'. */
extern void flash_gather_record(FlashGathering *gathering, const FlashSlot *slot, uint64 tag);

/* The first is for a segment with features.  The second is for any other, and returns the hash. */
extern void flash_gather_features(FlashGathering *gathering, const FlashFeatures *features,
								  uint64 tag);
extern FlashHash *flash_gather_hash(FlashGathering *gathering, uint64 tag);

/* Frees the gathering.  A flat segment has no cells or tables, so it is quick to build. */
extern FlashSegment *flash_gathering_finish(FlashGathering *gathering, FlashResources resources,
											bool is_flat);

#endif /* FLASH_SCAN_MEMORY_SEGMENT_H */
