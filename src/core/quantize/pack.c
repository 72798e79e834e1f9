/*
 * pack.c
 *	  Packs directions into tiles, and multiplies rows with them.
 */
#include "core/quantize/pack.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/dense.h"

/* The number of rows whose sums stay in AVX2 registers. */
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
flash_pack_scale(const FlashPack *pack, uint32_t n, float factor)
{
	tile_of(pack, n)->scale[n % FLASH_TILE_LANES] *= factor;
}

float
flash_pack_get_scale(const FlashPack *pack, uint32_t n)
{
	return tile_of(pack, n)->scale[n % FLASH_TILE_LANES];
}

void
flash_pack_get(const FlashPack *pack, uint32_t n, uint8_t *row)
{
	const FlashTile *tile = tile_of(pack, n);

	for (uint32_t i = 0; i < pack->width; i++)
		row[i] = (uint8_t) (tile->levels[i / FLASH_QUAD][n % FLASH_TILE_LANES][i % FLASH_QUAD] +
							FLASH_ROW_BIAS);
}

void
flash_pack_copy(const FlashPack *from, uint32_t m, const FlashPack *to, uint32_t n)
{
	const FlashTile *source = tile_of(from, m);
	FlashTile *target = tile_of(to, n);
	uint32_t quads = from->width / FLASH_QUAD;

	m %= FLASH_TILE_LANES;
	n %= FLASH_TILE_LANES;
	target->scale[n] = source->scale[m];
	target->bias[n] = source->bias[m];
	for (uint32_t quad = 0; quad < quads; quad++)
		memcpy(target->levels[quad][n], source->levels[quad][m], FLASH_QUAD);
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

#define FLASH_VNNI __attribute__((target("avx512f,avx512vnni")))

FLASH_AVX2 FLASH_INLINE void
some_scores_avx2(const FlashTile *tile, size_t width, const uint8_t *rows, size_t count,
				 float (*scores)[FLASH_TILE_LANES])
{
	__v8si sums[ROWS_AT_ONCE][2] = {0};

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

				sums[row][half] += (__v8si) _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
			}
		}
	}

	for (size_t row = 0; row < count; row++)
	{
		for (size_t half = 0; half < 2; half++)
		{
			__m256i bias = _mm256_loadu_si256((const __m256i *) tile->bias + half);
			__m256 product = _mm256_cvtepi32_ps(_mm256_sub_epi32((__m256i) sums[row][half], bias));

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

/* A single row is summed in several registers, so that no instruction waits for the one before. */
FLASH_VNNI FLASH_INLINE void
some_scores_vnni(const FlashTile *tile, size_t width, const uint8_t *rows, size_t count,
				 float (*scores)[FLASH_TILE_LANES])
{
	size_t ways = count == 1 ? FLASH_SCORED_ROWS / 2 : 1;
	__v16si sums[FLASH_SCORED_ROWS] = {0};

	for (size_t first = 0; first < width / FLASH_QUAD; first += ways)
	{
#pragma GCC unroll 16
		for (size_t i = 0; i < count * ways; i++)
		{
			size_t quad = first + i % ways;
			__m128i four = _mm_loadu_si32(rows + i / ways * width + quad * FLASH_QUAD);

			sums[i] =
				(__v16si) _mm512_dpbusd_epi32((__m512i) sums[i], _mm512_broadcastd_epi32(four),
											  _mm512_loadu_si512(tile->levels[quad]));
		}
	}

#pragma GCC unroll 16
	for (size_t i = 1; i < ways; i++)
		sums[0] += sums[i];
#pragma GCC unroll 16
	for (size_t row = 0; row < count; row++)
	{
		__v16si product = sums[row] - (__v16si) _mm512_loadu_si512(tile->bias);

		_mm512_storeu_ps(scores[row],
						 _mm512_cvtepi32_ps((__m512i) product) * _mm512_loadu_ps(tile->scale));
	}
}

FLASH_VNNI static void
scores_vnni(const FlashTile *tile, size_t width, const uint8_t *rows, size_t count,
			float (*scores)[FLASH_TILE_LANES])
{
	if (count == 1)
		some_scores_vnni(tile, width, rows, 1, scores);
	else
		some_scores_vnni(tile, width, rows, FLASH_SCORED_ROWS, scores);
}

#endif

void
flash_pack_scores(const FlashPack *pack, uint32_t first, const uint8_t *rows, uint32_t count,
				  float (*scores)[FLASH_TILE_LANES])
{
	const FlashTile *tile = tile_of(pack, first);

#ifdef __x86_64__
	if (flash_simd == FLASH_SIMD_AVX512 && __builtin_cpu_supports("avx512vnni"))
	{
		scores_vnni(tile, pack->width, rows, count, scores);
		return;
	}
	if (flash_simd >= FLASH_SIMD_AVX2)
	{
		scores_avx2(tile, pack->width, rows, count, scores);
		return;
	}
#endif
	for (size_t row = 0; row < count; row++)
		scores_plain(tile, pack->width, rows + row * pack->width, scores[row]);
}
