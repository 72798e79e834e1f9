/*
 * short_code.c
 *	  A short code's bound fails no more often than its share of the misses, and is still of use.
 */
#include "core/quantize/short_code.h"

#include "core/quantize/family.h"
#include "core/util/host.h"
#include "support/unit.h"

#define RECALL 0.8
#define TRIALS 1000
#define MAX_ELEMENTS 6000

/* Large enough to be observed. */
#define VISIBLE_CHANCE 0.02

/* Two values whose features all have the weight 1. */
typedef struct Pair
{
	FlashKind kind;
	uint32_t size;
	uint32_t other_size;
	uint32_t shared;
} Pair;

static uint64_t elements[MAX_ELEMENTS];
static uint32_t indices[MAX_ELEMENTS];
static float numbers[MAX_ELEMENTS];

static FlashValue
run_of(uint32_t first, uint32_t count)
{
	return (FlashValue){count, numbers, indices + first, elements + first};
}

static int
count_differing(const FlashShortQuery *query, const uint32_t *words)
{
	int differing = 0;

	for (uint32_t word = 0; word < query->terms.words; word++)
		differing += __builtin_popcount((words[word] ^ query->words[word]) & query->mask[word]);
	return differing;
}

static void
test_compare(uint32_t words)
{
	FlashSimd fastest = flash_simd;
	FlashShortQuery query = {.terms.words = words};
	uint32_t rows[FLASH_BLOCK_ROWS][FLASH_SHORT_WORDS];
	FlashShortBlock block;

	/* The first row differs in every bit. */
	for (size_t word = 0; word < FLASH_SHORT_WORDS; word++)
	{
		query.words[word] = (uint32_t) unit_random();
		query.mask[word] = word < 16 ? UINT32_MAX : (uint32_t) unit_random();
		for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
			block.words[word][row] = rows[row][word] =
				row == 0 ? ~query.words[word] : (uint32_t) unit_random();
	}
	for (int simd = FLASH_SIMD_PLAIN; simd <= (int) fastest; simd++)
	{
		int32_t differing[FLASH_BLOCK_ROWS];

		flash_simd = simd;
		flash_short_compare(&query, &block, differing);
		for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
			CHECK_EQUAL(differing[row], count_differing(&query, rows[row]));
	}
}

/* 'words' is the number that a search for rows as near as this one should compare. */
static void
test_bound(Pair pair, double recall, uint32_t words, double most_shortfall)
{
	FlashShape shape = {pair.kind, pair.kind == FLASH_SET ? FLASH_SET_BINS : MAX_ELEMENTS};
	FlashValue value = run_of(0, pair.size);
	FlashValue other = run_of(pair.size - pair.shared, pair.other_size);
	double truth =
		1 - pair.shared / (pair.kind == FLASH_SET ? pair.size + pair.other_size - pair.shared
												  : sqrt((double) pair.size * pair.other_size));
	double chance = recall < 1 ? (1 - recall) * FLASH_TABLES_MISS_SHARE : VISIBLE_CHANCE;
	FlashHash *hash = flash_alloc(flash_hash_size(&shape));
	double shortfall = 0;
	int failures = 0;

	for (shape.seed = 0; shape.seed < TRIALS; shape.seed++)
	{
		uint32_t short_code[FLASH_SHORT_WORDS];
		FlashShortQuery own;
		FlashQuery query;
		float bound;
		int differing;

		flash_query_prepare(&query, &shape, &value,
							pair.kind == FLASH_SET ? FLASH_JACCARD : FLASH_COSINE, recall);
		if (!CHECK(flash_short_query_prepare(&own, &query, truth) && own.terms.words == words))
			return;
		flash_hash(&shape, &other, hash);
		flash_shorten(&shape, hash->code, short_code);
		differing = count_differing(&own, short_code);

		bound = flash_short_bound(&query.terms, &own.terms, own.terms.bound, differing, hash->norm);
		shortfall += (truth - bound) / TRIALS;
		if (recall == 1)
		{
			CHECK(bound <= truth);
			query.terms.spread = (float) -log(VISIBLE_CHANCE);
			bound =
				flash_short_bound(&query.terms, &own.terms, own.terms.bound, differing, hash->norm);
		}
		failures += bound > truth;
	}
	CHECK_THAT((double) failures / TRIALS <= chance + unit_margin(chance, TRIALS) &&
				   shortfall <= most_shortfall,
			   "kind %d, sizes %u and %u, %u shared, recall %g: %d failures, %g short", pair.kind,
			   pair.size, pair.other_size, pair.shared, recall, failures, shortfall);
}

/* A zero vector has no signs, and an exact search of vectors reads whole codes. */
static void
test_no_bounds(void)
{
	FlashShape shape = {FLASH_SPARSE, MAX_ELEMENTS};
	FlashShortQuery own;
	FlashQuery query;

	flash_query_prepare(&query, &shape, &(FlashValue){0}, FLASH_L2, RECALL);
	CHECK(!flash_short_query_prepare(&own, &query, 1));
	flash_query_prepare(&query, &shape, &(FlashValue){5, numbers, indices}, FLASH_L2, 1);
	CHECK(!flash_short_query_prepare(&own, &query, 1));
}

int
main(void)
{
	for (uint32_t i = 0; i < MAX_ELEMENTS; i++)
	{
		elements[i] = indices[i] = i;
		numbers[i] = 1;
	}
	for (uint32_t words = 8; words <= FLASH_SHORT_WORDS; words *= 2)
		test_compare(words);
	test_no_bounds();

	test_bound((Pair){FLASH_SET, 1, 1, 1}, RECALL, 8, 0);
	test_bound((Pair){FLASH_SET, 2, 3, 1}, RECALL, 32, 0.07);
	test_bound((Pair){FLASH_SET, 40, 40, 28}, RECALL, 8, 0.11);
	test_bound((Pair){FLASH_SET, 300, 300, 180}, RECALL, 16, 0.08);
	test_bound((Pair){FLASH_SET, 300, 330, 280}, RECALL, 8, 0.07);
	test_bound((Pair){FLASH_SET, 3000, 1500, 1000}, RECALL, 32, 0.06);

	test_bound((Pair){FLASH_SET, 3, 2, 2}, 1, 32, 0.01);
	test_bound((Pair){FLASH_SET, 300, 300, 0}, 1, 32, 0.67);
	test_bound((Pair){FLASH_SET, 300, 330, 280}, 1, 32, 0.14);
	test_bound((Pair){FLASH_SET, 3000, 3000, 1000}, 1, 32, 0.4);

	test_bound((Pair){FLASH_SPARSE, 1, 1, 1}, RECALL, 8, 0);
	test_bound((Pair){FLASH_SPARSE, 2, 2, 1}, RECALL, 32, 0.08);
	test_bound((Pair){FLASH_SPARSE, 300, 300, 270}, RECALL, 8, 0.05);
	test_bound((Pair){FLASH_SPARSE, 1000, 500, 0}, RECALL, 32, 0.1);
	return unit_finish();
}
