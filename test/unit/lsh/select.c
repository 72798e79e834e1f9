/*
 * select.c
 *	  Selection picks the rows that counting and sorting would.
 */
#include <stdlib.h>

#include "core/lsh/select.h"
#include "core/util/numeric.h"
#include "core/util/random.h"
#include "support/unit.h"

#define MAX_DISTINCT 3000
#define MAX_GATHERED 20000

/* Row numbers are multiples of this, and include 0. */
#define STRIDE 4096

static uint32_t counts[MAX_DISTINCT];

static int
compare_ranks(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *) a;
	uint32_t right = *(const uint32_t *) b;

	if (counts[left] != counts[right])
		return counts[left] > counts[right] ? -1 : 1;
	return flash_mix32(left * STRIDE) < flash_mix32(right * STRIDE) ? -1 : 1;
}

static void
test_selection(FlashSelection selection, size_t gathered, uint32_t range, size_t wanted)
{
	static uint32_t rows[MAX_GATHERED];
	uint32_t ranked[MAX_DISTINCT];
	uint8_t selected[MAX_DISTINCT] = {0};
	size_t distinct = 0;
	size_t count;
	uint32_t cut;

	for (uint32_t i = 0; i < range; i++)
		counts[i] = 0;
	for (size_t i = 0; i < gathered; i++)
	{
		uint32_t row = (uint32_t) (unit_uniform() * unit_uniform() * range);

		if (counts[row] == 0)
			ranked[distinct++] = row;
		counts[row] = FLASH_MIN(counts[row] + 1, FLASH_MAX_COUNT);
		rows[i] = row * STRIDE;
	}
	qsort(ranked, distinct, sizeof(uint32_t), compare_ranks);

	count = flash_select(selection, rows, gathered, wanted, &cut);
	for (size_t i = 0; i < count; i++)
		selected[rows[i] / STRIDE]++;

	/* A lossy selection may pick others, but its cut must be true. */
	if (selection == FLASH_SELECT_LOSSY)
	{
		CHECK(count <= wanted);
		CHECK(cut <= FLASH_MAX_COUNT + 1 + gathered / (FLASH_STRIPE_TALLIES + 1));
		for (uint32_t row = 0; row < range; row++)
			CHECK(selected[row] <= (counts[row] > 0) && selected[row] >= (counts[row] >= cut));
		return;
	}

	CHECK_EQUAL(count, FLASH_MIN(distinct, wanted));
	CHECK_EQUAL(cut, wanted < distinct ? counts[ranked[wanted]] + 1 : 1);
	for (size_t i = 0; i < distinct; i++)
		CHECK_EQUAL(selected[ranked[i]], i < wanted);
}

int
main(void)
{
	static const size_t gathered[] = {0, 1, 2, 3, 100, 1024, MAX_GATHERED};
	static const uint32_t ranges[] = {1, 10, 300, MAX_DISTINCT};
	static const size_t wanted[] = {1, 2, 9, 10, 128, MAX_DISTINCT};

	for (size_t i = 0; i < LENGTH(gathered); i++)
		for (size_t j = 0; j < LENGTH(ranges); j++)
			for (size_t k = 0; k < LENGTH(wanted); k++)
				for (FlashSelection how = FLASH_SELECT_COUNT; how <= FLASH_SELECT_LOSSY; how++)
					test_selection(how, gathered[i], ranges[j], wanted[k]);
	return unit_finish();
}
