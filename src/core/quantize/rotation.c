/*
 * rotation.c
 *	  Rounds of random signs and Hadamard transforms, in O(d log d).
 *
 * A Hadamard transform needs a power of two.  Other widths are covered by transforming their first
 * and their last block in turn, and mixing the two halves of the vector midway.
 */
#include "core/quantize/rotation.h"

#include <stdbool.h>
#include <string.h>

#include "core/util/numeric.h"
#include "core/util/random.h"
#include "core/util/simd.h"

#define LANES 8
#define MAX_WAYS 8

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));
typedef uint32_t LaneBits __attribute__((vector_size(sizeof(Lanes)), aligned(4), may_alias));

FLASH_INLINE void
flip_signs(float *group, uint64_t signs)
{
	LaneBits *x = (LaneBits *) group;

#pragma GCC unroll 8
	for (uint32_t i = 0; i < FLASH_GROUP / LANES; i++)
	{
		LaneBits bits = (LaneBits){0} + (uint32_t) (signs >> i / 4 * 32);

		x[i] ^= bits << ((LaneBits){31, 30, 29, 28, 27, 26, 25, 24} - i % 4 * LANES) & 0x80000000U;
	}
}

/*
 * A butterfly replaces a pair of runs, a and b, by a + b and a - b.  This does that for runs of
 * this length, then of twice that, and so on, among 'ways' runs at a time, which stay in registers.
 */
FLASH_INLINE void
butterflies(Lanes *x, size_t count, size_t run, size_t ways)
{
	for (size_t start = 0; start < count; start += ways * run)
	{
		for (Lanes *first = x + start; first < x + start + run; first++)
		{
			Lanes v[MAX_WAYS];

#pragma GCC unroll 8
			for (size_t i = 0; i < ways; i++)
				v[i] = first[i * run];
#pragma GCC unroll 12
			for (size_t n = 0; n < (size_t) flash_log2(ways) * ways / 2; n++)
			{
				size_t apart = (size_t) 1 << n / (ways / 2);
				size_t i = 2 * (n % (ways / 2)) - n % apart;
				Lanes a = v[i];

				v[i] = a + v[i + apart];
				v[i + apart] = a - v[i + apart];
			}
#pragma GCC unroll 8
			for (size_t i = 0; i < ways; i++)
				first[i * run] = v[i];
		}
	}
}

/* Scales first, then does the butterflies from run 1 upward: the order fixes the rounding. */
FLASH_INLINE void
hadamard(float *block, uint32_t size)
{
	Lanes *x = (Lanes *) block;
	size_t count = size / LANES;
	size_t run = 1;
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
	for (; run * MAX_WAYS <= count; run *= MAX_WAYS)
		butterflies(x, count, run, MAX_WAYS);
	if (run * 4 == count)
		butterflies(x, count, run, 4);
	else if (run * 2 == count)
		butterflies(x, count, run, 2);
}

FLASH_INLINE void
mix_halves(float *x, uint32_t width)
{
	for (uint32_t i = 0; i < width; i++)
		x[i] *= (float) M_SQRT1_2;
	butterflies((Lanes *) x, width / LANES, width / LANES / 2, 2);
}

FLASH_INLINE void
flip_all_signs(float *x, uint32_t width, uint64_t seed, uint32_t round)
{
	for (uint32_t i = 0; i < width; i += FLASH_GROUP)
		flip_signs(x + i,
				   flash_random(seed, FLASH_STREAM_ROTATION, (round * width + i) / FLASH_GROUP));
}

FLASH_INLINE uint32_t
rounds_for(uint32_t width)
{
	return width == 1U << flash_log2(width) ? 3 : 4;
}

FLASH_INLINE void
rotate(float *x, uint32_t width, uint64_t seed)
{
	uint32_t block = 1U << flash_log2(width);

	for (uint32_t round = 0; round < rounds_for(width); round++)
	{
		flip_all_signs(x, width, seed, round);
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

/* Each step is its own inverse. */
void
flash_rotate_back(float *x, uint32_t width, uint64_t seed)
{
	uint32_t block = 1U << flash_log2(width);

	for (uint32_t round = rounds_for(width); round-- > 0;)
	{
		hadamard(round % 2 == 0 ? x : x + width - block, block);
		if (round == 2 && block != width)
			mix_halves(x, width);
		flip_all_signs(x, width, seed, round);
	}
}

void
flash_rotate_group(const float *x, uint64_t signs, float *result)
{
	FLASH_SIMD_PICK(rotate_group)(x, signs, result);
}
