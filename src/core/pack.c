/*
 * pack.c
 *	  Packs directions into tiles, and multiplies rows with them.
 */
#include "core/pack.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/dense.h"

/* The rows whose sums stay in registers. */
#define ROWS_AT_ONCE 4

static FlashTile *
tile_of(const FlashPack *pack, uint32_t n)
{
	return (FlashTile *) (pack->tiles + flash_pack_size(n, pack->width));
}

void
flash_pack_set(const FlashPack *pack, uint32_t n, const float *x)
{
	FlashTile *tile = tile_of(pack, n);
	uint32_t lane = n % FLASH_TILE_LANES;
	int32_t sum = 0;
	int32_t squares = 0;
	float peak = 0;
	float factor;

	for (uint32_t i = 0; i < pack->width; i++)
		peak = FLASH_MAX(peak, fabsf(x[i]));
	factor = peak > 1e-20F ? FLASH_PACK_TOP / peak : 0;

	for (uint32_t i = 0; i < pack->width; i++)
	{
		int32_t level = flash_round(x[i] * factor);

		tile->levels[i / FLASH_QUAD][lane][i % FLASH_QUAD] = (int8_t) level;
		sum += level;
		squares += level * level;
	}
	tile->scale[lane] = squares > 0 ? 1 / sqrtf((float) squares) : 0;
	tile->bias[lane] = sum * FLASH_ROW_BIAS;
}

void
flash_pack_row(const FlashHash *hash, uint32_t width, uint8_t *row)
{
	const int8_t *levels = flash_dense_levels(hash, width, (int8_t *) row);

	for (uint32_t i = 0; i < width; i++)
		row[i] = (uint8_t) (levels[i] + FLASH_ROW_BIAS);
}

static void
scores_plain(const FlashTile *tile, size_t width, const uint8_t *row, float *scores)
{
	int32_t sums[FLASH_TILE_LANES] = {0};

	for (size_t quad = 0; quad < width / FLASH_QUAD; quad++)
		for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			for (size_t i = 0; i < FLASH_QUAD; i++)
				sums[lane] += row[quad * FLASH_QUAD + i] * tile->levels[quad][lane][i];
	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		scores[lane] = (float) (sums[lane] - tile->bias[lane]) * tile->scale[lane];
}

#ifdef __x86_64__

FLASH_AVX2 FLASH_INLINE void
some_scores_avx2(const FlashTile *tile, size_t width, const uint8_t *rows, size_t count,
				 float (*scores)[FLASH_TILE_LANES])
{
	__m256i sums[ROWS_AT_ONCE][2];

	for (size_t row = 0; row < count; row++)
		sums[row][0] = sums[row][1] = _mm256_setzero_si256();

	for (size_t quad = 0; quad < width / FLASH_QUAD; quad++)
	{
#pragma GCC unroll 4
		for (size_t row = 0; row < count; row++)
		{
			__m256i four =
				_mm256_broadcastd_epi32(_mm_loadu_si32(rows + row * width + quad * FLASH_QUAD));

			for (size_t half = 0; half < 2; half++)
			{
				__m256i levels = _mm256_loadu_si256((const __m256i *) tile->levels[quad] + half);
				__m256i pairs = _mm256_maddubs_epi16(four, levels);

				sums[row][half] = _mm256_add_epi32(sums[row][half],
												   _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
			}
		}
	}

	for (size_t row = 0; row < count; row++)
	{
		for (size_t half = 0; half < 2; half++)
		{
			__m256i bias = _mm256_loadu_si256((const __m256i *) tile->bias + half);
			__m256 product = _mm256_cvtepi32_ps(_mm256_sub_epi32(sums[row][half], bias));

			_mm256_storeu_ps(scores[row] + 8 * half,
							 product * _mm256_loadu_ps(tile->scale + 8 * half));
		}
	}
}

FLASH_AVX2 static void
scores_avx2(const FlashTile *tile, size_t width, const uint8_t *rows, size_t count,
			float (*scores)[FLASH_TILE_LANES])
{
	if (count == 1)
		some_scores_avx2(tile, width, rows, 1, scores);
	else
		for (size_t row = 0; row < count; row += ROWS_AT_ONCE)
			some_scores_avx2(tile, width, rows + row * width, ROWS_AT_ONCE, scores + row);
}

#endif

void
flash_pack_scores(const FlashPack *pack, uint32_t first, const uint8_t *rows, uint32_t count,
				  float (*scores)[FLASH_TILE_LANES])
{
	const FlashTile *tile = tile_of(pack, first);

#ifdef __x86_64__
	if (flash_simd >= FLASH_SIMD_AVX2)
	{
		scores_avx2(tile, pack->width, rows, count, scores);
		return;
	}
#endif
	for (size_t row = 0; row < count; row++)
		scores_plain(tile, pack->width, rows + row * pack->width, scores[row]);
}
