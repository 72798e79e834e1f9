/*
 * popcount.c
 *	  Compares rows of bits with a query's, a few words at a time, in each instruction set.
 */
#include "core/quantize/popcount.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/util/numeric.h"

/* The counts of this many words can be added in their bytes.  Rows are tested after each run. */
#define RUN_WORDS 16

#define LOW_NIBBLES 0x0F0F0F0FU

typedef const uint32_t (*Rows)[FLASH_BLOCK_ROWS];

FLASH_INLINE uint32_t
mask_of(const FlashBitPattern *pattern, size_t word)
{
	return pattern->mask != NULL ? pattern->mask[word] : UINT32_MAX;
}

/* Few processors count the bits in the lanes of a vector, so this adds them up by halves. */
static uint32_t
compare_plain(const FlashBitPattern *pattern, Rows rows, int32_t most, int32_t *restrict differing)
{
	uint32_t within = UINT32_MAX;

	memset(differing, 0, FLASH_BLOCK_ROWS * sizeof(int32_t));
	for (size_t first = 0; first < pattern->count && within != 0; first += RUN_WORDS)
	{
		uint32_t bytes[FLASH_BLOCK_ROWS] = {0};

		for (size_t word = first; word < FLASH_MIN(first + RUN_WORDS, pattern->count); word++)
		{
			uint32_t own = pattern->words[word];
			uint32_t mask = mask_of(pattern, word);

#pragma omp simd
			for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
			{
				uint32_t x = (rows[word][row] ^ own) & mask;

				x -= x >> 1 & 0x55555555U;
				x = (x & 0x33333333U) + (x >> 2 & 0x33333333U);
				bytes[row] += (x + (x >> 4)) & LOW_NIBBLES;
			}
		}

		within = 0;
		for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
		{
			uint32_t pairs = (bytes[row] & 0x00FF00FFU) + (bytes[row] >> 8 & 0x00FF00FFU);

			differing[row] += (int32_t) ((pairs & 0xFFFFU) + (pairs >> 16));
			within |= (uint32_t) (differing[row] <= most) << row;
		}
	}
	return within;
}

#ifdef __x86_64__

/* Looks up the count of each four bits. */
FLASH_AVX2 FLASH_INLINE uint32_t
look_up_counts(const FlashBitPattern *pattern, Rows rows, int32_t most, int32_t *differing)
{
	__m256i counts =
		_mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
	__v8si sums[4] = {0};
	uint32_t beyond = 0;

	for (size_t first = 0; first < pattern->count && beyond != UINT32_MAX; first += RUN_WORDS)
	{
		__m256i bytes[4] = {0};

		for (size_t word = first; word < FLASH_MIN(first + RUN_WORDS, pattern->count); word++)
		{
			__m256i own = _mm256_set1_epi32((int) pattern->words[word]);
			__m256i low = _mm256_set1_epi32((int) (mask_of(pattern, word) & LOW_NIBBLES));
			__m256i high = _mm256_set1_epi32((int) (mask_of(pattern, word) >> 4 & LOW_NIBBLES));

#pragma GCC unroll 4
			for (size_t i = 0; i < 4; i++)
			{
				__m256i x = _mm256_loadu_si256((const __m256i *) rows[word] + i) ^ own;

				x = _mm256_add_epi8(_mm256_shuffle_epi8(counts, x & low),
									_mm256_shuffle_epi8(counts, _mm256_srli_epi32(x, 4) & high));
				bytes[i] = _mm256_add_epi8(bytes[i], x);
			}
		}

#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
		{
			__m256i pairs = _mm256_maddubs_epi16(bytes[i], _mm256_set1_epi8(1));

			sums[i] += (__v8si) _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
			beyond |= (uint32_t) _mm256_movemask_ps((__m256) (sums[i] > most)) << 8 * i;
		}
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++)
		_mm256_storeu_si256((__m256i *) differing + i, (__m256i) sums[i]);
	return ~beyond;
}

/* Without a mask, the compiler can keep the masks of the nibbles out of the loop. */
FLASH_AVX2 static uint32_t
compare_avx2(const FlashBitPattern *pattern, Rows rows, int32_t most, int32_t *differing)
{
	if (pattern->mask != NULL)
		return look_up_counts(pattern, rows, most, differing);
	return look_up_counts(&(FlashBitPattern){pattern->count, pattern->words}, rows, most,
						  differing);
}

FLASH_VPOPCNTDQ static uint32_t
compare_vpopcntdq(const FlashBitPattern *pattern, Rows rows, int32_t most, int32_t *differing)
{
	__m512i sums[2] = {_mm512_setzero_si512(), _mm512_setzero_si512()};
	__m512i limit = _mm512_set1_epi32(most);
	uint32_t within = UINT32_MAX;

	for (size_t first = 0; first < pattern->count && within != 0; first += RUN_WORDS)
	{
		for (size_t word = first; word < FLASH_MIN(first + RUN_WORDS, pattern->count); word++)
		{
			__m512i own = _mm512_set1_epi32((int) pattern->words[word]);
			__m512i mask = _mm512_set1_epi32((int) mask_of(pattern, word));

			for (size_t half = 0; half < 2; half++)
			{
				__m512i x = (_mm512_loadu_si512(rows[word] + 16 * half) ^ own) & mask;

				sums[half] = _mm512_add_epi32(sums[half], _mm512_popcnt_epi32(x));
			}
		}
		within = _mm512_cmple_epi32_mask(sums[0], limit) |
				 (uint32_t) _mm512_cmple_epi32_mask(sums[1], limit) << 16;
	}
	_mm512_storeu_si512(differing, sums[0]);
	_mm512_storeu_si512(differing + 16, sums[1]);
	return within;
}

#else
#define compare_avx2 compare_plain
#define compare_vpopcntdq compare_plain
#endif

uint32_t
flash_compare_bits(const FlashBitPattern *pattern, Rows rows, int32_t most, int32_t *differing)
{
	if (FLASH_HAS_AVX512("vpopcntdq"))
		return compare_vpopcntdq(pattern, rows, most, differing);
	if (flash_simd >= FLASH_SIMD_AVX2)
		return compare_avx2(pattern, rows, most, differing);
	return compare_plain(pattern, rows, most, differing);
}
