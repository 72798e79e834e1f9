/*
 * count_min.c
 *	  A sketch in memory: its hashes, its batches, its list of heavy keys, and its error bound.
 */
#include <math.h>
#include <string.h>

#include "core/sketch/summary.h"
#include "core/util/host.h"
#include "support/unit.h"

#define SEED 7
#define PARTS 3

static uint64_t
hash_of(uint64_t key)
{
	return flash_hash_bytes((const uint8_t *) &key, sizeof(key), SEED);
}

static void
add(FlashSummary *summary, uint64_t key, int64_t weight)
{
	if (!flash_summary_add(summary, (const uint8_t *) &key, sizeof(key), weight))
		CHECK_THAT(false, "an add overflows");
}

static bool
have_same_counters(const FlashMatrix *a, const FlashMatrix *b)
{
	return memcmp(a->counters, b->counters, flash_matrix_count(a) * sizeof(int64_t)) == 0;
}

/* Keys that collide in one row are no likelier to in another, even if they are consecutive. */
static void
test_rows_are_independent(uint32_t width)
{
	const FlashMatrix matrix = {width, 6};
	const int pairs = 100000;

	for (uint32_t a = 0; a < matrix.depth; a++)
		for (uint32_t b = 0; b < a; b++)
		{
			double chance = 1.0 / width / width;
			int both = 0;

			for (int key = 0; key < pairs; key++)
			{
				uint64_t x = hash_of(key);
				uint64_t y = hash_of(key + 1);

				both += flash_matrix_place(&matrix, x, a) == flash_matrix_place(&matrix, y, a) &&
						flash_matrix_place(&matrix, x, b) == flash_matrix_place(&matrix, y, b);
			}
			CHECK_NEAR((double) both / pairs, chance, unit_margin(chance, pairs));
		}
}

static void
test_whole_key_is_hashed(void)
{
	uint8_t key[FLASH_HEAVY_KEY_SIZE + 20] = {0};
	uint64_t hash = flash_hash_bytes(key, sizeof(key), SEED);

	CHECK(flash_hash_bytes(key, sizeof(key), SEED + 1) != hash);
	for (size_t i = 0; i < sizeof(key); i++)
	{
		CHECK(flash_hash_bytes(key, i, SEED) != flash_hash_bytes(key, i + 1, SEED));
		key[i] = 0x80;
		CHECK_THAT(flash_hash_bytes(key, sizeof(key), SEED) != hash, "byte %zu", i);
		key[i] = 0;
	}
}

/* Batches end when they have enough adds, or enough bytes.  No add is lost at either end. */
static void
test_batches(size_t key_size, int count)
{
	FlashSummary summary = flash_summary_create(500, 3, SEED);
	FlashMatrix expected = flash_matrix_create(500, 3);
	uint8_t key[2 * FLASH_HEAVY_KEY_SIZE] = {0};

	for (int i = 0; i < count; i++)
	{
		size_t size = key_size - i % 3;

		flash_store_word(key, sizeof(uint16_t), i);
		CHECK(flash_summary_add(&summary, key, size, i + 1));
		flash_matrix_add(&expected, &(FlashAdd){flash_hash_bytes(key, size, SEED), i + 1}, 1);
	}
	CHECK(summary.pending.count < (size_t) count);
	flash_summary_flush(&summary);
	CHECK(have_same_counters(&summary.matrix, &expected));
	CHECK(summary.heavy.count <= FLASH_HEAVY_KEYS && summary.heavy.bytes <= FLASH_HEAVY_BYTES);
	flash_summary_free(&summary);
	flash_free(expected.counters);
}

/* The weights follow Zipf's law, so the heaviest keys are the first. */
static int64_t
weight_of(uint64_t key)
{
	return (int64_t) (100000 / (key + 1));
}

static void
check_estimates(const FlashSummary *summary, uint64_t keys)
{
	double allowed = M_E / summary->matrix.width * (double) summary->added;
	uint64_t below = 0;
	uint64_t beyond = 0;

	for (uint64_t key = 0; key < keys; key++)
	{
		int64_t excess = flash_matrix_estimate(&summary->matrix, hash_of(key)) - weight_of(key);

		below += excess < 0;
		beyond += (double) excess > allowed;
	}
	CHECK_EQUAL(below, 0);
	CHECK((double) beyond / (double) keys <= exp(-(double) summary->matrix.depth));
	for (uint64_t key = 0; key < 100; key++)
		CHECK_THAT(flash_heavy_has(&summary->heavy, hash_of(key)), "key %d", (int) key);
	CHECK(summary->heavy.keys[0].hash == hash_of(0));
}

/* Each key comes once, in the order that a stride coprime to their number gives. */
static void
test_stream(uint64_t stride)
{
	const uint64_t keys = 50000;
	FlashSummary whole = flash_summary_create(4096, 4, SEED);
	FlashSummary merged = flash_summary_create(4096, 4, SEED);

	for (int part = 0; part < PARTS; part++)
	{
		FlashSummary share = flash_summary_create(4096, 4, SEED);

		for (uint64_t i = part * keys / PARTS; i < (part + 1) * keys / PARTS; i++)
		{
			uint64_t key = i * stride % keys;

			add(&whole, key, weight_of(key));
			add(&share, key, weight_of(key));
		}
		flash_summary_flush(&share);
		CHECK(flash_summary_merge(&merged, &share));
		flash_summary_free(&share);
	}
	flash_summary_flush(&whole);
	flash_summary_flush(&merged);
	CHECK(have_same_counters(&whole.matrix, &merged.matrix));
	check_estimates(&whole, keys);
	check_estimates(&merged, keys);
	flash_summary_free(&whole);
	flash_summary_free(&merged);
}

static void
test_limits(void)
{
	FlashSummary summary = flash_summary_create(64, 2, SEED);
	FlashSummary other = flash_summary_create(64, 2, SEED);
	const uint8_t key[] = "key";

	add(&other, 1, -1);
	flash_summary_flush(&other);
	CHECK(!flash_summary_settle(&other));
	CHECK(!flash_summary_add(&other, key, sizeof(key), INT64_MIN));

	add(&other, 1, 2);
	flash_summary_flush(&other);
	CHECK(flash_summary_settle(&other));
	CHECK_EQUAL(other.added, 1);

	add(&summary, 2, INT64_MAX);
	CHECK(!flash_summary_add(&summary, key, sizeof(key), 1));
	CHECK(!flash_summary_merge(&summary, &other));
	flash_summary_flush(&summary);
	CHECK_EQUAL(flash_matrix_estimate(&summary.matrix, hash_of(2)), INT64_MAX);
	flash_summary_free(&summary);
	flash_summary_free(&other);
}

int
main(void)
{
	test_rows_are_independent(8);
	test_rows_are_independent(5);
	test_whole_key_is_hashed();
	test_batches(8, 4097);
	test_batches(40, 10000);
	test_batches(FLASH_HEAVY_KEY_SIZE + 2, 700);
	test_stream(1);
	test_stream(49999);
	test_stream(7919);
	test_limits();
	return unit_finish();
}
