/*
 * slot_map.c
 *	  Matches records with rows by their TIDs.
 *
 * A record names the root of a HOT chain, and the roster the version that is visible.  Mostly they
 * are the same.  Chains are followed only in the heap pages where some row has no record.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/rowset/slot_map.h"

typedef struct Claiming
{
	const FlashLeaf *leaf;
	const FlashImage *image;
	FlashClaim *claims;
	size_t count;
	uint32 unclaimed;
	uint16 *unclaimed_in; /* each heap block */
} Claiming;

/* By its stamp: a segment may still name a slot that has been freed and filled again. */
static int16
segment_of(const FlashImage *image, const FlashSlot *slot)
{
	uint64 stamp = flash_record_sequence(slot->record);

	if (slot->hash == NULL)
		return FLASH_CLAIM_NULL;
	for (int i = 0; i < image->count; i++)
		if (stamp <= image->mappings[i]->file.span.last)
			return (int16) i;
	return FLASH_CLAIM_UNFOLDED;
}

static void
try_claim(Claiming *claiming, FlashClaim *claim, ItemPointer tid)
{
	claim->row = flash_leaf_row(claiming->leaf, tid);
	if (claim->row == FLASH_NO_ROW)
		return;
	claiming->unclaimed--;
	claiming->unclaimed_in[ItemPointerGetBlockNumber(tid)]--;
}

static void
claim_page(void *argument, const FlashSlot *slots, int count)
{
	Claiming *claiming = argument;
	size_t start = claiming->count;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		FlashClaim *claim;

		while (claiming->count < start + flash_slot_offset(slot->number))
			claiming->claims[claiming->count++] =
				(FlashClaim){.row = FLASH_NO_ROW, .segment = FLASH_CLAIM_FREE};
		claim = &claiming->claims[claiming->count - 1];
		claim->tid = slot->record->heap_tid;
		claim->segment = segment_of(claiming->image, slot);
		try_claim(claiming, claim, &claim->tid);
	}
}

/*
 * VACUUM may have freed a TID since its record was read.  A version that has been put there since
 * is too new to be visible.
 */
static void
follow_chains(Claiming *claiming, Snapshot snapshot)
{
	const FlashLeaf *leaf = claiming->leaf;
	IndexFetchTableData *fetch = table_index_fetch_begin(leaf->heap);
	TupleTableSlot *slot = table_slot_create(leaf->heap, NULL);

	for (size_t i = 0; i < claiming->count && claiming->unclaimed > 0; i++)
	{
		FlashClaim *claim = &claiming->claims[i];
		ItemPointerData tid = claim->tid;
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&tid);
		bool call_again = false;

		CHECK_FOR_INTERRUPTS();
		if (claim->segment != FLASH_CLAIM_FREE && claim->row == FLASH_NO_ROW &&
			block < leaf->blocks && claiming->unclaimed_in[block] > 0 &&
			table_index_fetch_tuple(fetch, &tid, snapshot, slot, &call_again, NULL))
			try_claim(claiming, claim, &slot->tts_tid);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_index_fetch_end(fetch);
}

static uint16 *
count_rows_by_block(const FlashLeaf *leaf)
{
	uint16 *counts = flash_zeroed_array(leaf->blocks, sizeof(uint16));

	for (BlockNumber block = 0; block < leaf->blocks; block++)
		for (size_t place = leaf->starts[block]; place < leaf->starts[block + 1]; place++)
			counts[block] += leaf->rows[place] != FLASH_NO_ROW;
	return counts;
}

FlashClaims
flash_claim_rows(const FlashRowset *rowset, const FlashLeaf *leaf, const FlashMeta *meta,
				 const FlashImage *image)
{
	FlashReader reader = flash_reader(leaf->index, meta, (FlashSpan){0, meta->sequence});
	size_t *starts = flash_zeroed_array((size_t) meta->blocks + 1, sizeof(size_t));
	size_t capacity = (size_t) leaf->count + MaxHeapTuplesPerPage;
	Claiming claiming = {.leaf = leaf,
						 .image = image,
						 .claims = flash_alloc(capacity * sizeof(FlashClaim)),
						 .unclaimed = leaf->count,
						 .unclaimed_in = count_rows_by_block(leaf)};

	for (BlockNumber block = FLASH_META_BLOCK + 1; block < meta->blocks; block++)
	{
		if (claiming.count + MaxHeapTuplesPerPage > capacity)
		{
			capacity *= 2;
			claiming.claims = repalloc_huge(claiming.claims, capacity * sizeof(FlashClaim));
		}
		flash_visit_block(&reader, block, claim_page, &claiming);
		starts[block + 1] = claiming.count;
	}
	follow_chains(&claiming, rowset->snapshot);

	pfree(claiming.unclaimed_in);
	return (FlashClaims){meta->blocks, starts, claiming.claims};
}

void
flash_claims_free(FlashClaims *claims)
{
	pfree(claims->starts);
	pfree(claims->claims);
}
