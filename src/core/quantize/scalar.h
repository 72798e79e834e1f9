/*
 * scalar.h
 *	  The code of a dense vector under the L1 distance, which a rotation would not keep.
 *
 * Each coordinate is rounded to a multiple of a step, which is a power of two.  So the code of
 * small integers, such as pixels, is exact.  A coordinate is (its level - zero) * step, where a
 * level is a byte.  Long codes are packed as in dense.h, and have only the high four bits of each
 * level.
 *
 * The hash has the L1 norm, the step as its scale, and the L1 distance between the vector and its
 * code as its error, all in FLASH_NORM_UNIT.  If the vector has a negative number, the scale is
 * negated and zero is at FLASH_SCALAR_ZERO.  Otherwise zero is at level 0.
 *
 * A query's operand is an int16 for each coordinate, in units of its terms' scale.  A code is
 * compared with it in a common unit, to which one of the two is shifted down.  The bound then
 * follows from the triangle inequality, so it is certain at any recall.
 *
 * A short vector is not rounded, because its code has room for its floats.  Such vectors are often
 * coordinates or measurements that lie far from zero, which a byte would not tell apart.  The
 * operand is then a copy of the code, the scale is 0, and there is no error.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_SCALAR_H
#define FLASH_QUANTIZE_SCALAR_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/query.h"
#endif

#define FLASH_SCALAR_ZERO 128

/* A level is multiplied by 2 to this power before it is shifted down. */
#define FLASH_SCALAR_FRACTION_BITS 6

/* Covers the roundings of one coordinate, in the common unit. */
#define FLASH_SCALAR_SLACK 2

/* The most dimensions of a short vector.  Its floats are added in four lanes. */
#define FLASH_MAX_FLOAT_CODE 64
#define FLASH_FLOAT_LANES 4

/* One coordinate's part of the distance between short vectors, in FLASH_NORM_UNIT. */
#define FLASH_FLOAT_DIFFERENCE(a, b) ((a) *0x1p-16F - (b) *0x1p-16F)

/* The least distance of a short vector whose absolute differences have this sum. */
FLASH_INLINE float
flash_float_code_bound(float sum)
{
	return FLASH_MAX(sum * (1 - 0x1p-19F) - FLT_MIN, 0.0F);
}

typedef struct FlashScalarUnit
{
	float unit;
	int zero;
	int row_shift;
	int query_shift;
} FlashScalarUnit;

FLASH_INLINE FlashScalarUnit
flash_scalar_unit(float query_scale, float row_scale)
{
	float row_unit = fabsf(row_scale) * (1.0F / (1 << FLASH_SCALAR_FRACTION_BITS));
	int lead =
		(int) (flash_float_bits(row_unit) >> 23) - (int) (flash_float_bits(query_scale) >> 23);
	FlashScalarUnit common = {
		FLASH_MAX(row_unit, query_scale), row_scale < 0 ? FLASH_SCALAR_ZERO : 0,
		FLASH_MIN(FLASH_MAX(-lead, 0), 15), FLASH_MIN(FLASH_MAX(lead, 0), 15)};

	return common;
}

/*
 * The least distance of a row whose levels differ from the operand by 'sum' in all.  terms->bias is
 * the slack of all coordinates.  terms->spread is 1, or 0 for an estimate instead.
 */
FLASH_INLINE float
flash_scalar_bound(const FlashTerms *terms, int sum, float row_scale, float row_error)
{
	float unit = flash_scalar_unit(terms->scale, row_scale).unit;
	float bound =
		(float) sum * unit - terms->spread * (terms->bias * unit + (row_error + terms->error));

	return FLASH_MAX(bound, 0.0F);
}

#ifndef __OPENCL_VERSION__

/* Gives the numbers that a code stands for, in FLASH_NORM_UNIT, filled up to the width with zeros.
 */
extern void flash_scalar_decode(const FlashShape *shape, const FlashHash *hash, float *numbers);

/* The same for a query's operand. */
extern void flash_scalar_decode_query(const FlashQuery *query, float *numbers);

#endif

#endif /* FLASH_QUANTIZE_SCALAR_H */
