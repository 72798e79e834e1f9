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
#include "core/values/distance.h"

/* The operand, like a multiplied level, is less than 2^14, so that differences fit 16 bits. */
#define OPERAND_TOP 16383

/* A packed level is a multiple of this. */
#define PACKED_STRIDE 16

/* The least step, with which every unit is still a normal float. */
#define LEAST_STEP 0x1p-96

/* Covers the roundings in adding up an error, and in subtracting it. */
#define ERROR_ROUNDING 1e-6

#define SUM_LANES 16

static bool
is_short(const FlashShape *shape)
{
	return shape->dimensions <= FLASH_MAX_FLOAT_CODE;
}

static size_t
scalar_code_size(const FlashShape *shape)
{
	return is_short(shape) ? flash_round_up(shape->dimensions, FLASH_FLOAT_LANES) * sizeof(float)
						   : flash_dense_code_size(shape);
}

static size_t
scalar_operand_size(const FlashShape *shape, uint32_t count)
{
	return is_short(shape) ? scalar_code_size(shape) : flash_dense_width(shape) * sizeof(int16_t);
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

/* Adds up numbers in a fixed order, which vector instructions can keep. */
FLASH_INLINE double
add_up(const float *numbers, size_t width)
{
	double lanes[SUM_LANES] = {0};
	double sum = 0;

	for (size_t first = 0; first < width; first += SUM_LANES)
		for (size_t lane = 0; lane < SUM_LANES; lane++)
			lanes[lane] += fabsf(numbers[first + lane]);
	for (size_t lane = 0; lane < SUM_LANES; lane++)
		sum += lanes[lane];
	return sum;
}

/* The greatest absolute value.  The bits of those have the same order as their values. */
FLASH_INLINE float
peak_of(const FlashValue *value)
{
	int32_t peak = 0;

	for (size_t i = 0; i < value->count; i++)
		peak = FLASH_MAX(peak, (int32_t) flash_float_bits(fabsf(value->numbers[i])));
	return flash_float_from_bits(peak);
}

/* Sets all of a hash but its code.  What rounding leaves of a float is a float, so that is exact.
 */
FLASH_INLINE void
find_levels(const FlashValue *value, size_t width, int stride, uint8_t *restrict levels,
			FlashHash *hash)
{
	float numbers[FLASH_MAX_WIDTH];
	int zero = 0;
	double step;

	memcpy(numbers, value->numbers, value->count * sizeof(float));
	memset(numbers + value->count, 0, (width - value->count) * sizeof(float));
	for (size_t i = 0; i < width; i++)
		zero |= numbers[i] < 0 ? FLASH_SCALAR_ZERO : 0;
	step = step_for(peak_of(value), UINT8_MAX + 1 - stride - zero);
	hash->norm = flash_stored_norm(add_up(numbers, width));
	hash->scale = (float) ((zero > 0 ? -step : step) / FLASH_NORM_UNIT);

	for (size_t i = 0; i < width; i++)
	{
		int level = flash_round(numbers[i] * (float) (1 / (step * stride))) * stride;

		levels[i] = (uint8_t) (zero + level);
		numbers[i] = (float) (numbers[i] - level * step);
	}
	hash->error = stored_error(add_up(numbers, width));
}

FLASH_SIMD_VARIANTS(void, find_levels,
					(const FlashValue *value, size_t width, int stride, uint8_t *levels,
					 FlashHash *hash),
					find_levels(value, width, stride, levels, hash))

static void
keep_floats(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	float numbers[FLASH_MAX_FLOAT_CODE] = {0};

	memcpy(numbers, value->numbers, value->count * sizeof(float));
	*hash = (FlashHash){flash_stored_norm(add_up(numbers, FLASH_MAX_FLOAT_CODE))};
	memcpy(hash->code, numbers, scalar_code_size(shape));
}

static void
scalar_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	uint32_t width = flash_dense_width(shape);
	bool is_packed = flash_dense_is_packed(width);
	uint8_t levels[FLASH_MAX_WIDTH];

	if (is_short(shape))
	{
		keep_floats(shape, value, hash);
		return;
	}
	FLASH_SIMD_PICK(find_levels)
	(value, width, is_packed ? PACKED_STRIDE : 1, is_packed ? levels : hash->code, hash);
	for (size_t i = 0; is_packed && i < width / 2; i++)
		hash->code[i] = levels[i] / PACKED_STRIDE | levels[i + width / 2];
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
decode_floats(const FlashShape *shape, const void *code, float *numbers)
{
	memset(numbers, 0, FLASH_MAX_FLOAT_CODE * sizeof(float));
	memcpy(numbers, code, scalar_code_size(shape));
	for (size_t i = 0; i < FLASH_MAX_FLOAT_CODE; i++)
		numbers[i] *= (float) (1 / FLASH_NORM_UNIT);
}

static void
decode_levels(const FlashHash *hash, size_t width, float *restrict numbers)
{
	uint8_t buffer[FLASH_MAX_WIDTH];
	const uint8_t *levels = levels_of(hash, width, buffer);
	int zero = flash_scalar_unit(0, hash->scale).zero;
	float step = fabsf(hash->scale);

	for (size_t i = 0; i < width; i++)
		numbers[i] = (float) (levels[i] - zero) * step;
}

void
flash_scalar_decode(const FlashShape *shape, const FlashHash *hash, float *numbers)
{
	if (is_short(shape))
		decode_floats(shape, hash->code, numbers);
	else
		decode_levels(hash, flash_dense_width(shape), numbers);
}

void
flash_scalar_decode_query(const FlashQuery *query, float *restrict numbers)
{
	const int16_t *operand = query->operand;
	size_t width = flash_dense_width(&query->shape);

	if (is_short(&query->shape))
		decode_floats(&query->shape, query->operand, numbers);
	else
		for (size_t i = 0; i < width; i++)
			numbers[i] = (float) operand[i] * query->terms.scale;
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
scalar_prepare_hash(FlashQuery *query)
{
	uint32_t width = flash_dense_width(&query->shape);
	uint8_t buffer[FLASH_MAX_WIDTH];
	const uint8_t *levels = levels_of(query->hash, width, buffer);
	FlashScalarUnit common = flash_scalar_unit(0, query->hash->scale);
	int16_t *operand = query->operand;

	if (is_short(&query->shape))
		memcpy(operand, query->hash->code, query->operand_size);
	else
		for (size_t i = 0; i < width; i++)
			operand[i] = (int16_t) ((levels[i] - common.zero) * (1 << FLASH_SCALAR_FRACTION_BITS));
	set_terms(query, common.unit, query->hash->error);
}

static void
scalar_prepare(FlashQuery *query, const FlashValue *value)
{
	int16_t *operand = memset(query->operand, 0, query->operand_size);
	double unit = step_for(peak_of(value), OPERAND_TOP);

	scalar_hash(&query->shape, value, query->hash);
	if (is_short(&query->shape))
	{
		scalar_prepare_hash(query);
		return;
	}
	for (size_t i = 0; i < value->count; i++)
		operand[i] = (int16_t) flash_round(value->numbers[i] * (float) (1 / unit));
	set_terms(query, (float) (unit / FLASH_NORM_UNIT), 0);
}

static float
bound_floats(const FlashQuery *query, const FlashHash *hash)
{
	const float *operand = query->operand;
	const float *numbers = (const float *) hash->code;
	float sums[FLASH_FLOAT_LANES] = {0};

	for (size_t first = 0; first < query->operand_size / sizeof(float); first += FLASH_FLOAT_LANES)
		for (size_t lane = 0; lane < FLASH_FLOAT_LANES; lane++)
			sums[lane] +=
				fabsf(FLASH_FLOAT_DIFFERENCE(numbers[first + lane], operand[first + lane]));
	return flash_float_code_bound((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

FLASH_INLINE int
sum_differences_plain(const uint8_t *levels, const int16_t *operand, size_t width,
					  FlashScalarUnit common)
{
	int sum = 0;

	for (size_t i = 0; i < width; i++)
	{
		int level = (levels[i] - common.zero) * (1 << FLASH_SCALAR_FRACTION_BITS);

		sum += __builtin_abs((level >> common.row_shift) - (operand[i] >> common.query_shift));
	}
	return sum;
}

#ifdef __x86_64__

/* Unless the row is far smaller than the query, its two shifts and its zero fold into one. */
FLASH_AVX2 FLASH_INLINE int
sum_differences_avx2(const uint8_t *levels, const int16_t *operand, size_t width,
					 FlashScalarUnit common)
{
	int left_shift = FLASH_SCALAR_FRACTION_BITS - common.row_shift;
	__m256i factor = _mm256_set1_epi16((int16_t) (1 << FLASH_MAX(left_shift, 0)));
	__m256i zero = _mm256_set1_epi16((int16_t) common.zero);
	__m128i row_shift = _mm_cvtsi32_si128(FLASH_MAX(-left_shift, 0));
	__m128i query_shift = _mm_cvtsi32_si128(common.query_shift);
	__m256i sums = _mm256_setzero_si256();
	__m128i half;

#pragma GCC unroll 4
	for (size_t i = 0; i < width; i += 16)
	{
		__m256i row = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *) (levels + i)));
		__m256i own = _mm256_loadu_si256((const __m256i *) (operand + i));

		row = _mm256_sub_epi16(row, zero);
		row = left_shift >= 0 ? _mm256_mullo_epi16(row, factor) : _mm256_sra_epi16(row, row_shift);
		if (common.query_shift > 0)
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
									  flash_scalar_unit(terms.scale, hash->scale));                \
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
	if (is_short(&query->shape))
		for (uint32_t row = 0; row < count; row++)
			dissimilarities[row] = bound_floats(query, hashes[row]);
	else if (flash_simd >= FLASH_SIMD_AVX2)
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
	float numbers[FLASH_MAX_WIDTH];
	float mean[FLASH_MAX_WIDTH];

	memset(mean, 0, width * sizeof(float));
	for (uint32_t row = 0; row < count; row++)
	{
		flash_scalar_decode(shape, hashes[row], numbers);
		for (size_t i = 0; i < width; i++)
			mean[i] += numbers[i] * (1 / (float) count);
	}
	for (size_t i = 0; i < width; i++)
		mean[i] = flash_clamp(mean[i] * (float) FLASH_NORM_UNIT, -FLT_MAX, FLT_MAX);
	scalar_hash(shape, &(FlashValue){shape->dimensions, mean}, centre);
	centre->error = 0;
}

/* The unit is a power of two, so the result has the same bits as the operator's. */
static double
scalar_measure(const FlashShape *shape, FlashMetric metric, const FlashHash *row,
			   const FlashHash *query)
{
	float numbers[2][FLASH_MAX_WIDTH];

	if (is_short(shape))
		return flash_dense_l1((const float *) row->code, (const float *) query->code,
							  (int) shape->dimensions);
	if (row->error != 0 || query->error != 0)
		return NAN;
	flash_scalar_decode(shape, row, numbers[0]);
	flash_scalar_decode(shape, query, numbers[1]);
	return flash_dense_l1(numbers[0], numbers[1], (int) shape->dimensions) * FLASH_NORM_UNIT;
}

const FlashFamily flash_scalar_family = {
	.name = "vectors under the L1 distance",
	.max_dimensions = FLASH_MAX_WIDTH,
	.hash_bits = 1,
	.first_wanted = 16,
	.join_extra_wanted = 10,
	.code_size = scalar_code_size,
	.operand_size = scalar_operand_size,
	.hash = scalar_hash,
	.prepare = scalar_prepare,
	.bound_codes = scalar_bound_codes,
	.prepare_hash = scalar_prepare_hash,
	.find_centre = scalar_find_centre,
	.measure = scalar_measure,
};
