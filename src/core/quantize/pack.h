/*
 * pack.h
 *	  Many directions, such as centroids, packed so that their cosines with a few rows are one small
 *	  matrix product.
 *
 * The directions are quantised to integers, in tiles of 16, so every instruction set and device
 * gives the same scores.  All of this may run on a thread.
 */
#ifndef FLASH_QUANTIZE_PACK_H
#define FLASH_QUANTIZE_PACK_H

#include "core/quantize/hash.h"
#include "core/util/numeric.h"

#define FLASH_TILE_LANES 16

/* Coordinates go in fours, which one instruction multiplies and adds. */
#define FLASH_QUAD 4

/*
 * A row's levels are made unsigned by adding the bias.  A pack's levels have 7 bits, so that the
 * sum of two products fits 16 bits.
 */
#define FLASH_ROW_BIAS 128
#define FLASH_PACK_TOP 63

/* The rows that are scored together, if there are several. */
#define FLASH_SCORED_ROWS 16

typedef struct FlashTile
{
	float scale[FLASH_TILE_LANES];	/* the levels times this are a unit vector, or zero */
	int32_t bias[FLASH_TILE_LANES]; /* what FLASH_ROW_BIAS adds to a product */
	int8_t levels[][FLASH_TILE_LANES][FLASH_QUAD];
} FlashTile;

typedef struct FlashPack
{
	uint32_t count; /* a multiple of FLASH_TILE_LANES */
	uint32_t width;
	char *tiles;
} FlashPack;

static inline size_t
flash_pack_size(uint32_t count, uint32_t width)
{
	return count / FLASH_TILE_LANES * (sizeof(FlashTile) + (size_t) width * FLASH_TILE_LANES);
}

/* Makes the nth direction that of x. */
extern void flash_pack_set(const FlashPack *pack, uint32_t n, const float *x);

/* The first multiplies the nth direction's scale by a factor.  The second returns that scale. */
extern void flash_pack_scale(const FlashPack *pack, uint32_t n, float factor);
extern float flash_pack_get_scale(const FlashPack *pack, uint32_t n);

/* Gives the nth direction in the form of flash_pack_row(). */
extern void flash_pack_get(const FlashPack *pack, uint32_t n, uint8_t *row);

/* Makes the mth direction of one pack the nth of another. */
extern void flash_pack_copy(const FlashPack *from, uint32_t m, const FlashPack *to, uint32_t n);

/* Gives a dense code's levels, each plus FLASH_ROW_BIAS. */
extern void flash_pack_row(const FlashHash *hash, uint32_t width, uint8_t *row);

/*
 * Scores 1 or FLASH_SCORED_ROWS such rows, which lie end to end, against the 16 directions from
 * 'first' on.  A score times the scale of the row's hash is a cosine.
 */
extern void flash_pack_scores(const FlashPack *pack, uint32_t first, const uint8_t *rows,
							  uint32_t count, float (*scores)[FLASH_TILE_LANES]);

/* The greatest of a pack's scores that is less than the ceiling. */
FLASH_INLINE float
flash_greatest_below(const float *scores, uint32_t count, float ceiling)
{
	float tops[FLASH_TILE_LANES];
	float top = -INFINITY;

	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		tops[lane] = -INFINITY;
	for (size_t first = 0; first < count; first += FLASH_TILE_LANES)
	{
#pragma omp simd
		for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		{
			float score = scores[first + lane] < ceiling ? scores[first + lane] : -INFINITY;

			tops[lane] = FLASH_MAX(tops[lane], score);
		}
	}
	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		top = FLASH_MAX(top, tops[lane]);
	return top;
}

#endif /* FLASH_QUANTIZE_PACK_H */
