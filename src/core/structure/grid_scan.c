/*
 * grid_scan.c
 *	  Scans blocks of grid codes on the CPU.  A block that fails its checksum is skipped.
 */
#include "core/structure/grid_scan.h"

#include "core/segment/checksum.h"

/* So much of the next visit is prefetched.  The comparison of its rows prefetches the rest. */
#define FIRST_BYTES 2048

void
flash_use_grid(FlashRequest *request, void *room)
{
	if (!flash_has_grid(request->segment->header))
		return;
	flash_grid_query_prepare(room, flash_segment_grid(request->segment), request->query);
	request->grid_query = room;
}

static void
prefetch_visit(const FlashSegment *segment, const FlashVisit *visit, size_t code_size)
{
	const FlashGridBlock *block = flash_grid_block(segment, visit->first_row / FLASH_BLOCK_ROWS);
	const uint8_t *codes = block->codes + visit->first_row % FLASH_BLOCK_ROWS * code_size;

	__builtin_prefetch(block->errors);
	__builtin_prefetch(block->errors + FLASH_BLOCK_ROWS - 1);
	for (size_t offset = 0; offset < FIRST_BYTES; offset += FLASH_CACHE_LINE)
		__builtin_prefetch(codes + offset);
}

void
flash_scan_grid(const FlashRequest *request, const FlashVisit *visit, const FlashVisit *next,
				FlashRefiner *refiner)
{
	const FlashSegment *segment = request->segment;
	uint32_t width = flash_dense_width(&segment->header->shape);

	if (next != NULL)
		prefetch_visit(segment, next, width / 2);
	for (size_t number = visit->first_row / FLASH_BLOCK_ROWS;
		 number * FLASH_BLOCK_ROWS < visit->end_row; number++)
	{
		const FlashGridBlock *block = flash_grid_block(segment, number);
		uint32_t rows = flash_visited_rows(request, visit, number);
		float keys[FLASH_BLOCK_ROWS];

		if (rows == 0 || !flash_verify(segment, block, segment->layout.block_size))
			continue;
		for (rows = flash_key_grid_block(request->grid_query, width, block, rows,
										 refiner->best->limit, keys);
			 rows != 0; rows &= rows - 1)
		{
			uint32_t lane = __builtin_ctz(rows);

			flash_refine_row(refiner, segment, number * FLASH_BLOCK_ROWS + lane,
							 FLASH_MAX(keys[lane], visit->key));
		}
	}
}
