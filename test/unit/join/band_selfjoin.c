/*
 * band_selfjoin.c
 *	  The self-join emits each planted pair once, and takes linear time for a large group.
 */
#include <stdlib.h>
#include <string.h>

#include "core/join/band_selfjoin.h"
#include "support/unit.h"

#define ELEMENTS 100
#define ROWS 20000 /* three partitions */

/* A family is a run of rows.  Each has the family's elements, but for a few of its own. */
typedef struct Planted
{
	FlashBandSelfjoin selfjoin;
	uint32_t family;
	uint32_t *parents;
	uint8_t *given; /* for each row and each place in its family */
	size_t pairs;
	size_t wrong;
	double estimates;
	double done;
} Planted;

static void
record_pair(FlashBandSelfjoin *selfjoin, uint32_t a, uint32_t b, double estimate)
{
	Planted *planted = (Planted *) selfjoin;
	uint32_t family = planted->family;

	planted->pairs++;
	planted->estimates += estimate;
	planted->wrong +=
		a == b || a / family != b / family || !selfjoin->hashes[a] || !selfjoin->hashes[b];
	if (selfjoin->parents == NULL)
		planted->wrong += planted->given[FLASH_MIN(a, b) * family + FLASH_MAX(a, b) % family]++ > 0;
	else
		planted->parents[flash_root(planted->parents, b)] = flash_root(planted->parents, a);
}

static void
emit(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count)
{
	for (const FlashPair *pair = pairs; pair < pairs + count; pair++)
		record_pair(selfjoin, pair->a, pair->b, pair->estimate);
}

static void
report(FlashBandSelfjoin *selfjoin, double share_done)
{
	((Planted *) selfjoin)->done = share_done;
}

/* Rows of a family are exactly at the radius from one another.  Every tenth row takes no part. */
static Planted
plant(FlashKind kind, uint32_t family, uint32_t own)
{
	FlashShape shape = {kind, kind == FLASH_SET ? FLASH_SET_BINS : UINT32_MAX / 2, unit_random()};
	const FlashHash **hashes = calloc(ROWS, sizeof(FlashHash *));
	double radius = kind == FLASH_SET ? 2.0 * own / (ELEMENTS + own) : (double) own / ELEMENTS;

	for (uint32_t row = 0; row < ROWS; row++)
	{
		float numbers[ELEMENTS];
		uint32_t indices[ELEMENTS];
		uint64_t elements[ELEMENTS];
		FlashHash *hash;

		if (row % 10 == 9)
			continue;
		for (uint32_t i = 0; i < ELEMENTS; i++)
		{
			numbers[i] = 1;
			elements[i] = indices[i] = (i < own ? row : ROWS + row / family) * ELEMENTS + i;
		}
		hashes[row] = hash = malloc(flash_hash_size(&shape));
		flash_hash(&shape, &(FlashValue){ELEMENTS, numbers, indices, elements, shape.dimensions},
				   hash);
	}
	return (Planted){{shape, kind == FLASH_SET ? FLASH_JACCARD : FLASH_COSINE, radius, 0.99,
					  .count = ROWS, .hashes = hashes, .emit = emit, .report = report},
					 family};
}

static void
check_pairs(FlashKind kind, uint32_t own)
{
	const Planted fresh = plant(kind, 10, own);
	double pairs = ROWS / 10.0 * (9.0 * 8 / 2);
	Planted runs[2] = {fresh, fresh};
	Planted exact = fresh;

	/* The second has memory for only one band's keys at a time. */
	for (int i = 0; i < 2; i++)
	{
		Planted *run = &runs[i];

		run->given = calloc(ROWS, fresh.family);
		CHECK(flash_band_selfjoin(&run->selfjoin, &(FlashResources){NULL, 2 - i, i ? 0 : 1 << 30}));
		CHECK_EQUAL(run->wrong, 0);
		CHECK_THAT(run->pairs >= 0.99 * pairs, "%zu of %g pairs, kind %d", run->pairs, pairs, kind);
		CHECK_NEAR(run->estimates / (double) run->pairs, fresh.selfjoin.radius, 0.003);
		CHECK(run->done == 1);
	}
	CHECK(memcmp(runs[0].given, runs[1].given, (size_t) ROWS * fresh.family) == 0);

	exact.selfjoin.recall = 1;
	CHECK(!flash_band_selfjoin(&exact.selfjoin, &(FlashResources){NULL, 1}) && exact.pairs == 0);
}

static void
check_large_groups(void)
{
	Planted planted = plant(FLASH_SET, ROWS / 2, 2);
	uint32_t groups = 0;

	planted.selfjoin.radius = 0.2;
	CHECK(!flash_band_selfjoin(&planted.selfjoin, &(FlashResources){NULL, 2}));

	planted.selfjoin.parents = planted.parents = malloc(ROWS * sizeof(uint32_t));
	for (uint32_t row = 0; row < ROWS; row++)
		planted.parents[row] = row;
	CHECK(flash_band_selfjoin(&planted.selfjoin, &(FlashResources){NULL, 2}));
	for (uint32_t row = 0; row < ROWS; row++)
		groups += planted.selfjoin.hashes[row] && planted.parents[row] == row;
	CHECK_EQUAL(groups, 2);
	CHECK_EQUAL(planted.wrong, 0);
	CHECK_THAT(planted.pairs < (size_t) 10 * ROWS, "%zu pairs", planted.pairs);
}

int
main(void)
{
	check_pairs(FLASH_SET, 11);
	check_pairs(FLASH_SET, 25);
	check_pairs(FLASH_SPARSE, 10);
	check_large_groups();
	return unit_finish();
}
