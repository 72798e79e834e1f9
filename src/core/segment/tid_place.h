/*
 * tid_place.h
 *	  Where a TID belongs in a TID map, which is a static hash table from heap TIDs to row numbers.
 *
 * The entries are sorted by bucket, and a bucket has 4 to 8 on average.  A TID's bucket is its
 * block number plus a hash of its tag, modulo the number of buckets.  The tag is the offset, and
 * the bits of the block number that this sum drops.  So a bucket and a tag give the whole TID, and
 * an entry needs only the tag and the row.
 *
 * The hash ignores the lowest bits of the offset.  TIDs that come in the order of the heap
 * therefore read the map in a few ascending runs, and the rows of a block are in a few buckets.
 */
#ifndef FLASH_SEGMENT_TID_PLACE_H
#define FLASH_SEGMENT_TID_PLACE_H

#include "core/segment/segment.h"
#include "core/util/random.h"

#define FLASH_TID_OFFSET_BITS 16

/* The offsets of a block that differ only in so many low bits share a bucket. */
#define FLASH_TID_GROUP_BITS 2

/* Where a TID belongs: its bucket, and the entry that it would have for row 0. */
typedef struct FlashTidPlace
{
	uint32_t bucket;
	uint64_t entry;
} FlashTidPlace;

/* An entry has the row in this many low bits, and the tag above them. */
static inline uint32_t
flash_tid_row_bits(const FlashTidMap *map)
{
	return map->bucket_bits + FLASH_TID_LOAD_BITS;
}

static inline FlashTidPlace
flash_tid_place(const FlashTidMap *map, uint32_t block, uint32_t offset)
{
	uint64_t tag = (uint64_t) (block >> map->bucket_bits) << FLASH_TID_OFFSET_BITS | offset;
	uint32_t bucket = block + (uint32_t) flash_mix64(tag >> FLASH_TID_GROUP_BITS);

	return (FlashTidPlace){bucket & ((1U << map->bucket_bits) - 1), tag << flash_tid_row_bits(map)};
}

#endif /* FLASH_SEGMENT_TID_PLACE_H */
