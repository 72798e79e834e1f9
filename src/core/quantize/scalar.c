/*
 * scalar.c
 *	  The functions for dense vectors under the L1 distance.
 */
#include "core/quantize/scalar.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/dense.h"
#include "core/quantize/family.h"

/* The operand, like a multiplied level, is less than 2^14, so that differences fit 16 bits. */
#define OPERAND_TOP 16383

/* A packed level is a multiple of this. */
#define PACKED_STRIDE 16

/* The least step, with which every unit is still a normal float. */
#define LEAST_STEP 0x1p-96

/* Covers the roundings in adding up an error, and in subtracting it. */
#define ERROR_ROUNDING 1e-6

static size_t
scalar_operand_size(const FlashShape *shape, uint32_t count)
{
	return flash_dense_width(shape) * sizeof(int16_t);
}

/* The least power of two of which 'top' multiples reach the peak. */
static double
step_for(double peak, double top)
{
	int exponent;
	double fraction = frexp(fmax(peak / top, LEAST_STEP), &exponent);

	return ldexp(fraction > 0.5 ? 1 : 0.5, exponent);
}

static float
stored_error(double error)
{
	return flash_stored_norm(error * (1 + ERROR_ROUNDING));
}

static void
scalar_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	uint32_t width = flash_dense_width(shape);
	bool is_packed = flash_dense_is_packed(width);
	int stride = is_packed ? PACKED_STRIDE : 1;
	uint8_t buffer[FLASH_MAX_WIDTH];
	uint8_t *levels = is_packed ? buffer : hash->code;
	float least = 0;
	float peak = 0;
	double norm = 0;
	double error = 0;

	for (uint32_t i = 0; i < value->count; i++)
	{
		least = FLASH_MIN(least, value->numbers[i]);
		peak = FLASH_MAX(peak, fabsf(value->numbers[i]));
		norm += fabsf(value->numbers[i]);
	}

	int zero = least < 0 ? FLASH_SCALAR_ZERO : 0;
	double step = step_for(peak, UINT8_MAX + 1 - stride - zero);
	double factor = 1 / (step * stride);

	memset(levels, zero, width);
	for (uint32_t i = 0; i < value->count; i++)
	{
		int level = flash_round((float) (value->numbers[i] * factor)) * stride;

		levels[i] = (uint8_t) (zero + level);
		error += fabs(value->numbers[i] - level * step);
	}
	for (size_t i = 0; is_packed && i < width / 2; i++)
		hash->code[i] = levels[i] / PACKED_STRIDE | levels[i + width / 2];

	hash->norm = flash_stored_norm(norm);
	hash->scale = (float) ((zero > 0 ? -step : step) / FLASH_NORM_UNIT);
	hash->error = stored_error(error);
}

/* A code as one byte a coordinate: the code itself, or 'buffer' if it had to be unpacked. */
static const uint8_t *
levels_of(const FlashHash *hash, uint32_t width, uint8_t *restrict buffer)
{
	if (!flash_dense_is_packed(width))
		return hash->code;

	for (size_t i = 0; i < width / 2; i++)
	{
		buffer[i] = (uint8_t) (hash->code[i] * PACKED_STRIDE);
		buffer[i + width / 2] = hash->code[i] & ~(PACKED_STRIDE - 1);
	}
	return buffer;
}

static void
set_terms(FlashQuery *query, float scale, float error)
{
	query->terms.scale = scale;
	query->terms.error = error;
	query->terms.bias = (float) (FLASH_SCALAR_SLACK * query->shape.dimensions);
	query->terms.spread = 1;
}

static void
scalar_prepare(FlashQuery *query, const FlashValue *value)
{
	int16_t *operand = memset(query->operand, 0, query->operand_size);
	float peak = 0;
	double unit;

	scalar_hash(&query->shape, value, query->hash);
	for (uint32_t i = 0; i < value->count; i++)
		peak = FLASH_MAX(peak, fabsf(value->numbers[i]));
	unit = step_for(peak, OPERAND_TOP);
	for (uint32_t i = 0; i < value->count; i++)
		operand[i] = (int16_t) flash_round((float) (value->numbers[i] * (1 / unit)));
	set_terms(query, (float) (unit / FLASH_NORM_UNIT), 0);
}

static void
scalar_prepare_hash(FlashQuery *query)
{
	uint32_t width = flash_dense_width(&query->shape);
	uint8_t buffer[FLASH_MAX_WIDTH];
	const uint8_t *levels = levels_of(query->hash, width, buffer);
	FlashScalarGrid grid = flash_scalar_grid(0, query->hash->scale);
	int16_t *operand = query->operand;

	for (size_t i = 0; i < width; i++)
		operand[i] = (int16_t) ((levels[i] - grid.zero) * (1 << FLASH_SCALAR_FRACTION_BITS));
	set_terms(query, grid.unit, query->hash->error);
}

FLASH_INLINE int
sum_differences_plain(const uint8_t *levels, const int16_t *operand, size_t width,
					  FlashScalarGrid grid)
{
	int sum = 0;

	for (size_t i = 0; i < width; i++)
	{
		int level = (levels[i] - grid.zero) * (1 << FLASH_SCALAR_FRACTION_BITS);

		sum += __builtin_abs((level >> grid.row_shift) - (operand[i] >> grid.query_shift));
	}
	return sum;
}

#ifdef __x86_64__

/* Unless the row is far smaller than the query, its two shifts and its zero fold into one. */
FLASH_AVX2 FLASH_INLINE int
sum_differences_avx2(const uint8_t *levels, const int16_t *operand, size_t width,
					 FlashScalarGrid grid)
{
	int left_shift = FLASH_SCALAR_FRACTION_BITS - grid.row_shift;
	__m256i factor = _mm256_set1_epi16((int16_t) (1 << FLASH_MAX(left_shift, 0)));
	__m256i zero = _mm256_set1_epi16((int16_t) grid.zero);
	__m128i row_shift = _mm_cvtsi32_si128(FLASH_MAX(-left_shift, 0));
	__m128i query_shift = _mm_cvtsi32_si128(grid.query_shift);
	__m256i sums = _mm256_setzero_si256();
	__m128i half;

#pragma GCC unroll 4
	for (size_t i = 0; i < width; i += 16)
	{
		__m256i row = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *) (levels + i)));
		__m256i own = _mm256_loadu_si256((const __m256i *) (operand + i));

		row = _mm256_sub_epi16(row, zero);
		row = left_shift >= 0 ? _mm256_mullo_epi16(row, factor) : _mm256_sra_epi16(row, row_shift);
		if (grid.query_shift > 0)
			own = _mm256_sra_epi16(own, query_shift);
		row = _mm256_abs_epi16(_mm256_sub_epi16(row, own));
		sums = _mm256_add_epi32(sums, _mm256_madd_epi16(row, _mm256_set1_epi16(1)));
	}
	half = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
	half = _mm_add_epi32(half, _mm_unpackhi_epi64(half, half));
	return _mm_cvtsi128_si32(half) + _mm_extract_epi32(half, 1);
}

#endif

#define DEFINE_BOUND_CODES(name, sum_differences)                                                  \
	static void name(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,      \
					 float *dissimilarities)                                                       \
	{                                                                                              \
		uint32_t width = flash_dense_width(&query->shape);                                         \
		FlashTerms terms = query->terms;                                                           \
		uint8_t buffer[FLASH_MAX_WIDTH];                                                           \
                                                                                                   \
		for (uint32_t row = 0; row < count; row++)                                                 \
		{                                                                                          \
			const FlashHash *hash = hashes[row];                                                   \
			int sum = sum_differences(levels_of(hash, width, buffer), query->operand, width,       \
									  flash_scalar_grid(terms.scale, hash->scale));                \
                                                                                                   \
			dissimilarities[row] = flash_scalar_bound(&terms, sum, hash->scale, hash->error);      \
		}                                                                                          \
	}

DEFINE_BOUND_CODES(bound_codes_plain, sum_differences_plain)

#ifdef __x86_64__
FLASH_AVX2
DEFINE_BOUND_CODES(bound_codes_avx2, sum_differences_avx2)
#else
#define bound_codes_avx2 bound_codes_plain
#endif

static void
scalar_bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
				   float *dissimilarities)
{
	if (flash_simd >= FLASH_SIMD_AVX2)
		bound_codes_avx2(query, hashes, count, dissimilarities);
	else
		bound_codes_plain(query, hashes, count, dissimilarities);
}

/* The centre is the code of the mean.  Being any point that will do, it has no error. */
static void
scalar_find_centre(const FlashShape *shape, const FlashHash *const *hashes, uint32_t count,
				   FlashHash *centre)
{
	uint32_t width = flash_dense_width(shape);
	uint8_t buffer[FLASH_MAX_WIDTH];
	float mean[FLASH_MAX_WIDTH];

	memset(mean, 0, width * sizeof(float));
	for (uint32_t row = 0; row < count; row++)
	{
		const uint8_t *levels = levels_of(hashes[row], width, buffer);
		int zero = flash_scalar_grid(0, hashes[row]->scale).zero;
		float factor = fabsf(hashes[row]->scale) / (float) count;

		for (size_t i = 0; i < width; i++)
			mean[i] += (float) (levels[i] - zero) * factor;
	}
	for (size_t i = 0; i < width; i++)
		mean[i] = flash_clamp(mean[i] * (float) FLASH_NORM_UNIT, -FLT_MAX, FLT_MAX);
	scalar_hash(shape, &(FlashValue){shape->dimensions, mean}, centre);
	centre->error = 0;
}

const FlashFamily flash_scalar_family = {
	.name = "vectors under the L1 distance",
	.max_dimensions = FLASH_MAX_WIDTH,
	.hash_bits = 1,
	.first_wanted = 20,
	.join_extra_wanted = 10,
	.code_size = flash_dense_code_size,
	.operand_size = scalar_operand_size,
	.hash = scalar_hash,
	.prepare = scalar_prepare,
	.bound_codes = scalar_bound_codes,
	.prepare_hash = scalar_prepare_hash,
	.find_centre = scalar_find_centre,
};
