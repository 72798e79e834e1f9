/*
 * numeric.h
 *	  Small arithmetic that the core shares.
 */
#ifndef FLASH_UTIL_NUMERIC_H
#define FLASH_UTIL_NUMERIC_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "core/util/simd.h"

/* Unlike fminf() and fmaxf(), these compile to one vector instruction. */
#define FLASH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FLASH_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline float
flash_clamp(float x, float least, float most)
{
	x = FLASH_MAX(x, least);
	return FLASH_MIN(x, most);
}

/* The nearest integer, ties to even, for |x| < 2^22.  Vectorises where lrintf() does not. */
static inline int32_t
flash_round(float x)
{
	return (int32_t) ((x + 0x1.8p23F) - 0x1.8p23F);
}

/* A bit for each of 32 numbers, set if it is positive. */
FLASH_INLINE uint32_t
flash_sign_bits(const float *x)
{
	uint32_t bits = 0;

#pragma omp simd reduction(| : bits)
	for (uint32_t i = 0; i < 32; i++)
		bits |= (uint32_t) (x[i] > 0) << i;
	return bits;
}

static inline size_t
flash_divide_up(size_t n, size_t divisor)
{
	return (n + divisor - 1) / divisor;
}

static inline size_t
flash_round_up(size_t n, size_t multiple)
{
	return flash_divide_up(n, multiple) * multiple;
}

/* The base-2 logarithm of n > 0, rounded down. */
static inline uint32_t
flash_log2(uint32_t n)
{
	return 31 - (uint32_t) __builtin_clz(n);
}

/* The chance that a standard normal variable exceeds z. */
static inline double
flash_normal_tail(double z)
{
	return erfc(z * M_SQRT1_2) / 2;
}

/* The z at which the normal tail has this area, by Newton's method on its logarithm. */
static inline double
flash_normal_quantile(double tail)
{
	double z = 2;

	for (double step = 1; fabs(step) > 1e-3; z += step)
	{
		double area = flash_normal_tail(z);

		step = log(area / tail) * area * sqrt(2 * M_PI) * exp(z * z / 2);
	}
	return z;
}

static inline uint32_t
flash_float_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static inline float
flash_float_from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

#endif /* FLASH_UTIL_NUMERIC_H */
