/*
 * twins.c
 *	  Finds the rows of a segment that have the very same hash.
 */
#include <string.h>

#include "core/host.h"
#include "core/join.h"

#define ROWS_PER_CHECK 16384

/* Several lanes, so that the multiplications overlap.  A code is a multiple of them. */
#define LANES 4

static uint32_t
digest(const FlashHash *hash, size_t code_size)
{
	uint64_t lanes[LANES] = {0};
	uint32_t total;

	memcpy(&total, &hash->weight, sizeof(total));
	for (size_t start = 0; start < code_size; start += sizeof(lanes))
	{
		for (size_t lane = 0; lane < LANES; lane++)
		{
			uint64_t word;

			memcpy(&word, hash->code + start + lane * sizeof(word), sizeof(word));
			word = (lanes[lane] ^ word) * 0x9e3779b97f4a7c15U;
			lanes[lane] = word ^ word >> 32;
		}
	}
	for (size_t lane = 0; lane < LANES; lane++)
		total = flash_mix32(total + (uint32_t) lanes[lane]);
	return total;
}

uint32_t *
flash_find_twins(const FlashSegment *segment, const uint32_t *allowed)
{
	uint32_t rows = segment->header->rows;
	size_t size = flash_hash_size(&segment->header->shape);
	size_t places = (size_t) 2 * rows + 1;
	uint32_t *twins = flash_alloc(rows * sizeof(uint32_t));
	uint32_t *firsts =
		memset(flash_alloc(places * sizeof(uint32_t)), 0xFF, places * sizeof(uint32_t));

	for (uint32_t row = 0; row < rows; row++)
	{
		const FlashHash *hash = flash_segment_hash(segment, row);
		size_t place;

		if (row % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		twins[row] = FLASH_NO_ROW;
		if (!flash_is_allowed(allowed, row))
			continue;

		place = flash_reduce(digest(hash, size - sizeof(FlashHash)), (uint32_t) places);
		while (firsts[place] != FLASH_NO_ROW &&
			   memcmp((const char *) flash_segment_hash(segment, firsts[place]), hash, size) != 0)
			place = (place + 1) % places;
		twins[row] = firsts[place] = FLASH_MIN(firsts[place], row);
	}
	flash_free(firsts);
	return twins;
}
