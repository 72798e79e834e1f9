/*
 * grid.c
 *	  Makes grid codes, and compares them with a query's.
 */
#include "core/quantize/grid.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/scalar.h"

/* Rounding shifts the levels of an axis by less than this share of a step; see grid_training.c. */
#define SHIFT_ROUNDING 0x1p-9

/* Rows are compared so many at a time, while the bytes this far ahead are prefetched. */
#define GROUP_ROWS 4
#define BYTES_AHEAD 2048

FLASH_INLINE void
find_levels(const FlashGrid *grid, const float *numbers, size_t width, uint8_t *restrict levels)
{
	float factor = 1 / grid->step;

	for (size_t i = 0; i < width; i++)
		levels[i] = (uint8_t) (int) flash_clamp((numbers[i] - grid->origins[i]) * factor, 0,
												FLASH_GRID_LEVELS - 1);
}

FLASH_SIMD_VARIANTS(void, find_levels,
					(const FlashGrid *grid, const float *numbers, size_t width, uint8_t *levels),
					find_levels(grid, numbers, width, levels))

void
flash_set_grid_code(FlashGridBlock *block, size_t lane, const FlashShape *shape,
					const FlashGrid *grid, const FlashHash *hash)
{
	size_t size = flash_dense_width(shape) / 2;
	float numbers[FLASH_MAX_WIDTH];
	uint8_t levels[FLASH_MAX_WIDTH];

	flash_scalar_decode(shape, hash, numbers);
	FLASH_SIMD_PICK(find_levels)(grid, numbers, 2 * size, levels);
	for (size_t i = 0; i < size; i++)
		block->codes[lane * size + i] = levels[i] | levels[size + i] << 4;
	block->errors[lane] = hash->error;
}

void
flash_grid_query_prepare(FlashGridQuery *own, const FlashGrid *grid, const FlashQuery *query)
{
	const FlashTerms *terms = &query->terms;
	size_t width = flash_dense_width(&query->shape);
	double axes = query->shape.dimensions;
	double deviations = fmin(query->deviations, sqrt(-2 * log(FLASH_EXACT_CHANCE)));
	double steps = fmax(deviations, 0) * sqrt(axes) / 2 + (axes + 1) * SHIFT_ROUNDING;
	float numbers[FLASH_MAX_WIDTH];

	flash_scalar_decode_query(query, numbers);
	FLASH_SIMD_PICK(find_levels)(grid, numbers, width, own->levels);
	own->terms = (FlashGridTerms){
		grid->step, (float) (steps * grid->step + axes * terms->scale + terms->error)};
}

FLASH_INLINE void
sum_group_plain(const uint8_t *levels, const uint8_t *codes, size_t size, int32_t *sums)
{
	for (size_t row = 0; row < GROUP_ROWS; row++, codes += size)
	{
		int sum = 0;

		for (size_t i = 0; i < size; i++)
			sum += __builtin_abs((uint8_t) (codes[i] & 15) - levels[i]) +
				   __builtin_abs((uint8_t) (codes[i] >> 4) - levels[size + i]);
		sums[row] = sum;
	}
}

#ifdef __x86_64__

FLASH_AVX2 FLASH_INLINE void
sum_group_avx2(const uint8_t *levels, const uint8_t *codes, size_t size, int32_t *sums)
{
	__m256i mask = _mm256_set1_epi8(15);
	__m256i own[GROUP_ROWS] = {0};

	for (size_t i = 0; i < size; i += sizeof(__m256i))
	{
		__m256i low = _mm256_loadu_si256((const __m256i *) (levels + i));
		__m256i high = _mm256_loadu_si256((const __m256i *) (levels + size + i));

		__builtin_prefetch(codes + BYTES_AHEAD + GROUP_ROWS * i);
		__builtin_prefetch(codes + BYTES_AHEAD + GROUP_ROWS * i + FLASH_CACHE_LINE);
#pragma GCC unroll 4
		for (size_t row = 0; row < GROUP_ROWS; row++)
		{
			__m256i x = _mm256_loadu_si256((const __m256i *) (codes + row * size + i));

			own[row] += _mm256_sad_epu8(x & mask, low) +
						_mm256_sad_epu8(_mm256_srli_epi16(x, 4) & mask, high);
		}
	}

	/* Each row has four partial sums of 64 bits, which fit 32. */
	own[0] |= _mm256_slli_epi64(own[1], 32);
	own[2] |= _mm256_slli_epi64(own[3], 32);
	own[0] = _mm256_unpacklo_epi64(own[0], own[2]) + _mm256_unpackhi_epi64(own[0], own[2]);
	_mm_storeu_si128((__m128i *) sums,
					 _mm256_castsi256_si128(own[0]) + _mm256_extracti128_si256(own[0], 1));
}

#endif

#define DEFINE_KEY_BLOCK(name, sum_group)                                                          \
	static uint32_t name(const FlashGridQuery *query, size_t size, const FlashGridBlock *block,    \
						 uint32_t rows, float limit, float *restrict keys)                         \
	{                                                                                              \
		int32_t sums[FLASH_BLOCK_ROWS] = {0};                                                      \
		uint32_t within = 0;                                                                       \
                                                                                                   \
		for (size_t first = 0; first < FLASH_BLOCK_ROWS; first += GROUP_ROWS)                      \
			if ((rows >> first & ((1 << GROUP_ROWS) - 1)) != 0)                                    \
				sum_group(query->levels, block->codes + first * size, size, sums + first);         \
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)                                            \
		{                                                                                          \
			keys[i] = flash_grid_bound(query->terms, sums[i], block->errors[i]);                   \
			within |= (uint32_t) (keys[i] <= limit) << i;                                          \
		}                                                                                          \
		return within & rows;                                                                      \
	}

DEFINE_KEY_BLOCK(key_block_plain, sum_group_plain)

#ifdef __x86_64__
FLASH_AVX2
DEFINE_KEY_BLOCK(key_block_avx2, sum_group_avx2)
#else
#define key_block_avx2 key_block_plain
#endif

uint32_t
flash_key_grid_block(const FlashGridQuery *query, uint32_t width, const FlashGridBlock *block,
					 uint32_t rows, float limit, float *keys)
{
	if (flash_simd >= FLASH_SIMD_AVX2)
		return key_block_avx2(query, width / 2, block, rows, limit, keys);
	return key_block_plain(query, width / 2, block, rows, limit, keys);
}
