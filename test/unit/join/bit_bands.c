/*
 * bit_bands.c
 *	  The bands of bit vectors give every pair within the radius, once.
 */
#include <string.h>

#include "core/join/band_selfjoin.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "support/unit.h"

#define ROWS 12000
#define MAX_BYTES 128

typedef struct Count
{
	FlashBandSelfjoin selfjoin;
	uint64_t pairs;
	uint64_t digest;
} Count;

static void
add_pair(Count *count, uint32_t a, uint32_t b, double distance)
{
	count->pairs++;
	count->digest += flash_mix64((uint64_t) FLASH_MIN(a, b) * ROWS + FLASH_MAX(a, b)) ^
					 unit_checksum(&distance, sizeof(distance));
}

static void
emit(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_pair((Count *) selfjoin, pairs[i].a, pairs[i].b, pairs[i].estimate);
}

static void
report(FlashBandSelfjoin *selfjoin, double share_done)
{
}

/* Most rows differ from the row before in a few bits.  Some rows take no part. */
static void
draw_rows(const FlashShape *shape, const FlashHash **hashes)
{
	uint8_t bits[MAX_BYTES] = {0};

	for (uint32_t row = 0; row < ROWS; row++)
	{
		for (uint64_t flips = row % 5 == 0 ? 3 * shape->dimensions : unit_random() % 4; flips > 0;
			 flips--)
		{
			uint32_t bit = unit_random() % shape->dimensions;

			bits[bit / 8] ^= 0x80 >> bit % 8;
		}
		hashes[row] = row % 97 == 0
						  ? NULL
						  : flash_make_hash(shape, &(FlashValue){shape->dimensions, .bits = bits});
	}
}

static void
test_pairs(uint32_t length, FlashMetric metric, double radius)
{
	static const FlashHash *hashes[ROWS];
	FlashShape shape = {FLASH_BITS, length};
	Count found = {{shape, metric, radius, 1, false, ROWS, hashes, NULL, emit, report}};
	Count expected = {0};

	draw_rows(&shape, hashes);
	for (uint32_t a = 0; a < ROWS; a++)
		for (uint32_t b = 0; b < a && hashes[a] != NULL; b++)
		{
			double distance = hashes[b] == NULL
								  ? INFINITY
								  : flash_bits_family.measure(&shape, metric, hashes[a], hashes[b]);

			if (distance <= radius)
				add_pair(&expected, a, b, distance);
		}

	CHECK(flash_band_selfjoin(&found.selfjoin, &(FlashResources){NULL, 2, (size_t) 1 << 30}));
	CHECK(expected.pairs > ROWS / 10);
	CHECK_EQUAL(found.pairs, expected.pairs);
	CHECK_EQUAL(found.digest, expected.digest);
}

int
main(void)
{
	test_pairs(64, FLASH_HAMMING, 0);
	test_pairs(64, FLASH_HAMMING, 4);
	test_pairs(45, FLASH_HAMMING, 5.5);
	test_pairs(200, FLASH_JACCARD, 0.04);
	return unit_finish();
}
