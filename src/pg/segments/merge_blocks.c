/*
 * merge_blocks.c
 *	  Lists the pages of a span from the slots of its segments' rows.
 *
 * A span can only lose records, and a record never moves, so a segment knows every page that may
 * still have one of its span.
 *
 * The new segment must not be trusted in a state of the index that has records which it lacks, so
 * its origin must be as late as their removal.  The pages of deleted rows are therefore listed too.
 * So is the page that had changed last when each segment was built, which stands for the records
 * that were gone by then.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "core/util/host.h"
#include "pg/segments/image.h"
#include "pg/segments/merge_blocks.h"
#include "pg/segments/origin.h"

#define ROWS_PER_CHECK 4096

typedef struct BlockSet
{
	BlockNumber limit; /* no record is in this block or a later one */
	BlockNumber count;
	uint32 *bitmap;
} BlockSet;

static void
add_block(BlockSet *set, BlockNumber block)
{
	uint32 bit = 1U << block % 32;

	if (block == FLASH_META_BLOCK || block >= set->limit || (set->bitmap[block / 32] & bit) != 0)
		return;
	set->bitmap[block / 32] |= bit;
	set->count++;
}

/* Returns false if the segment is damaged, and then discards it. */
static bool
add_segment(BlockSet *set, const FlashMapping *mapping)
{
	const FlashSegment *segment = &mapping->segment;
	uint32 null_pages = segment->header->directories.null_pages;

	for (uint32 row = 0; row < segment->header->rows && flash_verify_row(segment, row); row++)
	{
		if (row % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		add_block(set, flash_slot_block(flash_segment_row(segment, row)->slot));
	}
	if (null_pages > 0 &&
		flash_verify(segment, segment->null_pages, null_pages * sizeof(BlockNumber)))
		for (uint32 n = 0; n < null_pages; n++)
			add_block(set, segment->null_pages[n]);
	add_block(set, ((const FlashOrigin *) segment->origin)->changed.block);

	if (!flash_is_damaged(segment))
		return true;
	flash_discard_mapping(mapping);
	return false;
}

static FlashBlockList
list_blocks(const BlockSet *set)
{
	FlashBlockList list = {.numbers =
							   palloc_extended(set->count * sizeof(BlockNumber), MCXT_ALLOC_HUGE)};

	for (BlockNumber word = 0; list.count < set->count; word++)
		for (uint32 bits = set->bitmap[word]; bits != 0; bits &= bits - 1)
			list.numbers[list.count++] = word * 32 + pg_rightmost_one_pos32(bits);
	return list;
}

/* Whether the list is of all pages, although fewer were opened in the span. */
static bool
is_too_long(FlashBlockList list, FlashSpan span)
{
	return list.count > 0 && list.count > span.last - span.after;
}

FlashBlockList
flash_merge_blocks(Relation index, FlashSpan span)
{
	FlashBlockList all = flash_span_blocks(index, span);
	FlashBlockList uncovered;
	FlashMeta meta;
	FlashImage image;
	FlashSpan rest;
	BlockSet set;

	if (!is_too_long(all, span))
		return all;

	meta = flash_read_meta(index);
	image = flash_map_image(index, &meta);
	rest = (FlashSpan){Max(span.after, flash_image_end(&image)), span.last};
	uncovered = flash_span_blocks(index, rest);
	if (is_too_long(uncovered, rest))
		return all;

	/* A segment may be newer than the copy of the metapage. */
	set = (BlockSet){flash_read_meta(index).blocks};
	set.bitmap = palloc0(flash_divide_up(set.limit, 32) * sizeof(uint32));
	for (BlockNumber n = 0; n < uncovered.count; n++)
		add_block(&set, flash_nth_block(&uncovered, n));
	for (int i = 0; i < image.count; i++)
	{
		FlashSpan covered = image.mappings[i]->file.span;

		if (covered.last > span.after && covered.after < span.last &&
			!add_segment(&set, image.mappings[i]))
			return all;
	}
	return list_blocks(&set);
}
