/*
 * least.c
 *	  Loops over floats that compile to vector instructions.
 */
#include "core/util/least.h"

#include "core/util/numeric.h"

#define LANES 16

/* The bits of numbers that are not negative have the same order as their values. */
FLASH_INLINE uint32_t
least_place(const float *numbers, uint32_t count)
{
	int32_t least = INT32_MAX;
	uint32_t place = count;

	for (uint32_t i = 0; i < count; i++)
		least = FLASH_MIN(least, (int32_t) flash_float_bits(numbers[i]));
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t here = i | -(uint32_t) ((int32_t) flash_float_bits(numbers[i]) != least);

		place = FLASH_MIN(place, here);
	}
	return place;
}

FLASH_INLINE uint32_t
list_within(const float *numbers, uint32_t count, float greatest, uint32_t *places)
{
	uint32_t listed = 0;

	for (uint32_t first = 0; first < count; first += LANES)
	{
		const float *tile = numbers + first;
		uint32_t within = 0;

#pragma omp simd reduction(| : within)
		for (uint32_t lane = 0; lane < LANES; lane++)
			within |= (uint32_t) (tile[lane] <= greatest) << lane;
		for (; within != 0; within &= within - 1)
			places[listed++] = first + __builtin_ctz(within);
	}
	return listed;
}

FLASH_SIMD_VARIANTS(uint32_t, least_place, (const float *numbers, uint32_t count),
					return least_place(numbers, count))
FLASH_SIMD_VARIANTS(uint32_t, list_within,
					(const float *numbers, uint32_t count, float greatest, uint32_t *places),
					return list_within(numbers, count, greatest, places))

uint32_t
flash_least_place(const float *numbers, uint32_t count)
{
	return FLASH_SIMD_PICK(least_place)(numbers, count);
}

uint32_t
flash_list_within(const float *numbers, uint32_t count, float greatest, uint32_t *places)
{
	return FLASH_SIMD_PICK(list_within)(numbers, count, greatest, places);
}
