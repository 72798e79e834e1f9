/*
 * short_code.c
 *	  Makes short codes, and compares them with a query's.
 */
#include "core/quantize/short_code.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/family.h"
#include "core/quantize/minhash.h"
#include "core/quantize/projection.h"

/* The bit counts of this many words can be added in their bytes. */
#define LEAST_WORDS 8

/*
 * Unrelated values differ in a little under half of their bits.  Fewer words are compared if a row
 * that differs in this share of them is then still beyond the limit, by so many more deviations.
 */
#define UNRELATED_SHARE 0.42
#define SPARE_DEVIATIONS 3

void
flash_shorten(const FlashShape *shape, const uint8_t *code, uint32_t *words)
{
	if (shape->kind == FLASH_SPARSE)
	{
		memcpy(words, code, FLASH_SHORT_WORDS * sizeof(uint32_t));
		return;
	}

	/* The lowest bits of the symbols in four words of the code fill one word. */
	for (size_t word = 0; word < FLASH_SHORT_WORDS; word++)
	{
		uint32_t symbols[FLASH_SYMBOL_BITS];

		memcpy(symbols, code + word * sizeof(symbols), sizeof(symbols));
		words[word] = 0;
		for (int i = 0; i < FLASH_SYMBOL_BITS; i++)
			words[word] |= (symbols[i] & 0x11111111U) << i;
	}
}

/* The variance of the share of differing bits, in units of s (1 - s) for an expected share s. */
static double
share_variance(const FlashQuery *query, uint32_t words)
{
	double bits = 32.0 * words;

	if (query->shape.kind == FLASH_SPARSE)
		return 1 / bits + FLASH_FEATURE_VARIANCE / FLASH_PROJECTIONS;

	/* At least half of the variance is that of the bits, which borrowing leaves alone. */
	return (1 + flash_minhash_variance(query->hash->norm)) / 2 / bits;
}

static uint32_t
choose_words(const FlashQuery *query, double dissimilarity, double deviations)
{
	double share = query->shape.kind == FLASH_SPARSE ? acos(1 - fmin(dissimilarity, 1)) / M_PI
													 : fmin(dissimilarity, 1) / 2;

	for (uint32_t words = LEAST_WORDS; words < FLASH_SHORT_WORDS; words *= 2)
	{
		double error = sqrt(share * (1 - share) * share_variance(query, words));

		if (share + (deviations + SPARE_DEVIATIONS) * error <= UNRELATED_SHARE)
			return words;
	}
	return FLASH_SHORT_WORDS;
}

/*
 * A scan offers again the rows that LSH tables have missed, so short codes take over the tables'
 * share of the misses.
 */
bool
flash_short_query_prepare(FlashShortQuery *own, const FlashQuery *query, double dissimilarity)
{
	bool is_sparse = query->shape.kind == FLASH_SPARSE;
	double deviations;
	uint32_t words;

	if (is_sparse && (flash_is_exact(query) || query->hash->scale == 0))
		return false;

	flash_shorten(&query->shape, query->hash->code, own->words);
	if (flash_is_exact(query))
	{
		flash_shorten(&query->shape, flash_minhash_mask(query->operand), own->mask);
		own->terms = (FlashShortTerms){FLASH_SHORT_SET_EXACT, FLASH_SHORT_WORDS};
		return true;
	}

	deviations = flash_normal_quantile(query->miss * FLASH_TABLES_MISS_SHARE);
	words = choose_words(query, dissimilarity, deviations);
	memset(own->mask, UINT8_MAX, sizeof(own->mask));
	own->terms = (FlashShortTerms){is_sparse ? FLASH_SHORT_SPARSE : FLASH_SHORT_SET, words,
								   1 / (32 * (float) words),
								   (float) (deviations * sqrt(share_variance(query, words)))};
	return true;
}

/* Few processors count the bits in the lanes of a vector, so this adds them up by halves. */
static void
compare(const FlashShortQuery *query, const FlashShortBlock *block, int32_t *restrict differing)
{
	memset(differing, 0, FLASH_BLOCK_ROWS * sizeof(int32_t));
	for (size_t first = 0; first < query->terms.words; first += LEAST_WORDS)
	{
#pragma omp simd
		for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
		{
			uint32_t bytes = 0;

#pragma GCC unroll 8
			for (size_t i = 0; i < LEAST_WORDS; i++)
			{
				uint32_t x = (block->words[first + i][row] ^ query->words[first + i]) &
							 query->mask[first + i];

				x -= x >> 1 & 0x55555555U;
				x = (x & 0x33333333U) + (x >> 2 & 0x33333333U);
				bytes += (x + (x >> 4)) & 0x0F0F0F0FU;
			}
			bytes = (bytes & 0x00FF00FFU) + (bytes >> 8 & 0x00FF00FFU);
			differing[row] += (int32_t) ((bytes & 0xFFFFU) + (bytes >> 16));
		}
	}
}

#ifdef __x86_64__

/* Looks up the count of each four bits. */
FLASH_AVX2 static void
compare_avx2(const FlashShortQuery *query, const FlashShortBlock *block, int32_t *differing)
{
	__m256i counts =
		_mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
	__m256i ones = _mm256_set1_epi8(1);
	__m256i pairs[4] = {0};

	for (size_t first = 0; first < query->terms.words; first += LEAST_WORDS)
	{
		__m256i bytes[4] = {0};

		for (size_t word = first; word < first + LEAST_WORDS; word++)
		{
			__m256i own = _mm256_set1_epi32((int) query->words[word]);
			__m256i low = _mm256_set1_epi32((int) (query->mask[word] & 0x0F0F0F0FU));
			__m256i high = _mm256_set1_epi32((int) (query->mask[word] >> 4 & 0x0F0F0F0FU));

#pragma GCC unroll 4
			for (size_t i = 0; i < 4; i++)
			{
				__m256i x = _mm256_loadu_si256((const __m256i *) block->words[word] + i) ^ own;

				x = _mm256_add_epi8(_mm256_shuffle_epi8(counts, x & low),
									_mm256_shuffle_epi8(counts, _mm256_srli_epi32(x, 4) & high));
				bytes[i] = _mm256_add_epi8(bytes[i], x);
			}
		}
		for (size_t i = 0; i < 4; i++)
			pairs[i] = _mm256_add_epi16(pairs[i], _mm256_maddubs_epi16(bytes[i], ones));
	}
	for (size_t i = 0; i < 4; i++)
		_mm256_storeu_si256((__m256i *) differing + i,
							_mm256_madd_epi16(pairs[i], _mm256_set1_epi16(1)));
}

FLASH_VPOPCNTDQ static void
compare_vpopcntdq(const FlashShortQuery *query, const FlashShortBlock *block, int32_t *differing)
{
	__m512i sums[2] = {_mm512_setzero_si512(), _mm512_setzero_si512()};

	for (size_t word = 0; word < query->terms.words; word++)
	{
		__m512i own = _mm512_set1_epi32((int) query->words[word]);
		__m512i mask = _mm512_set1_epi32((int) query->mask[word]);

		for (size_t half = 0; half < 2; half++)
		{
			__m512i x = (_mm512_loadu_si512(block->words[word] + 16 * half) ^ own) & mask;

			sums[half] = _mm512_add_epi32(sums[half], _mm512_popcnt_epi32(x));
		}
	}
	_mm512_storeu_si512(differing, sums[0]);
	_mm512_storeu_si512(differing + 16, sums[1]);
}

#else
#define compare_avx2 compare
#define compare_vpopcntdq compare
#endif

void
flash_short_compare(const FlashShortQuery *query, const FlashShortBlock *block, int32_t *differing)
{
	if (FLASH_HAS_AVX512("vpopcntdq"))
		compare_vpopcntdq(query, block, differing);
	else if (flash_simd >= FLASH_SIMD_AVX2)
		compare_avx2(query, block, differing);
	else
		compare(query, block, differing);
}
