/*
 * scalar.c
 *	  The bounds of scalar codes never exceed the L1 distance, and come close to it.
 */
#include <string.h>

#include "core/quantize/dense.h"
#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/util/simd.h"
#include "core/values/distance.h"
#include "support/unit.h"

typedef enum Form
{
	PIXELS,
	NORMAL,
	ONE_LARGE,
	ANY_SCALE,
	FORMS
} Form;

static FlashValue
draw(float *numbers, uint32_t dimensions, Form form)
{
	double scale = form == ANY_SCALE ? pow(10, 82 * unit_uniform() - 45) : 1;

	for (uint32_t i = 0; i < dimensions; i++)
		numbers[i] =
			(float) (form == PIXELS ? (double) (unit_random() % 256) : scale * unit_normal());
	if (form == ONE_LARGE)
		numbers[unit_random() % dimensions] = 1e4F;
	return (FlashValue){dimensions, numbers};
}

/* Every instruction set must give the same code and the same bound. */
static double
least_distance(const FlashValue *row, const FlashValue *asked)
{
	FlashShape shape = {FLASH_DENSE_L1, row->count};
	FlashSimd fastest = flash_simd;
	uint64_t first_code = 0;
	float bounds[2];
	FlashQuery query;

	for (flash_simd = FLASH_SIMD_PLAIN; flash_simd <= fastest; flash_simd++)
	{
		FlashHash *hash = flash_make_hash(&shape, row);
		uint64_t code = unit_checksum(hash, flash_hash_size(&shape));

		flash_query_prepare(&query, &shape, asked, FLASH_L1, 0.5);
		flash_scalar_family.bound_codes(&query, (const FlashHash **) &hash, 1,
										&bounds[flash_simd > FLASH_SIMD_PLAIN]);
		if (flash_simd == FLASH_SIMD_PLAIN)
			first_code = code;
		else
			CHECK(code == first_code && bounds[0] == bounds[1]);
		flash_free(hash);
	}
	flash_simd = fastest;
	return flash_key_distance(&query, bounds[0]);
}

static void
test_pair(uint32_t dimensions, Form row_form, Form query_form)
{
	static float numbers[2][FLASH_MAX_WIDTH];
	FlashValue row = draw(numbers[0], dimensions, row_form);
	FlashValue query = draw(numbers[1], dimensions, query_form);
	double distance = flash_dense_l1(row.numbers, query.numbers, (int) dimensions);
	double least = least_distance(&row, &query);
	FlashShape shape = {FLASH_DENSE_L1, dimensions};
	double measured = flash_scalar_family.measure(&shape, FLASH_L1, flash_make_hash(&shape, &row),
												  flash_make_hash(&shape, &query));
	bool is_whole =
		dimensions <= 64 || (row_form == PIXELS && query_form == PIXELS && dimensions < 1000);

	CHECK_THAT(least <= distance, "%g is above %g, for forms %d and %d of %u dimensions", least,
			   distance, row_form, query_form, dimensions);
	CHECK(least_distance(&row, &row) == 0);
	CHECK(isnan(measured) ? !is_whole : measured == distance);
	if (row_form == query_form && row_form <= NORMAL && dimensions >= 100 && dimensions <= 1000)
		CHECK_THAT(least > (row_form == PIXELS ? 0.998 : 0.96) * distance, "%g is far below %g",
				   least, distance);
}

/* Records hold this form. */
static void
test_stored_form(void)
{
	static const float few[4] = {48.85F, -2.35F, 1e-40F};
	FlashShape shape = {FLASH_DENSE_L1, 65};
	FlashHash *plain = flash_make_hash(&shape, &(FlashValue){65, (float[65]){0, 255, 7}});
	FlashHash *mixed = flash_make_hash(&shape, &(FlashValue){65, (float[65]){-50, 10, 0.125F}});
	FlashHash *whole = flash_make_hash(&(FlashShape){FLASH_DENSE_L1, 3}, &(FlashValue){3, few});

	CHECK_EQUAL(flash_hash_size(&(FlashShape){FLASH_DENSE_L1, 3}), sizeof(FlashHash) + sizeof(few));
	CHECK(unit_checksum(whole->code, sizeof(few)) == unit_checksum(few, sizeof(few)));
	CHECK(whole->scale == 0 && whole->error == 0);
	CHECK(plain->norm * FLASH_NORM_UNIT == 262 && plain->scale * FLASH_NORM_UNIT == 1);
	CHECK(memcmp(plain->code, (uint8_t[]){0, 255, 7, 0}, 4) == 0);
	CHECK(mixed->scale * FLASH_NORM_UNIT == -0.5);
	CHECK_NEAR(mixed->error * FLASH_NORM_UNIT, 0.125, 1e-4);
	CHECK(memcmp(mixed->code, (uint8_t[]){28, 148, 128, 128}, 4) == 0);
}

int
main(void)
{
	static const uint32_t sizes[] = {1, 3, 64, 65, 100, 128, 784, 9000, FLASH_MAX_WIDTH};

	for (size_t i = 0; i < LENGTH(sizes); i++)
		for (int n = 0; n < FORMS * FORMS * (sizes[i] < 1000 ? 30 : 2); n++)
			test_pair(sizes[i], n % FORMS, n / FORMS % FORMS);
	test_stored_form();
	return unit_finish();
}
