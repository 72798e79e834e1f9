/*
 * deletions.c
 *	  Looks up the records of the pages in the TID maps of the segments.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/segment/allowed.h"
#include "core/segment/tid_map.h"
#include "core/util/host.h"
#include "pg/segments/deletions.h"
#include "pg/segments/image.h"
#include "pg/segments/publish.h"

/* TIDs are looked up so many at a time, with no page locked. */
#define BATCH_TIDS 1024

typedef struct SegmentPass
{
	const FlashMapping *mapping;
	uint32 *present; /* a bit for each row */
	uint32 present_rows;
	uint64 records; /* that have been looked up */
	size_t count;
	FlashTid tids[BATCH_TIDS + MaxHeapTuplesPerPage];
} SegmentPass;

struct FlashDeletionPass
{
	MemoryContext context;
	Relation index;
	FlashMeta meta;
	FlashReader reader;
	FlashPageVersion newest;
	int count;
	SegmentPass *segments; /* in the order of their spans */
};

static bool
has_sound_tid_map(const FlashMapping *mapping)
{
	const FlashSegment *segment = &mapping->segment;

	if (flash_verify(segment, segment->tid_map.starts,
					 segment->layout.extreme_rows - segment->layout.tid_starts))
		return true;
	flash_discard_mapping(mapping);
	return false;
}

static FlashDeletionPass *
begin_pass(Relation index, bool wants_all)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash deletion pass", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	FlashDeletionPass *pass = palloc(sizeof(FlashDeletionPass));
	FlashSpan span = {0};
	FlashImage image;

	*pass = (FlashDeletionPass){context, index, flash_read_meta(index)};
	image = flash_map_image(index, &pass->meta);
	pass->segments = palloc(image.count * sizeof(SegmentPass));

	/* Under a metapage that has no dimensions yet, the reader would skip every value. */
	for (int i = 0; i < image.count && pass->meta.shape.dimensions > 0; i++)
	{
		const FlashMapping *mapping = image.mappings[i];

		if ((!wants_all && flash_has_tids(mapping, &pass->meta)) || !has_sound_tid_map(mapping))
			continue;
		if (pass->count == 0)
			span.after = mapping->file.span.after;
		span.last = mapping->file.span.last;
		pass->segments[pass->count++] =
			(SegmentPass){mapping, palloc0(flash_bitmap_size(mapping->segment.header->rows))};
	}
	pass->reader = flash_reader(index, &pass->meta, span);
	pass->reader.newest = &pass->newest;
	MemoryContextSwitchTo(caller);
	return pass;
}

FlashDeletionPass *
flash_deletions_begin(Relation index)
{
	return begin_pass(index, true);
}

static void
collect_tids(void *argument, const FlashSlot *slots, int count)
{
	FlashDeletionPass *pass = argument;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		uint64 sequence = flash_record_sequence(slot->record);
		SegmentPass *segment = pass->segments;

		while (sequence > segment->mapping->file.span.last)
			segment++;
		if (slot->hash != NULL && sequence > segment->mapping->file.span.after)
			memcpy(&segment->tids[segment->count++], &slot->record->heap_tid, sizeof(FlashTid));
	}
}

static void
look_up_tids(SegmentPass *segment)
{
	flash_check_interrupts();
	segment->present_rows += flash_allow_tids(&segment->mapping->segment, segment->present,
											  segment->tids, segment->count, 1);
	segment->records += segment->count;
	segment->count = 0;
}

void
flash_deletions_add_page(void *argument, BlockNumber block)
{
	FlashDeletionPass *pass = argument;

	if (pass->count > 0)
		flash_visit_block(&pass->reader, block, collect_tids, pass);
	for (int i = 0; i < pass->count; i++)
		if (pass->segments[i].count >= BATCH_TIDS)
			look_up_tids(&pass->segments[i]);
}

/* The page of a deleted row, if possible of one that the earlier deletions lack.  0 if none. */
static BlockNumber
vacuumed_block(const FlashMapping *mapping, const uint32 *deleted)
{
	const FlashSegment *segment = &mapping->segment;
	uint32 rows = segment->header->rows;
	uint32 chosen = rows;

	for (uint32 row = 0; row < rows && (chosen == rows || flash_is_deleted(mapping, chosen)); row++)
		if ((deleted[row / 32] >> row % 32 & 1) != 0)
			chosen = row;
	if (chosen == rows || !flash_verify_row(segment, chosen))
		return FLASH_META_BLOCK;
	return flash_slot_block(flash_segment_row(segment, chosen)->slot);
}

static bool
write_segment(const FlashDeletionPass *pass, SegmentPass *segment, uint64 removed)
{
	const FlashMapping *mapping = segment->mapping;
	uint32 rows = mapping->segment.header->rows;
	FlashDeletions deletions = {removed, .bitmap = segment->present};

	look_up_tids(segment);
	if (flash_is_damaged(&mapping->segment))
	{
		flash_discard_mapping(mapping);
		return true;
	}
	if (segment->records != segment->present_rows)
	{
		flash_discard_mapping_for(mapping, "It lacks a record that the index has.");
		return true;
	}
	deletions.count = rows - segment->present_rows;
	for (size_t word = 0; word < flash_bitmap_size(rows) / sizeof(uint32); word++)
		deletions.bitmap[word] = ~segment->present[word];
	deletions.block = vacuumed_block(mapping, deletions.bitmap);
	if (flash_write_deletions(pass->index, &pass->meta, &mapping->file, rows, &deletions,
							  pass->newest))
		return true;

	ereport(LOG, errcode_for_file_access(),
			errmsg("could not record the deleted rows of index \"%s\": %m",
				   RelationGetRelationName(pass->index)),
			errdetail("Searches read the index's pages for them instead, which is slower."));
	return false;
}

static bool
end_pass(FlashDeletionPass *pass, uint64 removed)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->context);
	FlashImageId id = flash_image_id(pass->index, &pass->meta);
	bool is_written = true;

	for (int i = 0; i < pass->count && is_written; i++)
		is_written = write_segment(pass, &pass->segments[i], removed);
	if (pass->count > 0)
		flash_publish_deletions(&id);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(pass->context);
	return is_written;
}

void
flash_deletions_end(FlashDeletionPass *pass, uint64 removed)
{
	(void) end_pass(pass, removed);
}

bool
flash_update_deletions(Relation index)
{
	FlashDeletionPass *pass = begin_pass(index, false);
	FlashBlockList blocks = flash_span_blocks(index, pass->reader.span);

	for (BlockNumber i = 0; i < blocks.count; i++)
		flash_deletions_add_page(pass, flash_nth_block(&blocks, i));
	return end_pass(pass, pass->meta.removed);
}
