/*
 * slot_map.h
 *	  Which of a roster's rows each record of an index stands for.
 */
#ifndef FLASH_ROWSET_SLOT_MAP_H
#define FLASH_ROWSET_SLOT_MAP_H

#include "pg/rowset/rowset.h"
#include "pg/segments/image.h"

/* In place of a segment's number. */
#define FLASH_SLOT_NO_SEGMENT (-1)
#define FLASH_SLOT_NULL (-2)
#define FLASH_SLOT_FREE (-3)

typedef struct FlashSlotEntry
{
	uint32 row; /* or FLASH_NO_ROW */
	ItemPointerData tid;
	int16 segment; /* the one of the image that has this record */
} FlashSlotEntry;

/* A claim for each slot. */
typedef struct FlashSlotMap
{
	BlockNumber blocks;
	size_t *starts; /* for each block and one more, its first claim */
	FlashSlotEntry *entries;
} FlashSlotMap;

/* Reads all the leaf's records.  'meta' must have been read after the snapshot was taken. */
extern FlashSlotMap flash_slot_map_build(const FlashRowset *rowset, const FlashLeaf *leaf,
										 const FlashMeta *meta, const FlashImage *image);
extern void flash_slot_map_free(FlashSlotMap *map);

/* NULL if the slot was beyond the last record of its page. */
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
