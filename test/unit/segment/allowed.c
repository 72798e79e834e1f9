/*
 * allowed.c
 *	  Compares the functions that read a stored bitmap by words with loops over its bits.
 */
#include "core/segment/allowed.h"

#include "core/util/host.h"
#include "support/unit.h"

#define TRIALS 3000
#define MOST_ROWS 1500

static void
check_range(const uint32_t *bitmap, uint32_t first, uint32_t end)
{
	uint32_t count = 0;
	uint32_t least = end;
	uint32_t blocks = 0;

	for (uint32_t row = end; row-- > first;)
	{
		count += flash_is_allowed(bitmap, row);
		least = flash_is_allowed(bitmap, row) ? row : least;
	}
	for (uint32_t block = first / FLASH_BLOCK_ROWS; block * FLASH_BLOCK_ROWS < end; block++)
		blocks += bitmap == NULL || bitmap[block] != 0;

	CHECK_EQUAL(flash_count_allowed(bitmap, first, end), count);
	CHECK_EQUAL(flash_first_allowed(bitmap, first, end), least);
	CHECK_EQUAL(flash_count_allowed_blocks(bitmap, first, end), blocks);
}

int
main(void)
{
	FlashSimd fastest = flash_simd;

	for (int trial = 0; trial < TRIALS; trial++)
	{
		uint32_t rows = unit_random() % MOST_ROWS;
		uint32_t first = unit_random() % (rows + 1);
		uint32_t *bitmap = flash_alloc(flash_bitmap_size(rows));
		uint64_t one_in = 1 << unit_random() % 12;

		/* The bits after the last row are set too, as they may be in a caller's bitmap. */
		memset(bitmap, 0xff, flash_bitmap_size(rows));
		for (uint32_t row = 0; row < rows; row++)
			flash_set_allowed(bitmap, row, unit_random() % one_in == 0);

		flash_simd = trial % (fastest + 1);
		check_range(bitmap, 0, rows);
		check_range(bitmap, first, rows);
		check_range(bitmap, first, first + unit_random() % (rows - first + 1));
		check_range(NULL, first, rows);
		flash_free(bitmap);
	}
	return unit_finish();
}
