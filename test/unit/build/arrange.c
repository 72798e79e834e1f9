/*
 * arrange.c
 *	  Rows end up where any permutation sends them, whatever its cycles and the windows are like.
 */
#include <string.h>

#include "core/build/arrange.h"
#include "core/build/distribute.h"
#include "core/util/host.h"
#include "support/unit.h"

#define ROW_WORDS 12

typedef enum Pattern
{
	IDENTITY,
	SHIFT_BY_ONE,
	SHIFT_BY_TWO, /* with an even count, one long cycle has no row that is set aside */
	REVERSAL,
	SHUFFLE,
	PATTERNS
} Pattern;

static void
permute(uint32_t *places, uint32_t rows, Pattern pattern)
{
	for (uint32_t n = 0; n < rows; n++)
		places[n] = pattern == REVERSAL ? rows - 1 - n : (n + pattern) % rows;
	for (uint32_t n = 1; n < rows && pattern == SHUFFLE; n++)
	{
		uint32_t other = unit_random() % (n + 1);
		uint32_t place = places[n];

		places[n] = places[other];
		places[other] = place;
	}
}

static void
test_move(uint32_t rows, Pattern pattern, FlashDistributionLimits limits)
{
	size_t size = ROW_WORDS * sizeof(uint32_t);
	uint32_t *words = flash_alloc(rows * size);
	uint32_t *places = flash_alloc(rows * sizeof(uint32_t));
	FlashSegmentHeader header = {.rows = rows};
	FlashSegment segment = {.layout.row_size = size, .header = &header, .rows = (char *) words};
	FlashWindow all = {0, rows};
	size_t strays = 0;
	size_t wrong = 0;

	permute(places, rows, pattern);
	for (uint32_t i = 0; i < rows * ROW_WORDS; i++)
		words[i] = places[i / ROW_WORDS] * ROW_WORDS + i % ROW_WORDS;

	flash_distribute_rows(&segment, places, limits, NULL);
	for (uint32_t row = 0; row < rows; row++)
		strays += places[row] / limits.window_rows != row / limits.window_rows;
	CHECK_THAT(strays == 0, "%u rows in pattern %d", rows, pattern);

	for (size_t n = 0; n < flash_count_parts(all, limits.window_rows) && strays == 0; n++)
		flash_arrange_rows(&segment, flash_nth_part(all, limits.window_rows, n), places,
						   limits.threads);
	for (uint32_t i = 0; i < rows * ROW_WORDS; i++)
		wrong += words[i] != i;
	CHECK_THAT(wrong == 0, "%u rows in pattern %d", rows, pattern);

	flash_free(places);
	flash_free(words);
}

int
main(void)
{
	static const uint32_t counts[] = {1, 2, 64, 65, 4097, 50000};
	static const FlashDistributionLimits limits[] = {
		{50000, 2, 1}, {50000, 2, 3}, {9000, 100, 3}, {4096, 3, 3}, {7, 2, 1}, {1, 16, 1},
	};

	for (size_t i = 0; i < LENGTH(counts); i++)
		for (Pattern pattern = IDENTITY; pattern < PATTERNS; pattern++)
			for (size_t j = 0; j < LENGTH(limits); j++)
				test_move(counts[i], pattern, limits[j]);
	return unit_finish();
}
