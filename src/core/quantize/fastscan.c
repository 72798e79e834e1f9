/*
 * fastscan.c
 *	  Makes a query's lookup tables, and sums them over signatures.
 */
#include "core/quantize/fastscan.h"

#include <float.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/dense.h"
#include "core/util/host.h"

/* The sums over this many bytes of a signature fit 16 bits. */
#define BYTES_PER_ROUND 512

/* A scan has prefetched the blocks into the L2 cache.  They go to L1 this many bytes ahead. */
#define NEAR_DISTANCE 2048

/* Covers the rounding in a gain, which matters if a residual is nearly a multiple of its signs. */
#define GAIN_ROUNDING (1e-3F + 2 * FLASH_LENGTH_ROUNDING)

/* Rounding a residual's length, which is at most about 2, moves its row by less than this. */
#define RADIUS_ROUNDING (2.5F * FLASH_LENGTH_ROUNDING)

/* Covers the rounding in a squared chord, whose terms are summed in 16 lanes to at most 16. */
#define SQUARE_ROUNDING(width) (16 * FLT_EPSILON * ((float) (width) / 16 + 16))

/*
 * In fewer dimensions, the rotation leaves one pair of sparse vectors in 10^8 far from random, so
 * an exact search does not rely on its randomness there.
 */
#define LEAST_RANDOM_WIDTH 128

/* The sign that each bit of an entry's number stands for. */
static const float entry_signs[FLASH_FASTSCAN_BITS][FLASH_FASTSCAN_ENTRIES] = {
	{-1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1},
	{-1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1},
	{-1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1},
	{-1, -1, -1, -1, -1, -1, -1, -1, 1, 1, 1, 1, 1, 1, 1, 1},
};

FLASH_INLINE float
fill(const float *x, uint32_t width, uint8_t *restrict entries)
{
	float peak = 0;
	float factor;

	for (const float *v = x; v < x + width; v += FLASH_FASTSCAN_BITS)
	{
		float sum = fabsf(v[0]) + fabsf(v[1]) + fabsf(v[2]) + fabsf(v[3]);

		peak = FLASH_MAX(peak, sum);
	}
	factor = peak > 1e-20F ? (FLASH_FASTSCAN_TOP - 0.01F) / (2 * peak) : 0;

	for (const float *v = x; v < x + width;
		 v += FLASH_FASTSCAN_BITS, entries += FLASH_FASTSCAN_ENTRIES)
	{
#pragma omp simd
		for (int i = 0; i < FLASH_FASTSCAN_ENTRIES; i++)
		{
			float low = v[0] * entry_signs[0][i] + v[1] * entry_signs[1][i];
			float high = v[2] * entry_signs[2][i] + v[3] * entry_signs[3][i];

			entries[i] = (uint8_t) flash_round((low + high) * factor + FLASH_FASTSCAN_TOP / 2.0F);
		}
	}
	return factor > 0 ? 1 / factor : 0;
}

FLASH_SIMD_VARIANTS(float, fill, (const float *x, uint32_t width, uint8_t *entries),
					return fill(x, width, entries))

float
flash_fastscan_fill(const float *x, uint32_t width, uint8_t *entries)
{
	return FLASH_SIMD_PICK(fill)(x, width, entries);
}

/*
 * In n dimensions, the chance of a cosine above c is less than
 *
 *	  (1 - c^2)^((n - 1) / 2) / (c * sqrt(2 pi (n - 1)))
 *
 * This is solved by iteration: a c that is too small in the divisor gives one that is large enough.
 */
double
flash_chance_cosine(uint32_t dimensions, double chance)
{
	double freedom = dimensions - 1;
	double cosine = sqrt(-expm1(2 / freedom * log(chance)));

	/* That is too large, so the first step gives one that is too small. */
	for (int i = 0; i < 2; i++)
		cosine = sqrt(-expm1(2 / freedom * log(chance * cosine * sqrt(2 * M_PI * freedom))));
	return cosine;
}

/* Each entry is rounded, by an error that is uniform over one step. */
static void
allow_usual_errors(FlashFastscanTerms *terms, const FlashQuery *query, float error)
{
	uint32_t width = flash_dense_width(&query->shape);
	uint32_t tables = width / FLASH_FASTSCAN_BITS;
	double allowed = query->deviations * sqrt((double) FLASH_SIGN_VARIANCE / (width - 1));

	terms->base = terms->step * (float) (query->deviations * sqrt(tables / 12.0) -
										 tables * FLASH_FASTSCAN_TOP / 2.0);
	terms->growth = (float) (1 + allowed * allowed);
	terms->shrink = 1 / terms->growth;
	terms->reach = (float) allowed * terms->shrink;
	terms->slack = (query->terms.bias + 2 * query->terms.spread) * error * error;
	terms->drift = (float) fmin(query->deviations / sqrt(width), 1) * error;
}

/* Every entry may have been rounded down by half a step. */
static void
allow_all_errors(FlashFastscanTerms *terms, const FlashQuery *query, float error)
{
	uint32_t width = flash_dense_width(&query->shape);
	uint32_t tables = width / FLASH_FASTSCAN_BITS;
	double cosine =
		width < LEAST_RANDOM_WIDTH ? 1 : flash_chance_cosine(width - 1, FLASH_EXACT_CHANCE);

	terms->base = terms->step * (float) (tables * (0.5 - FLASH_FASTSCAN_TOP / 2.0));
	terms->slack = SQUARE_ROUNDING(width);
	terms->drift = error + query->terms.error + RADIUS_ROUNDING;
	terms->tilt = (float) (cosine * cosine);
	terms->width = (float) width * (1 + GAIN_ROUNDING);
}

void
flash_fastscan_prepare(FlashFastscan *fastscan, const FlashQuery *query, const float *mean,
					   float max_error)
{
	uint32_t width = flash_dense_width(&query->shape);
	float residual[FLASH_MAX_WIDTH];

	for (size_t i = 0; i < width; i++)
		residual[i] = query->direction[i] - mean[i];

	fastscan->bytes = width / 8;
	fastscan->entries = flash_alloc((size_t) width / FLASH_FASTSCAN_BITS * FLASH_FASTSCAN_ENTRIES);
	fastscan->terms = (FlashFastscanTerms){flash_fastscan_fill(residual, width, fastscan->entries)};
	if (flash_is_exact(query))
		allow_all_errors(&fastscan->terms, query, max_error);
	else
		allow_usual_errors(&fastscan->terms, query, max_error);
}

static void
sums_plain(const FlashFastscan *fastscan, const uint8_t (*signs)[FLASH_BLOCK_ROWS], int32_t *sums)
{
	for (int row = 0; row < FLASH_BLOCK_ROWS; row++)
	{
		const uint8_t *low = fastscan->entries;
		int32_t sum = 0;

		for (uint32_t j = 0; j < fastscan->bytes; j++)
		{
			const uint8_t *high = low + FLASH_FASTSCAN_ENTRIES;

			sum += low[signs[j][row] & 15] + high[signs[j][row] >> 4];
			low = high + FLASH_FASTSCAN_ENTRIES;
		}
		sums[row] = sum;
	}
}

#ifdef __x86_64__

/* Both lookups of byte j, added, for all 32 rows. */
FLASH_AVX2 FLASH_INLINE __m256i
look_up(const FlashFastscan *fastscan, const uint8_t (*signs)[FLASH_BLOCK_ROWS], size_t j)
{
	const __m128i *tables = (const __m128i *) fastscan->entries + 2 * j;
	__m256i nibble = _mm256_set1_epi8(15);
	__m256i bytes = _mm256_loadu_si256((const __m256i *) signs[j]);
	__m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128(tables));
	__m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128(tables + 1));

	return _mm256_add_epi8(_mm256_shuffle_epi8(low, bytes & nibble),
						   _mm256_shuffle_epi8(high, _mm256_srli_epi16(bytes, 4) & nibble));
}

FLASH_AVX2 FLASH_INLINE void
add_sums(__m256i *sums, __m128i part, bool first)
{
	__m256i wide = _mm256_cvtepu16_epi32(part);

	_mm256_storeu_si256(sums, first ? wide : _mm256_add_epi32(wide, _mm256_loadu_si256(sums)));
}

FLASH_AVX2 static void
sums_avx2(const FlashFastscan *fastscan, const uint8_t (*signs)[FLASH_BLOCK_ROWS], int32_t *sums)
{
	for (size_t start = 0; start < fastscan->bytes; start += BYTES_PER_ROUND)
	{
		size_t end = FLASH_MIN(fastscan->bytes, start + BYTES_PER_ROUND);
		__m256i even = _mm256_setzero_si256();
		__m256i odd = _mm256_setzero_si256();
		__m256i pairs[2];

		/* 'even' also accumulates the odd rows in its high bytes.  They are subtracted below. */
		for (size_t j = start; j < end; j += 2)
		{
			__m256i sum =
				_mm256_add_epi8(look_up(fastscan, signs, j), look_up(fastscan, signs, j + 1));

			__builtin_prefetch((const void *) ((uintptr_t) signs[j] + NEAR_DISTANCE));
			even = _mm256_add_epi16(even, sum);
			odd = _mm256_add_epi16(odd, _mm256_srli_epi16(sum, 8));
		}
		even = _mm256_sub_epi16(even, _mm256_slli_epi16(odd, 8));

		pairs[0] = _mm256_unpacklo_epi16(even, odd); /* rows 0 to 7, and 16 to 23 */
		pairs[1] = _mm256_unpackhi_epi16(even, odd);
		for (int i = 0; i < 2; i++)
		{
			add_sums((__m256i *) sums + i, _mm256_castsi256_si128(pairs[i]), start == 0);
			add_sums((__m256i *) sums + i + 2, _mm256_extracti128_si256(pairs[i], 1), start == 0);
		}
	}
}

/* Both lookups of bytes j and j + 1, whose four tables fill a register, a byte to a half. */
FLASH_VBMI FLASH_INLINE __m512i
look_up_two(const FlashFastscan *fastscan, const uint8_t (*signs)[FLASH_BLOCK_ROWS], size_t j)
{
	__m512i tables = _mm512_loadu_si512(fastscan->entries + 2 * j * FLASH_FASTSCAN_ENTRIES);
	__m512i bytes = _mm512_loadu_si512(signs[j]);
	__m512i nibble = _mm512_set1_epi8(15);
	__m512i low = _mm512_inserti64x4(_mm512_setzero_si512(), _mm256_set1_epi8(32), 1);
	__m512i high = low | _mm512_set1_epi8(16);

	return _mm512_add_epi8(
		_mm512_permutexvar_epi8((bytes & nibble) | low, tables),
		_mm512_permutexvar_epi8((_mm512_srli_epi16(bytes, 4) & nibble) | high, tables));
}

FLASH_VBMI FLASH_INLINE __m512i
add_halves(__m512i sums)
{
	return _mm512_cvtepu16_epi32(
		_mm256_add_epi16(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1)));
}

FLASH_VBMI static void
sums_vbmi(const FlashFastscan *fastscan, const uint8_t (*signs)[FLASH_BLOCK_ROWS], int32_t *sums)
{
	__m512i turns = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
	__m512i all_even = _mm512_setzero_si512();
	__m512i all_odd = _mm512_setzero_si512();

	for (size_t start = 0; start < fastscan->bytes; start += BYTES_PER_ROUND)
	{
		size_t end = FLASH_MIN(fastscan->bytes, start + BYTES_PER_ROUND);
		__m512i even = _mm512_setzero_si512();
		__m512i odd = _mm512_setzero_si512();

		for (size_t j = start; j < end; j += 4)
		{
			__m512i sum = _mm512_add_epi8(look_up_two(fastscan, signs, j),
										  look_up_two(fastscan, signs, j + 2));

			even = _mm512_add_epi16(even, sum);
			odd = _mm512_add_epi16(odd, _mm512_srli_epi16(sum, 8));
		}
		even = _mm512_sub_epi16(even, _mm512_slli_epi16(odd, 8));
		all_even = _mm512_add_epi32(all_even, add_halves(even));
		all_odd = _mm512_add_epi32(all_odd, add_halves(odd));
	}

	_mm512_storeu_si512(sums, _mm512_permutex2var_epi32(all_even, turns, all_odd));
	turns = _mm512_add_epi32(turns, _mm512_set1_epi32(8));
	_mm512_storeu_si512(sums + 16, _mm512_permutex2var_epi32(all_even, turns, all_odd));
}

/* Four perfect shuffles transpose 16 by 16 bytes, in both halves of the registers. */
FLASH_AVX2 static void
interleave_avx2(const uint8_t *const *codes, size_t bytes, uint8_t (*signs)[FLASH_BLOCK_ROWS])
{
	for (size_t start = 0; start < bytes; start += 16)
	{
		__m256i x[5][16];

#pragma GCC unroll 16
		for (int i = 0; i < 16; i++)
			x[0][i] = _mm256_loadu2_m128i((const __m128i *) (codes[i + 16] + start),
										  (const __m128i *) (codes[i] + start));
#pragma GCC unroll 32
		for (size_t step = 0; step < 32; step++)
		{
			size_t from = step / 8;
			size_t i = step % 8;

			x[from + 1][2 * i] = _mm256_unpacklo_epi8(x[from][i], x[from][i + 8]);
			x[from + 1][2 * i + 1] = _mm256_unpackhi_epi8(x[from][i], x[from][i + 8]);
		}
#pragma GCC unroll 16
		for (int i = 0; i < 16; i++)
			_mm256_storeu_si256((__m256i *) signs[start + i], x[4][i]);
	}
}

#endif

void
flash_fastscan_sums(const FlashFastscan *fastscan, const uint8_t (*signs)[FLASH_BLOCK_ROWS],
					int32_t *sums)
{
#ifdef __x86_64__
	if (FLASH_HAS_AVX512("vbmi"))
	{
		sums_vbmi(fastscan, signs, sums);
		return;
	}
	if (flash_simd >= FLASH_SIMD_AVX2)
	{
		sums_avx2(fastscan, signs, sums);
		return;
	}
#endif
	sums_plain(fastscan, signs, sums);
}

void
flash_interleave(const FlashHash *const *hashes, uint32_t count, size_t bytes,
				 uint8_t (*signs)[FLASH_BLOCK_ROWS])
{
	const uint8_t *codes[FLASH_BLOCK_ROWS];

	for (uint32_t row = 0; row < FLASH_BLOCK_ROWS; row++)
		codes[row] = hashes[row < count ? row : 0]->code;

#ifdef __x86_64__
	if (flash_simd >= FLASH_SIMD_AVX2)
	{
		interleave_avx2(codes, bytes, signs);
		return;
	}
#endif
	for (size_t j = 0; j < bytes; j++)
		for (int row = 0; row < FLASH_BLOCK_ROWS; row++)
			signs[j][row] = codes[row][j];
}
