/*
 * allowed.c
 *	  Counts the allowed rows of a segment, and stores them as a bitmap.
 */
#include "core/segment/allowed.h"

#include "core/util/host.h"

uint32_t
flash_count_allowed(const uint32_t *bitmap, uint32_t first, uint32_t end)
{
	uint32_t count = 0;

	if (bitmap == NULL)
		return end - first;
	for (uint32_t row = first; row < end; row = (row | 31) + 1)
		count += __builtin_popcount(bitmap[row / 32] >> row % 32 &
									UINT32_MAX >> (32 - FLASH_MIN(end - row, 32)));
	return count;
}

uint32_t
flash_most_allowed(const FlashAllowedRows *allowed, const FlashSegment *segment)
{
	uint32_t count = flash_count_allowed(allowed->bitmap, 0, segment->header->rows);

	return allowed->range_filter ? FLASH_MIN(count, allowed->range_filter->matches) : count;
}

uint32_t *
flash_store_allowed(const FlashAllowedRows *allowed, const FlashSegment *segment)
{
	size_t blocks = flash_divide_up(segment->header->rows, FLASH_BLOCK_ROWS);
	uint32_t *bitmap = flash_alloc(blocks * sizeof(uint32_t));

	for (size_t block = 0; block < blocks; block++)
		bitmap[block] = flash_allowed_block(allowed, segment, block);
	return bitmap;
}
