/*
 * multivector.c
 *	  The bounds of multi-vector rows hold at a recall of 1, and come close to MaxSim by default.
 */
#include "core/quantize/multivector.h"
#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/util/simd.h"
#include "core/values/exact.h"
#include "support/unit.h"

#define MAX_NUMBERS 65536

static FlashValue
draw(float *numbers, uint32_t count, uint32_t dimensions, bool is_awkward)
{
	double scale = is_awkward ? pow(10, 60 * unit_uniform() - 30) : 1 / sqrt(dimensions);

	for (size_t n = 0; n < count; n++)
	{
		double own = !is_awkward ? 1 : unit_random() % 8 == 0 ? 0 : pow(10, -4 * unit_uniform());

		for (size_t i = 0; i < dimensions; i++)
			numbers[n * dimensions + i] = (float) (scale * own * unit_normal());
	}
	return (FlashValue){count, numbers, .dimensions = dimensions};
}

static double
add_up_distance(const FlashValue *row, const FlashValue *query)
{
	size_t dimensions = row->dimensions;
	double sum = 0;

	for (size_t q = 0; q < query->count; q++)
	{
		double greatest = -INFINITY;

		for (size_t r = 0; r < row->count; r++)
		{
			double product = 0;

			for (size_t i = 0; i < dimensions; i++)
				product +=
					(double) row->numbers[r * dimensions + i] * query->numbers[q * dimensions + i];
			greatest = fmax(greatest, product);
		}
		sum -= greatest;
	}
	return sum;
}

/* Every instruction set must give the same features and the same bound. */
static double
least_distance(const FlashValue *row, const FlashValue *asked, double recall)
{
	FlashShape shape = {FLASH_MULTIVECTOR, row->dimensions, 1};
	FlashSimd fastest = flash_simd;
	uint64_t codes[2];
	float keys[2];
	FlashQuery query;

	for (flash_simd = FLASH_SIMD_PLAIN; flash_simd <= fastest; flash_simd++)
	{
		FlashHash *hash = flash_make_hash(&shape, row);
		size_t side = flash_simd > FLASH_SIMD_PLAIN;

		flash_query_prepare(&query, &shape, asked, FLASH_MAXSIM, recall);
		flash_multivector_family.bound_codes(&query, (const FlashHash **) &hash, 1, &keys[side]);
		keys[side] = flash_key(&query.terms, FLASH_MAXSIM, keys[side], hash->norm);
		codes[side] = unit_checksum(hash, flash_size_of_hash(&shape, hash));
		CHECK(codes[side] == codes[0] && keys[side] == keys[0]);
		flash_free(hash);
	}
	flash_simd = fastest;
	return flash_key_distance(&query, keys[0]);
}

static void
test_pair(uint32_t dimensions, uint32_t most, bool is_awkward)
{
	static float numbers[2][MAX_NUMBERS];
	FlashValue row = draw(numbers[0], 1 + unit_random() % most, dimensions, is_awkward);
	FlashValue query = draw(numbers[1], 1 + unit_random() % most, dimensions, is_awkward);
	double distance = flash_exact_distance(
		FLASH_MAXSIM,
		&(FlashExact){row.count * dimensions, .numbers = row.numbers, .dimensions = dimensions},
		&(FlashExact){query.count * dimensions, .numbers = query.numbers,
					  .dimensions = dimensions});

	CHECK_NEAR(distance, add_up_distance(&row, &query), 1e-9 * fabs(distance));
	CHECK(least_distance(&row, &query, 1) <= distance);
	if (!is_awkward && dimensions >= 100)
		CHECK_NEAR(least_distance(&row, &query, 0.95), distance, 0.02 * query.count);
}

/* Records hold this form. */
static void
test_stored_form(void)
{
	FlashShape shape = {FLASH_MULTIVECTOR, 3, 1};
	FlashValue value = {2, (float[]){3, 0, 4, -1, 2, 0.5F}, .dimensions = 3};
	FlashHash *hash = flash_make_hash(&shape, &value);

	CHECK(hash->norm * FLASH_NORM_UNIT == 5);
	CHECK_EQUAL(flash_vector_codes(flash_hash_features(hash)).count, 2);
	CHECK_EQUAL(unit_checksum(hash, flash_size_of_hash(&shape, hash)), -3021109148552563867);
}

int
main(void)
{
	static const uint32_t sizes[] = {1, 3, 100, 128, 700, FLASH_MAX_MULTIVECTOR_WIDTH};

	for (size_t i = 0; i < LENGTH(sizes); i++)
		for (int n = 0; n < 40; n++)
			test_pair(sizes[i], FLASH_MIN(MAX_NUMBERS / sizes[i], n < 36 ? 40 : 400), n % 2);
	test_stored_form();
	return unit_finish();
}
