/*
 * extreme_rows.c
 *	  Lists the rows whose norms are zero, tiny or huge.
 */
#include "core/segment/extreme_rows.h"

#include <float.h>

#include "core/util/host.h"

#define ROWS_PER_CHECK 65536

bool
flash_is_extreme_norm(float norm)
{
	/* This stands for every query that has an ordinary norm, and whose distances are rounded. */
	static FlashHash unit = {.norm = 1 / FLASH_NORM_UNIT};
	static const FlashQuery query = {.hash = &unit, .rounding = FLT_EPSILON};

	return norm == 0 || !flash_bounds_cover(&query, norm, norm);
}

/* A block has the norms of its rows side by side, which spares a cache miss for each. */
static float
row_norm(const FlashSegment *segment, uint32_t row)
{
	return flash_has_signatures(segment)
			   ? flash_segment_block(segment, row / FLASH_BLOCK_ROWS)->norm[row % FLASH_BLOCK_ROWS]
			   : flash_segment_norm(segment, row);
}

uint32_t
flash_list_extreme_rows(FlashSegment *segment, uint32_t first, uint32_t end, uint32_t count)
{
	for (uint32_t row = first; row < end && count < segment->header->directories.extreme_rows;
		 row++)
	{
		if (row % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		if (flash_is_extreme_norm(row_norm(segment, row)))
			segment->extreme_rows[count++] = row;
	}
	return count;
}
