/*
 * rotation.c
 *	  The rotation is orthogonal, spreads any input, and never changes.
 */
#include <inttypes.h>
#include <string.h>

#include "core/quantize/dense.h"
#include "core/values/distance.h"
#include "support/cloud.h"
#include "support/unit.h"

/* Powers of two, and widths just above and just below one. */
static const uint32_t widths[] = {64, 128, 192, 320, 832, 960, 1024, 4160, FLASH_MAX_WIDTH};

static float a[FLASH_MAX_WIDTH];
static float b[FLASH_MAX_WIDTH];

static void
test_orthogonal(uint32_t width)
{
	for (int round = 0; round < 10; round++)
	{
		uint64_t seed = unit_random();
		double angle = M_PI * unit_uniform();

		cloud_direction(a, width);
		cloud_neighbour(a, width, angle, b);
		flash_rotate(a, width, seed);
		flash_rotate(b, width, seed);
		CHECK_NEAR(flash_dense_dot(a, a, (int) width), 1, 2e-6);
		CHECK_NEAR(flash_dense_dot(a, b, (int) width), cos(angle), 2e-6);

		memcpy(b, a, sizeof(a));
		flash_rotate_back(a, width, seed);
		flash_rotate(a, width, seed);
		CHECK_NEAR(flash_dense_l2(a, b, (int) width), 0, 2e-6);
	}
}

/* Each input is a run of equal coordinates, which one Hadamard transform would gather or spread. */
static void
test_spreads(uint32_t width, uint32_t run)
{
	const int rounds = 64;
	double fourth_powers = 0;
	double peak = 0;

	for (int round = 0; round < rounds; round++)
	{
		uint32_t start = (width - run) * round / (rounds - 1);

		memset(a, 0, sizeof(a));
		for (uint32_t i = 0; i < run; i++)
			a[start + i] = sqrtf((float) width / (float) run);
		flash_rotate(a, width, unit_random());
		for (uint32_t i = 0; i < width; i++)
		{
			fourth_powers += pow(a[i], 4);
			peak = FLASH_MAX(peak, fabsf(a[i]));
		}
	}

	/* Like standard normal variables, whose fourth moment is 3. */
	CHECK_THAT(peak < 6.5, "a run of %u in %u has a peak of %g", run, width, peak);
	CHECK_NEAR(fourth_powers / rounds / width, 3, 0.5);
}

static void
test_seeds_differ(uint32_t width)
{
	cloud_direction(a, width);
	memcpy(b, a, sizeof(a));
	flash_rotate(a, width, 0);
	flash_rotate(b, width, 1);
	CHECK_NEAR(flash_dense_dot(a, b, (int) width), 0, 5 / sqrt(width));
}

static void
test_group_is_signs_and_hadamard(void)
{
	uint64_t signs = unit_random();

	cloud_direction(a, FLASH_GROUP);
	flash_rotate_group(a, signs, b);
	for (int i = 0; i < FLASH_GROUP; i++)
	{
		double sum = 0;

		for (int j = 0; j < FLASH_GROUP; j++)
			sum += (__builtin_parity(i & j) ^ (signs >> j & 1)) ? -a[j] : a[j];
		CHECK_NEAR(b[i], sum / sqrt(FLASH_GROUP), 1e-6);
	}
}

/* If this fails, existing indexes would give wrong answers: raise FLASH_FORMAT_VERSION. */
static void
test_known_answers(void)
{
	static const struct
	{
		uint32_t width;
		uint64_t seed;
		uint64_t checksum;
	} answers[] = {
		{64, 0, 0x7498f31c28bbfd56},
		{128, 1, 0x3e6ea2a42874ddec},
		{192, 0, 0xb53ab4fc61414cc2},
		{832, 42, 0x9da8a2c60b633f8a},
		{16000, INT32_MAX, 0x91324c074992e0cd},
	};

	for (size_t n = 0; n < LENGTH(answers); n++)
	{
		uint64_t checksum;

		for (uint32_t i = 0; i < answers[n].width; i++)
			a[i] = (float) (i * i % 251) - 100;
		flash_rotate(a, answers[n].width, answers[n].seed);
		checksum = unit_checksum(a, answers[n].width * sizeof(float));
		CHECK_THAT(checksum == answers[n].checksum, "%s gives 0x%016" PRIx64 " at width %u",
				   flash_simd_name(flash_simd), checksum, answers[n].width);
	}
}

int
main(void)
{
	for (size_t i = 0; i < LENGTH(widths); i++)
	{
		test_orthogonal(widths[i]);
		test_spreads(widths[i], 1);
		test_spreads(widths[i], 2);
		test_spreads(widths[i], FLASH_GROUP);
		test_spreads(widths[i], widths[i]);
		test_seeds_differ(widths[i]);
	}
	for (int simd = flash_simd; simd >= FLASH_SIMD_PLAIN; simd--)
	{
		flash_simd = simd;
		test_group_is_signs_and_hadamard();
		test_known_answers();
	}
	return unit_finish();
}
