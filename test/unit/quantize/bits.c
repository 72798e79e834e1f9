/*
 * bits.c
 *	  Bit vectors' distances and keys are those of a count of single bits, by every instruction set.
 */
#include <string.h>

#include "core/quantize/bits.h"
#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/util/simd.h"
#include "core/values/hamming.h"
#include "support/unit.h"

typedef struct Vector
{
	uint8_t bits[FLASH_MAX_BITS / 8];
} Vector;

static bool
has_bit(const uint8_t *bits, uint32_t n)
{
	return bits[n / 8] & 0x80 >> n % 8;
}

static FlashValue
draw(Vector *vector, uint32_t length, double density)
{
	memset(vector, 0, sizeof(Vector));
	for (uint32_t n = 0; n < length; n++)
		vector->bits[n / 8] |= (unit_uniform() < density) << (7 - n % 8);
	return (FlashValue){length, .bits = vector->bits};
}

static double
count_distance(FlashMetric metric, const FlashValue *a, const FlashValue *b)
{
	uint32_t both = 0;
	uint32_t either = 0;

	for (uint32_t n = 0; n < a->count; n++)
	{
		both += has_bit(a->bits, n) && has_bit(b->bits, n);
		either += has_bit(a->bits, n) || has_bit(b->bits, n);
	}
	if (metric == FLASH_HAMMING)
		return either - both;
	return both == 0 ? 1 : 1 - (double) both / either;
}

/* The first row has no ones and the last has only ones, so that counters reach their extremes. */
static void
test_block(uint32_t length, FlashMetric metric, double density)
{
	static Vector vectors[2];
	FlashShape shape = {FLASH_BITS, length};
	FlashValue asked = draw(&vectors[0], length, density);
	FlashBitBlock *block = flash_alloc(flash_bit_block_size(&shape));
	double distances[FLASH_BLOCK_ROWS];
	FlashQuery query;

	flash_query_prepare(&query, &shape, &asked, metric, 1);
	for (size_t lane = 0; lane < FLASH_BLOCK_ROWS; lane++)
	{
		FlashValue row = draw(&vectors[1], length, (double) lane / (FLASH_BLOCK_ROWS - 1));
		FlashHash *hash = flash_make_hash(&shape, &row);

		distances[lane] = count_distance(metric, &row, &asked);
		CHECK(flash_bits_distance(metric, row.bits, asked.bits, (length + 7) / 8) ==
			  distances[lane]);
		CHECK(flash_bits_family.measure(&shape, metric, hash, query.hash) == distances[lane]);
		flash_set_block_bits(block, lane, &shape, hash);
		flash_free(hash);
	}

	for (size_t last = 0; last < FLASH_BLOCK_ROWS; last++)
	{
		float limit = flash_limit_key(&query, distances[last]);
		float keys[FLASH_BLOCK_ROWS];
		uint32_t within = flash_key_bit_block(
			&query, block, flash_most_differing(metric, limit, query.hash->norm + (double) length),
			limit, keys);

		for (size_t lane = 0; lane < FLASH_BLOCK_ROWS; lane++)
			if (within >> lane & 1)
				CHECK_NEAR(flash_key_distance(&query, keys[lane]), distances[lane] - 2e-6, 2.1e-6);
			else
				CHECK(distances[lane] > distances[last]);
	}
	flash_free(block);
}

/* Records hold this form. */
static void
test_stored_form(void)
{
	static const uint8_t code[16] = {0xA5, 0x80};
	FlashShape shape = {FLASH_BITS, 9};
	FlashHash *hash = flash_make_hash(&shape, &(FlashValue){9, .bits = code});

	CHECK_EQUAL(flash_hash_size(&shape), sizeof(FlashHash) + sizeof(code));
	CHECK(hash->norm == 5 && memcmp(hash->code, code, sizeof(code)) == 0);
}

/* No bit has a majority, and the rows have two ones each. */
static void
test_centre_of_sparse_vectors(void)
{
	static const uint8_t rows[] = {0xC0, 0x90, 0x48, 0x06, 0x21};
	FlashShape shape = {FLASH_BITS, 8};
	const FlashHash *hashes[LENGTH(rows)];
	FlashHash *centre = flash_alloc(flash_hash_size(&shape));

	for (size_t i = 0; i < LENGTH(rows); i++)
		hashes[i] = flash_make_hash(&shape, &(FlashValue){8, .bits = &rows[i]});
	flash_bits_family.find_centre(&shape, hashes, LENGTH(rows), centre);
	CHECK_EQUAL(centre->code[0], 0xC0);
}

int
main(void)
{
	static const uint32_t lengths[] = {1, 31, 64, 65, 384, 1000, 2048, FLASH_MAX_BITS};
	FlashSimd fastest = flash_simd;

	for (flash_simd = FLASH_SIMD_PLAIN; flash_simd <= fastest; flash_simd++)
		for (size_t i = 0; i < LENGTH(lengths); i++)
			for (int halves = 0; halves <= 2; halves++)
			{
				test_block(lengths[i], FLASH_HAMMING, halves / 2.0);
				test_block(lengths[i], FLASH_JACCARD, halves / 2.0);
			}
	flash_simd = fastest;
	test_stored_form();
	test_centre_of_sparse_vectors();
	return unit_finish();
}
