/*
 * rotation.c
 *	  Rounds of random signs and Hadamard transforms, in O(d log d).
 *
 * A Hadamard transform needs a power of two.  Other widths are covered by transforming their first
 * and their last block in turn, and mixing the two halves of the vector midway.
 */
#include "core/rotation.h"

#include <stdbool.h>
#include <string.h>

#include "core/numeric.h"
#include "core/random.h"
#include "core/simd.h"

#define LANES 8

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

FLASH_INLINE void
flip_signs(float *group, uint64_t signs)
{
	for (int half = 0; half < FLASH_GROUP; half += 32)
	{
		uint32_t bits = (uint32_t) (signs >> half);

		for (int i = 0; i < 32; i++)
			group[half + i] *= bits >> i & 1 ? -1.0F : 1.0F;
	}
}

/* Replaces each pair of runs a and b by a + b and a - b. */
FLASH_INLINE void
butterflies(Lanes *x, size_t count, size_t run)
{
	for (size_t start = 0; start < count; start += 2 * run)
	{
		for (size_t i = start; i < start + run; i++)
		{
			Lanes a = x[i];
			Lanes b = x[i + run];

			x[i] = a + b;
			x[i + run] = a - b;
		}
	}
}

/* Scales first, then does the butterflies from run 1 upward: the order fixes the rounding. */
FLASH_INLINE void
hadamard(float *block, uint32_t size)
{
	Lanes *x = (Lanes *) block;
	size_t count = size / LANES;
	float scale = 1 / sqrtf((float) size);

	for (size_t i = 0; i < count; i++)
	{
		Lanes v = x[i] * scale;

		v = (Lanes){v[1], v[0], v[3], v[2], v[5], v[4], v[7], v[6]} +
			v * (Lanes){1, -1, 1, -1, 1, -1, 1, -1};
		v = (Lanes){v[2], v[3], v[0], v[1], v[6], v[7], v[4], v[5]} +
			v * (Lanes){1, 1, -1, -1, 1, 1, -1, -1};
		x[i] = (Lanes){v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3]} +
			   v * (Lanes){1, 1, 1, 1, -1, -1, -1, -1};
	}
	for (size_t run = 1; run < count; run *= 2)
		butterflies(x, count, run);
}

FLASH_INLINE void
mix_halves(float *x, uint32_t width)
{
	for (uint32_t i = 0; i < width; i++)
		x[i] *= (float) M_SQRT1_2;
	butterflies((Lanes *) x, width / LANES, width / LANES / 2);
}

FLASH_INLINE void
rotate(float *x, uint32_t width, uint64_t seed)
{
	uint32_t block = 1U << flash_log2(width);
	uint32_t rounds = block == width ? 3 : 4;
	uint32_t drawn = 0;

	for (uint32_t round = 0; round < rounds; round++)
	{
		for (uint32_t i = 0; i < width; i += FLASH_GROUP)
			flip_signs(x + i, flash_random(seed, FLASH_STREAM_ROTATION, drawn++));
		if (round == 2 && block != width)
			mix_halves(x, width);
		hadamard(round % 2 == 0 ? x : x + width - block, block);
	}
}

FLASH_INLINE void
rotate_group(const float *x, uint64_t signs, float *result)
{
	memcpy(result, x, FLASH_GROUP * sizeof(float));
	flip_signs(result, signs);
	hadamard(result, FLASH_GROUP);
}

FLASH_SIMD_VARIANTS(void, rotate, (float *x, uint32_t width, uint64_t seed), rotate(x, width, seed))
FLASH_SIMD_VARIANTS(void, rotate_group, (const float *x, uint64_t signs, float *result),
					rotate_group(x, signs, result))

void
flash_rotate(float *x, uint32_t width, uint64_t seed)
{
	FLASH_SIMD_PICK(rotate)(x, width, seed);
}

void
flash_rotate_group(const float *x, uint64_t signs, float *result)
{
	FLASH_SIMD_PICK(rotate_group)(x, signs, result);
}
