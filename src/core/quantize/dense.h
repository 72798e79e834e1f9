/*
 * dense.h
 *	  The code of a dense vector: its direction, rotated and quantised to 8 or 4 bits a coordinate.
 *
 * A quantised coordinate is called a level.  An 8-bit code is an array of int8.  In a 4-bit code,
 * byte i holds coordinate i in its low half and coordinate i + width / 2 in its high half, each
 * plus 8.  All of this may run on a thread.
 */
#ifndef FLASH_QUANTIZE_DENSE_H
#define FLASH_QUANTIZE_DENSE_H

#include <stdbool.h>

#include "core/quantize/query.h"
#include "core/quantize/rotation.h"

#define FLASH_MAX_WIDTH 16000

/* The longest code that leaves room on a page for the rest of a record. */
#define FLASH_MAX_CODE_SIZE 8000

#define FLASH_PACKED_OFFSET 8

/* Rounding errors are measured in this many steps to a level, so that their sum is exact. */
#define FLASH_RESIDUAL_STEPS 256

/* The sums of the squares of a code's levels, and of their rounding errors. */
typedef struct FlashCodeSums
{
	uint32_t levels;
	uint32_t residuals;
} FlashCodeSums;

/* The number of coordinates, with padding. */
static inline uint32_t
flash_dense_width(const FlashShape *shape)
{
	return (uint32_t) flash_round_up(shape->dimensions, FLASH_GROUP);
}

static inline bool
flash_dense_is_packed(uint32_t width)
{
	return width > FLASH_MAX_CODE_SIZE;
}

extern size_t flash_dense_code_size(const FlashShape *shape);

/* A code as one int8 a coordinate: the code itself, or 'buffer' if it had to be unpacked. */
FLASH_INLINE const int8_t *
flash_dense_levels(const FlashHash *hash, uint32_t width, int8_t *restrict buffer)
{
	if (!flash_dense_is_packed(width))
		return (const int8_t *) hash->code;

	for (size_t i = 0; i < width / 2; i++)
	{
		buffer[i] = (int8_t) ((hash->code[i] & 15) - FLASH_PACKED_OFFSET);
		buffer[i + width / 2] = (int8_t) ((hash->code[i] >> 4) - FLASH_PACKED_OFFSET);
	}
	return buffer;
}

/*
 * Hashing is flash_dense_normalise(), flash_rotate(), quantising, and flash_dense_finish().  A
 * device does the two steps in the middle.  The first fills 'unit' and returns the norm.
 */
extern float flash_dense_normalise(const FlashValue *value, uint32_t width, float *unit);
extern void flash_dense_finish(FlashHash *hash, uint32_t width, FlashCodeSums sums);

/* Gives the direction that a code stands for, minus a centroid. */
extern void flash_dense_residual(const FlashHash *hash, uint32_t width, const float *centroid,
								 float *residual);

/* For both of these, 'width' is a multiple of FLASH_GROUP. */
extern float flash_sum_squares(const float *x, uint32_t width);
extern float flash_squared_distance(const float *a, const float *b, uint32_t width);

/* Gives a prepared dense query the bounds of a recall of 1. */
extern void flash_dense_make_exact(FlashQuery *query);

#endif /* FLASH_QUANTIZE_DENSE_H */
