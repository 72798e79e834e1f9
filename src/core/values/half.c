/*
 * half.c
 *	  Widens halves with integer arithmetic, so that no intermediate is subnormal.
 */
#include "core/values/half.h"

#include <math.h>
#include <stdint.h>

#include "core/util/numeric.h"
#include "core/util/simd.h"

#define SIGN 0x8000
#define FRACTION_BITS 10
#define MAX_EXPONENT 0x1F

typedef uint16_t Half __attribute__((aligned(1), may_alias));

FLASH_INLINE void
widen(const Half *halves, size_t count, float *restrict numbers)
{
	const int32_t one = 1 << FRACTION_BITS;

	for (size_t i = 0; i < count; i++)
	{
		int32_t exponent = (halves[i] & ~SIGN) >> FRACTION_BITS;
		int32_t fraction = halves[i] & (one - 1);
		int32_t significand = exponent > 0 ? one + fraction : 2 * fraction;
		float size = (float) significand * (float) (1 << FLASH_MIN(exponent, MAX_EXPONENT - 1));
		float unit = halves[i] & SIGN ? -0x1p-25F : 0x1p-25F;

		numbers[i] = exponent == MAX_EXPONENT ? INFINITY : size * unit;
	}
}

FLASH_SIMD_VARIANTS(void, widen, (const Half *halves, size_t count, float *numbers),
					widen(halves, count, numbers))

void
flash_widen_halves(const void *halves, size_t count, float *numbers)
{
	FLASH_SIMD_PICK(widen)(halves, count, numbers);
}
