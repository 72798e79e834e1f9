/*
 * arrange.c
 *	  Rows end up where any permutation sends them, whatever its cycles are like.
 */
#include <string.h>

#include "core/ivf/arrange.h"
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
permute(uint32_t *sources, uint32_t rows, Pattern pattern)
{
	for (uint32_t n = 0; n < rows; n++)
		sources[n] = pattern == REVERSAL ? rows - 1 - n : (n + pattern) % rows;
	for (uint32_t n = 1; n < rows && pattern == SHUFFLE; n++)
	{
		uint32_t other = unit_random() % (n + 1);
		uint32_t source = sources[n];

		sources[n] = sources[other];
		sources[other] = source;
	}
}

static void
test_move(uint32_t rows, Pattern pattern, int threads)
{
	size_t size = ROW_WORDS * sizeof(uint32_t);
	uint32_t *words = flash_alloc(rows * size);
	uint32_t *sources = flash_alloc(rows * sizeof(uint32_t));
	uint32_t *expected = flash_alloc(rows * sizeof(uint32_t));
	char *spare = flash_alloc(flash_divide_up(rows, FLASH_SPARE_ROW_RATIO) * size);
	FlashSegmentHeader header = {.rows = rows};
	FlashSegment segment = {.layout.row_size = size, .header = &header, .rows = (char *) words};
	size_t right = 0;

	for (uint32_t i = 0; i < rows * ROW_WORDS; i++)
		words[i] = i;
	permute(expected, rows, pattern);
	flash_move_rows(&segment, memcpy(sources, expected, rows * sizeof(uint32_t)), spare, threads);
	for (uint32_t i = 0; i < rows * ROW_WORDS; i++)
		right += words[i] == expected[i / ROW_WORDS] * ROW_WORDS + i % ROW_WORDS;
	CHECK_THAT(right == (size_t) rows * ROW_WORDS, "%u rows in pattern %d", rows, pattern);

	flash_free(spare);
	flash_free(expected);
	flash_free(sources);
	flash_free(words);
}

static void
test_list(void)
{
	uint32_t rows[] = {70, 10, 50, 20, 60};
	uint32_t cells[] = {2, 0, 2, 2, 0};
	uint32_t starts[5];
	uint32_t list[LENGTH(rows)];

	flash_list_by_cell(&(FlashAssignment){NULL, {4}, LENGTH(rows), rows, cells}, starts, list);
	CHECK(memcmp(starts, (uint32_t[]){0, 2, 2, 5, 5}, sizeof(starts)) == 0);
	CHECK(memcmp(list, (uint32_t[]){10, 60, 70, 50, 20}, sizeof(list)) == 0);
}

int
main(void)
{
	static const uint32_t counts[] = {1, 2, 64, 65, 4097, 50000};

	test_list();
	for (size_t i = 0; i < LENGTH(counts); i++)
		for (Pattern pattern = IDENTITY; pattern < PATTERNS; pattern++)
			for (int threads = 1; threads <= 3; threads += 2)
				test_move(counts[i], pattern, threads);
	return unit_finish();
}
