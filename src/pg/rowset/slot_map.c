/*
 * slot_map.c
 *	  Matches index records with a rowset's rows by their TIDs.
 *
 * A record has the TID of the first tuple of a HOT chain, and the rowset has that of the visible
 * version.  These are usually the same, so chains are followed only in the heap pages where some
 * row is still without a record.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/rowset/slot_map.h"
#include "pg/rowset/visibility.h"

typedef struct MapBuilder
{
	const FlashLeaf *leaf;
	const FlashImage *image;
	FlashSlotEntry *entries;
	size_t count;
	uint32 unmatched;
	uint16 *unmatched_in; /* the same count for each heap block */
} MapBuilder;

/*
 * Finds a record's segment by its page sequence number.  The slot would not tell, because an older
 * segment may still list a slot that has since been freed and filled again.
 */
static int16
segment_of(const FlashImage *image, const FlashSlot *slot)
{
	uint64 sequence = flash_record_sequence(slot->record);

	if (slot->hash == NULL)
		return FLASH_SLOT_NULL;
	for (int i = 0; i < image->count; i++)
		if (sequence <= image->mappings[i]->file.span.last)
			return (int16) i;
	return FLASH_SLOT_NO_SEGMENT;
}

static void
match_row(MapBuilder *builder, FlashSlotEntry *entry, ItemPointer tid)
{
	entry->row = flash_leaf_row(builder->leaf, tid);
	if (entry->row == FLASH_NO_ROW)
		return;
	builder->unmatched--;
	builder->unmatched_in[ItemPointerGetBlockNumber(tid)]--;
}

static void
map_page(void *argument, const FlashSlot *slots, int count)
{
	MapBuilder *builder = argument;
	size_t start = builder->count;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		FlashSlotEntry *entry;

		while (builder->count < start + flash_slot_offset(slot->number))
			builder->entries[builder->count++] =
				(FlashSlotEntry){.row = FLASH_NO_ROW, .segment = FLASH_SLOT_FREE};
		entry = &builder->entries[builder->count - 1];
		entry->tid = slot->record->heap_tid;
		entry->segment = segment_of(builder->image, slot);
		match_row(builder, entry, &entry->tid);
	}
}

/* Matches the rows whose visible version is not the first of its HOT chain. */
static void
follow_chains(MapBuilder *builder, Snapshot snapshot)
{
	const FlashLeaf *leaf = builder->leaf;
	FlashFetcher *fetcher = flash_fetcher_begin(leaf->heap, leaf->index, snapshot);

	for (size_t i = 0; i < builder->count && builder->unmatched > 0; i++)
	{
		FlashSlotEntry *entry = &builder->entries[i];
		ItemPointerData tid = entry->tid;
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&tid);

		CHECK_FOR_INTERRUPTS();
		if (entry->segment != FLASH_SLOT_FREE && entry->row == FLASH_NO_ROW &&
			block < leaf->blocks && builder->unmatched_in[block] > 0 &&
			flash_fetch_if_visible(fetcher, &tid))
			match_row(builder, entry, &tid);
	}
	flash_fetcher_end(fetcher);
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

FlashSlotMap
flash_slot_map_build(const FlashRowset *rowset, const FlashLeaf *leaf, const FlashMeta *meta,
					 const FlashImage *image)
{
	FlashReader reader = flash_reader(leaf->index, meta, (FlashSpan){0, meta->sequence});
	size_t *starts = flash_zeroed_array((size_t) meta->blocks + 1, sizeof(size_t));
	size_t capacity = (size_t) leaf->count + MaxHeapTuplesPerPage;
	MapBuilder builder = {.leaf = leaf,
						  .image = image,
						  .entries = flash_alloc(capacity * sizeof(FlashSlotEntry)),
						  .unmatched = leaf->count,
						  .unmatched_in = count_rows_by_block(leaf)};

	for (BlockNumber block = FLASH_META_BLOCK + 1; block < meta->blocks; block++)
	{
		if (builder.count + MaxHeapTuplesPerPage > capacity)
		{
			capacity *= 2;
			builder.entries = repalloc_huge(builder.entries, capacity * sizeof(FlashSlotEntry));
		}
		flash_visit_block(&reader, block, map_page, &builder);
		starts[block + 1] = builder.count;
	}
	follow_chains(&builder, rowset->snapshot);

	pfree(builder.unmatched_in);
	return (FlashSlotMap){meta->blocks, starts, builder.entries};
}

void
flash_slot_map_free(FlashSlotMap *map)
{
	pfree(map->starts);
	pfree(map->entries);
}
