/*
 * distance.c
 *	  The dense distances are accurate, and the same under every instruction set.
 */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "core/util/simd.h"
#include "core/values/distance.h"
#include "support/unit.h"

#define MAX_DIMENSIONS 16000
#define MEASURES 3

typedef double (*Measure)(const float *a, const float *b, int dimensions);

static const Measure measures[MEASURES] = {flash_dense_l2, flash_dense_dot, flash_dense_cosine};

static float a[MAX_DIMENSIONS + 1];
static float b[MAX_DIMENSIONS + 1];

/* The element after the last is NaN, so a result shows if it was read. */
static void
fill(float *vector, int dimensions, double scale)
{
	for (int i = 0; i < dimensions; i++)
		vector[i] = (float) (scale * (2 * unit_uniform() - 1));
	vector[dimensions] = NAN;
}

static void
check_accuracy(int dimensions)
{
	long double ab = 0;
	long double aa = 0;
	long double bb = 0;
	long double squares = 0;

	for (int i = 0; i < dimensions; i++)
	{
		long double x = a[i];
		long double y = b[i];

		ab += x * y;
		aa += x * x;
		bb += y * y;
		squares += (x - y) * (x - y);
	}
	CHECK_NEAR(flash_dense_l2(a, b, dimensions), sqrtl(squares), 1e-13 * sqrtl(squares));
	CHECK_NEAR(flash_dense_dot(a, b, dimensions), ab, 1e-13 * sqrtl(aa * bb));
	CHECK_NEAR(flash_dense_cosine(a, b, dimensions), 1 - ab / sqrtl(aa * bb), 1e-13);
	CHECK(flash_dense_l2(a, a, dimensions) == 0);
	CHECK(flash_dense_cosine(a, a, dimensions) == 0);
}

static void
check_variants_agree(int dimensions)
{
	FlashSimd best = flash_simd;

	for (int m = 0; m < MEASURES; m++)
	{
		double expected = measures[m](a, b, dimensions);

		for (int simd = FLASH_SIMD_PLAIN; simd <= (int) best; simd++)
		{
			flash_simd = simd;
			CHECK_NEAR(measures[m](a, b, dimensions), expected, 0);
			CHECK_NEAR(measures[m](b, a, dimensions), expected, 0);
		}
	}
}

static void
test_random_vectors(int dimensions)
{
	static const double scales[] = {1, FLT_MAX, FLT_MIN};

	for (int i = 0; i < 3; i++)
		for (int j = 0; j < 3; j++)
		{
			fill(a, dimensions, scales[i]);
			fill(b, dimensions, scales[j]);
			check_accuracy(dimensions);
			check_variants_agree(dimensions);
		}
}

/* Rounding puts the cosine of some parallel vectors beyond 1 or -1. */
static void
test_cosine_stays_in_range(void)
{
	for (int round = 0; round < 10000; round++)
	{
		int dimensions = 2 + round % 7;
		float factor = (float) unit_normal();
		double distance;

		fill(a, dimensions, 1);
		for (int i = 0; i < dimensions; i++)
			b[i] = a[i] * factor;
		distance = flash_dense_cosine(a, b, dimensions);
		CHECK_THAT(distance >= 0 && distance <= 2, "the distance is %.17g", distance);
	}
}

/* The operators rely on this to validate their arguments, even against a zero vector. */
static void
test_bad_elements_show(int dimensions)
{
	static const float bad[] = {NAN, INFINITY, -INFINITY};

	for (int position = 0; position < dimensions; position++)
		for (int kind = 0; kind < 3; kind++)
			for (int scale = 0; scale <= 1; scale++)
			{
				fill(a, dimensions, 1);
				fill(b, dimensions, scale);
				a[position] = bad[kind];
				for (int m = 0; m < MEASURES; m++)
				{
					CHECK(!isfinite(measures[m](a, b, dimensions)));
					CHECK(!isfinite(measures[m](a, a, dimensions)));
				}
			}
}

static void
test_zero_vector(void)
{
	fill(a, 20, 1);
	fill(b, 20, 0);
	CHECK(isnan(flash_dense_cosine(a, b, 20)));
	CHECK(isnan(flash_dense_cosine(b, b, 20)));
	CHECK(flash_dense_dot(a, b, 20) == 0);
}

int
main(void)
{
	for (int dimensions = 1; dimensions <= 100; dimensions++)
		test_random_vectors(dimensions);
	test_random_vectors(MAX_DIMENSIONS);
	test_cosine_stays_in_range();
	test_bad_elements_show(39);
	test_zero_vector();

	printf("instruction sets up to %s; ", flash_simd_name(flash_simd));
	return unit_finish();
}
