/*
 * claim.h
 *	  Which of a roster's rows each record of an index stands for.
 */
#ifndef FLASH_CLAIM_H
#define FLASH_CLAIM_H

#include "index/image.h"
#include "index/roster.h"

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
extern FlashClaims flash_claim_rows(const FlashRoster *roster, const FlashLeaf *leaf,
									const FlashMeta *meta, const FlashImage *image);
extern void flash_claims_free(FlashClaims *claims);

/* The row that a slot of a segment stands for, or FLASH_NO_ROW. */
static inline uint32
flash_claimed_row(const FlashClaims *claims, uint64 slot, int segment)
{
	BlockNumber block = flash_slot_block(slot);
	size_t place;

	if (block >= claims->blocks)
		return FLASH_NO_ROW;
	place = claims->starts[block] + flash_slot_offset(slot) - FirstOffsetNumber;
	return place < claims->starts[block + 1] && claims->claims[place].segment == segment
			   ? claims->claims[place].row
			   : FLASH_NO_ROW;
}

#endif /* FLASH_CLAIM_H */
