/*
 * segment.c
 *	  Finds the parts of a segment from its header.
 */
#include "core/segment.h"

#include "core/dense.h"

/* Takes 'size' bytes at the end of the layout, and returns where they start. */
static size_t
append(FlashLayout *layout, size_t size)
{
	size_t start = layout->size;

	layout->size = flash_round_up(start + size, FLASH_CACHE_LINE);
	return start;
}

FlashLayout
flash_segment_layout(const FlashSegmentHeader *header)
{
	const FlashTables *tables = &header->tables;
	FlashLayout layout = {.size = sizeof(FlashSegmentHeader)};
	size_t width = 0;

	layout.row_size = FLASH_ROW_HASH_OFFSET + flash_hash_size(&header->shape);
	layout.table_entries = (size_t) header->rows * tables->insert_probes;
	if (flash_family(&header->shape)->has_signatures)
	{
		width = flash_dense_width(&header->shape);
		layout.block_size = sizeof(FlashBlock) + width / 8 * FLASH_BLOCK_ROWS;
	}

	layout.rows = append(&layout, header->rows * layout.row_size);
	layout.centre = append(&layout, width * sizeof(float));
	layout.blocks =
		append(&layout, flash_divide_up(header->rows, FLASH_BLOCK_ROWS) * layout.block_size);
	layout.reservoirs =
		append(&layout, (size_t) tables->count * tables->reservoirs * sizeof(FlashReservoir));
	layout.entries = append(&layout, tables->count * layout.table_entries * sizeof(uint32_t));
	return layout;
}

bool
flash_segment_open(FlashSegment *segment, void *memory, size_t size)
{
	FlashSegmentHeader *header = memory;
	char *start = memory;

	if (size < sizeof(FlashSegmentHeader) || header->magic != FLASH_SEGMENT_MAGIC ||
		header->shape.kind < FLASH_DENSE || header->shape.kind > FLASH_SET)
		return false;

	segment->layout = flash_segment_layout(header);
	if (segment->layout.size != size)
		return false;

	segment->header = header;
	segment->rows = start + segment->layout.rows;
	segment->centre = (float *) (start + segment->layout.centre);
	segment->blocks = start + segment->layout.blocks;
	segment->reservoirs = (FlashReservoir *) (start + segment->layout.reservoirs);
	segment->entries = (uint32_t *) (start + segment->layout.entries);
	return true;
}
