/*
 * slot_map.h
 *	  Maps each slot of an index to the row of a sealed rowset that its record points to.
 */
#ifndef FLASH_ROWSET_SLOT_MAP_H
#define FLASH_ROWSET_SLOT_MAP_H

#include "pg/rowset/rowset.h"
#include "pg/segments/image.h"

/*
 * These stand in for a segment's number: the record is newer than the image, its value is NULL, or
 * the slot has no record.
 */
#define FLASH_SLOT_NO_SEGMENT (-1)
#define FLASH_SLOT_NULL (-2)
#define FLASH_SLOT_FREE (-3)

typedef struct FlashSlotEntry
{
	uint32 row; /* or FLASH_NO_ROW */
	ItemPointerData tid;
	int16 segment; /* the image's segment that has this record */
} FlashSlotEntry;

/* An entry for each slot. */
typedef struct FlashSlotMap
{
	BlockNumber blocks;
	size_t *starts; /* block b's slots start at entries[starts[b]] */
	FlashSlotEntry *entries;
} FlashSlotMap;

/* Reads all the leaf's records.  'meta' must have been read after the snapshot was taken. */
extern FlashSlotMap flash_slot_map_build(const FlashRowset *rowset, const FlashLeaf *leaf,
										 const FlashMeta *meta, const FlashImage *image);
extern void flash_slot_map_free(FlashSlotMap *map);

/* Returns NULL if the slot was beyond the last record of its page. */
static inline const FlashSlotEntry *
flash_slot_map_find(const FlashSlotMap *map, uint64 slot)
{
	BlockNumber block = flash_slot_block(slot);
	size_t place;

	if (block >= map->blocks)
		return NULL;
	place = map->starts[block] + flash_slot_offset(slot) - FirstOffsetNumber;
	return place < map->starts[block + 1] ? &map->entries[place] : NULL;
}

#endif /* FLASH_ROWSET_SLOT_MAP_H */
