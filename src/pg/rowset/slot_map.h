/*
 * slot_map.h
 *	  Which of a roster's rows each record of an index stands for.
 */
#ifndef FLASH_ROWSET_SLOT_MAP_H
#define FLASH_ROWSET_SLOT_MAP_H

#include "pg/rowset/rowset.h"
#include "pg/segments/image.h"

/* In place of a segment's number. */
#define FLASH_CLAIM_UNFOLDED (-1)
#define FLASH_CLAIM_NULL (-2)
#define FLASH_CLAIM_FREE (-3)

typedef struct FlashClaim
{
	uint32 row; /* or FLASH_NO_ROW */
	ItemPointerData tid;
	int16 segment; /* the one of the image that has this record */
} FlashClaim;

/* A claim for each slot. */
typedef struct FlashClaims
{
	BlockNumber blocks;
	size_t *starts; /* for each block and one more, its first claim */
	FlashClaim *claims;
} FlashClaims;

/* Reads all the leaf's records.  'meta' must have been read after the snapshot was taken. */
extern FlashClaims flash_claim_rows(const FlashRowset *rowset, const FlashLeaf *leaf,
									const FlashMeta *meta, const FlashImage *image);
extern void flash_claims_free(FlashClaims *claims);

/* NULL if the slot was beyond the last record of its page. */
static inline const FlashClaim *
flash_slot_claim(const FlashClaims *claims, uint64 slot)
{
	BlockNumber block = flash_slot_block(slot);
	size_t place;

	if (block >= claims->blocks)
		return NULL;
	place = claims->starts[block] + flash_slot_offset(slot) - FirstOffsetNumber;
	return place < claims->starts[block + 1] ? &claims->claims[place] : NULL;
}

#endif /* FLASH_ROWSET_SLOT_MAP_H */
