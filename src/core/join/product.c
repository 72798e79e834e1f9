/*
 * product.c
 *	  The innermost loop of a dense join, for each instruction set.
 *
 * AVX2's product of bytes saturates, so with AVX2 and in plain C a word holds two coordinates of 16
 * bits.  With AVX-512 VNNI it holds four bytes.  That instruction needs one side to be unsigned, so
 * a bias is added to a row's coordinates, and each sum starts from minus the bias's contribution.
 */
#include "core/join/product.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/dense.h"
#include "core/quantize/pack.h"

static bool
multiplies_bytes(void)
{
#ifdef __x86_64__
	return flash_simd == FLASH_SIMD_AVX512 && __builtin_cpu_supports("avx512vnni");
#else
	return false;
#endif
}

size_t
flash_expanded_words(uint32_t width)
{
	return width / (multiplies_bytes() ? 4 : 2);
}

FLASH_INLINE void
widen(const FlashHash *hash, uint32_t width, void *words)
{
	int8_t buffer[FLASH_MAX_WIDTH];
	const int8_t *levels = flash_dense_levels(hash, width, buffer);
	int16_t *restrict wide = words;

	for (size_t i = 0; i < width; i++)
		wide[i] = (int16_t) levels[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
}

FLASH_SIMD_VARIANTS(void, widen, (const FlashHash *hash, uint32_t width, void *words),
					widen(hash, width, words))

void
flash_panel_set(FlashPanel *panel, uint32_t lane, const FlashHash *hash, uint32_t width)
{
	int16_t buffer[FLASH_MAX_WIDTH];
	const int8_t *bytes = (const int8_t *) buffer;
	size_t words = flash_expanded_words(width);
	int32_t sum = 0;

	if (multiplies_bytes())
	{
		bytes = flash_dense_levels(hash, width, (int8_t *) buffer);
		for (size_t i = 0; i < width; i++)
			sum += bytes[i];
	}
	else
		FLASH_SIMD_PICK(widen)(hash, width, buffer);

	panel->start[lane] = -sum * FLASH_ROW_BIAS;
	for (size_t word = 0; word < words; word++)
		memcpy(&panel->words[word][lane], bytes + word * sizeof(uint32_t), sizeof(uint32_t));
}

void
flash_strip_set(FlashStrip *strip, uint32_t row, const FlashHash *hash, uint32_t width)
{
	uint32_t *words = strip->words + row * flash_expanded_words(width);

	if (multiplies_bytes())
		flash_pack_row(hash, width, (uint8_t *) words);
	else
		FLASH_SIMD_PICK(widen)(hash, width, words);
}

static uint32_t
multiply_plain(const FlashPanel *panel, FlashStrip *strip, size_t words)
{
	uint32_t any = 0;

	for (size_t row = 0; row < FLASH_STRIP_ROWS; row++)
	{
		FlashThreshold threshold = strip->thresholds[row];
		int32_t sums[FLASH_PANEL_LANES] = {0};

		for (size_t word = 0; word < words; word++)
		{
			int16_t own[2];
			int16_t others[FLASH_PANEL_LANES][2];

			memcpy(own, &strip->words[row * words + word], sizeof(own));
			memcpy(others, panel->words[word], sizeof(others));
			for (size_t lane = 0; lane < FLASH_PANEL_LANES; lane++)
				sums[lane] += own[0] * others[lane][0] + own[1] * others[lane][1];
		}

		strip->reached[row] = 0;
		for (size_t lane = 0; lane < FLASH_PANEL_LANES; lane++)
		{
			float needed = panel->by_norm[lane] * threshold.by_norm +
						   panel->by_inverse_norm[lane] * threshold.by_inverse_norm +
						   panel->fixed[lane] * threshold.fixed;

			strip->scores[row][lane] = sums[lane];
			strip->reached[row] |= !((float) sums[lane] < needed) << lane;
		}
		any |= strip->reached[row];
	}
	return any;
}

#ifdef __x86_64__

/* The rows whose sums stay in AVX2's registers. */
#define ROWS_AT_ONCE 4

FLASH_AVX2 static uint32_t
multiply_avx2(const FlashPanel *panel, FlashStrip *strip, size_t words)
{
	uint32_t any = 0;

	for (size_t first = 0; first < FLASH_STRIP_ROWS; first += ROWS_AT_ONCE)
	{
		const uint32_t *rows = strip->words + first * words;
		__v8si sums[ROWS_AT_ONCE][2] = {0};

#pragma GCC unroll 2
		for (size_t word = 0; word < words; word++)
		{
			__m256i low = _mm256_loadu_si256((const __m256i *) panel->words[word]);
			__m256i high = _mm256_loadu_si256((const __m256i *) panel->words[word] + 1);

#pragma GCC unroll 4
			for (size_t row = 0; row < ROWS_AT_ONCE; row++)
			{
				__m256i own = _mm256_broadcastd_epi32(_mm_loadu_si32(rows + row * words + word));

				sums[row][0] += (__v8si) _mm256_madd_epi16(own, low);
				sums[row][1] += (__v8si) _mm256_madd_epi16(own, high);
			}
		}

#pragma GCC unroll 4
		for (size_t row = 0; row < ROWS_AT_ONCE; row++)
		{
			FlashThreshold threshold = strip->thresholds[first + row];
			int reached = 0;

#pragma GCC unroll 2
			for (size_t lane = 0; lane < FLASH_PANEL_LANES; lane += 8)
			{
				__m256i sum = (__m256i) sums[row][lane / 8];
				__m256 needed =
					_mm256_loadu_ps(panel->by_norm + lane) * threshold.by_norm +
					_mm256_loadu_ps(panel->by_inverse_norm + lane) * threshold.by_inverse_norm +
					_mm256_loadu_ps(panel->fixed + lane) * threshold.fixed;

				_mm256_storeu_si256((__m256i *) &strip->scores[first + row][lane], sum);
				reached |=
					_mm256_movemask_ps(_mm256_cmp_ps(_mm256_cvtepi32_ps(sum), needed, _CMP_NLT_UQ))
					<< lane;
			}
			any |= strip->reached[first + row] = (uint16_t) reached;
		}
	}
	return any;
}

__attribute__((target("avx512f,avx512vnni"))) static uint32_t
multiply_vnni(const FlashPanel *panel, FlashStrip *strip, size_t words)
{
	__v16si sums[FLASH_STRIP_ROWS];
	uint32_t any = 0;

#pragma GCC unroll 8
	for (size_t row = 0; row < FLASH_STRIP_ROWS; row++)
		sums[row] = (__v16si) _mm512_loadu_si512(panel->start);

	for (size_t word = 0; word < words; word++)
	{
		__m512i others = _mm512_loadu_si512(panel->words[word]);

#pragma GCC unroll 8
		for (size_t row = 0; row < FLASH_STRIP_ROWS; row++)
			sums[row] = (__v16si) _mm512_dpbusd_epi32(
				(__m512i) sums[row],
				_mm512_broadcastd_epi32(_mm_loadu_si32(strip->words + row * words + word)), others);
	}

#pragma GCC unroll 8
	for (size_t row = 0; row < FLASH_STRIP_ROWS; row++)
	{
		FlashThreshold threshold = strip->thresholds[row];
		__m512 needed = _mm512_loadu_ps(panel->by_norm) * threshold.by_norm +
						_mm512_loadu_ps(panel->by_inverse_norm) * threshold.by_inverse_norm +
						_mm512_loadu_ps(panel->fixed) * threshold.fixed;

		_mm512_storeu_si512(strip->scores[row], (__m512i) sums[row]);
		any |= strip->reached[row] =
			_mm512_cmp_ps_mask(_mm512_cvtepi32_ps((__m512i) sums[row]), needed, _CMP_NLT_UQ);
	}
	return any;
}

#endif

bool
flash_multiply(const FlashPanel *panel, FlashStrip *strip, size_t words)
{
#ifdef __x86_64__
	if (multiplies_bytes())
		return multiply_vnni(panel, strip, words) != 0;
	if (flash_simd >= FLASH_SIMD_AVX2)
		return multiply_avx2(panel, strip, words) != 0;
#endif
	return multiply_plain(panel, strip, words) != 0;
}
