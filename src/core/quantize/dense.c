/*
 * dense.c
 *	  The functions for dense vectors.  A code is a scalar quantisation of the rotated direction.
 */
#include "core/quantize/dense.h"

#include <float.h>
#include <string.h>

#include "core/quantize/bound.h"
#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/util/random.h"

#define LANES 16

/* The length of a query's operand, a vector of int16.  Its product with any code fits 32 bits. */
#define OPERAND_NORM 32000.0F

/* Covers the rounding in a rotation. */
#define DIRECTION_ROUNDING 1e-5F

/* Codes are much finer than signatures, so their bounds can afford this many more deviations. */
#define EXTRA_DEVIATIONS 1.25

size_t
flash_dense_code_size(const FlashShape *shape)
{
	uint32_t width = flash_dense_width(shape);

	return flash_dense_is_packed(width) ? width / 2 : width;
}

static size_t
dense_operand_size(const FlashShape *shape, uint32_t count)
{
	return flash_dense_width(shape) * sizeof(int16_t);
}

/* The sum of the squares of x - y, or of x if y is NULL. */
FLASH_INLINE float
sum_squares(const float *x, const float *y, uint32_t width)
{
	float sums[LANES] = {0};
	float total = 0;

	for (size_t i = 0; i < width; i += LANES)
	{
#pragma omp simd
		for (size_t lane = 0; lane < LANES; lane++)
		{
			float term = y ? x[i + lane] - y[i + lane] : x[i + lane];

			sums[lane] += term * term;
		}
	}
	for (size_t lane = 0; lane < LANES; lane++)
		total += sums[lane];
	return total;
}

FLASH_INLINE float
normalise(const FlashValue *value, uint32_t width, float *unit)
{
	double sums[LANES] = {0};
	double norm = 0;
	double inverse;

	memcpy(unit, value->numbers, value->count * sizeof(float));
	memset(unit + value->count, 0, (width - value->count) * sizeof(float));
	for (size_t i = 0; i < width; i += LANES)
		for (size_t lane = 0; lane < LANES; lane++)
			sums[lane] += (double) unit[i + lane] * unit[i + lane];
	for (size_t lane = 0; lane < LANES; lane++)
		norm += sums[lane];
	if (norm == 0)
		return 0;

	norm = sqrt(norm);
	inverse = 1 / norm;
	for (size_t i = 0; i < width; i++)
		unit[i] = (float) (unit[i] * inverse);
	return (float) fmax(norm / FLASH_NORM_UNIT, FLT_MIN);
}

FLASH_INLINE FlashCodeSums
quantise(const float *x, uint32_t width, float top_level, int8_t *restrict levels)
{
	FlashCodeSums sums = {0};
	float peaks[LANES] = {0};
	float peak = 0;
	float factor;

	for (size_t i = 0; i < width; i += LANES)
		for (size_t lane = 0; lane < LANES; lane++)
			peaks[lane] = FLASH_MAX(peaks[lane], fabsf(x[i + lane]));
	for (size_t lane = 0; lane < LANES; lane++)
		peak = FLASH_MAX(peak, peaks[lane]);
	factor = peak > 0 ? top_level / peak : 0;

	for (size_t i = 0; i < width; i++)
	{
		float scaled = x[i] * factor;
		int32_t level = flash_round(scaled);
		int32_t residual = flash_round((scaled - (float) level) * FLASH_RESIDUAL_STEPS);

		levels[i] = (int8_t) level;
		sums.levels += (uint32_t) (level * level);
		sums.residuals += (uint32_t) (residual * residual);
	}
	return sums;
}

FLASH_INLINE void
encode(const float *direction, uint32_t width, FlashHash *hash)
{
	FlashCodeSums sums;

	if (flash_dense_is_packed(width))
	{
		int8_t levels[FLASH_MAX_WIDTH];

		sums = quantise(direction, width, FLASH_PACKED_OFFSET - 1, levels);
		for (size_t i = 0; i < width / 2; i++)
			hash->code[i] = (uint8_t) ((levels[i] + FLASH_PACKED_OFFSET) |
									   (levels[i + width / 2] + FLASH_PACKED_OFFSET) << 4);
	}
	else
		sums = quantise(direction, width, INT8_MAX, (int8_t *) hash->code);
	flash_dense_finish(hash, width, sums);
}

FLASH_INLINE void
subtract_centroid(const FlashHash *hash, uint32_t width, const float *centroid,
				  float *restrict result)
{
	int8_t buffer[FLASH_MAX_WIDTH];
	const int8_t *levels = flash_dense_levels(hash, width, buffer);

	for (size_t i = 0; i < width; i++)
		result[i] = (float) levels[i] * hash->scale - centroid[i];
}

FLASH_INLINE void
bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
			float *dissimilarities)
{
	const FlashTerms *terms = &query->terms;
	const int16_t *operand = query->operand;
	uint32_t width = flash_dense_width(&query->shape);
	int8_t buffer[FLASH_MAX_WIDTH];

	for (uint32_t row = 0; row < count; row++)
	{
		const int8_t *levels = flash_dense_levels(hashes[row], width, buffer);
		int32_t product = 0;

		for (size_t i = 0; i < width; i++)
			product += operand[i] * (int16_t) levels[i];
		dissimilarities[row] =
			flash_product_bound(terms, product, hashes[row]->scale, hashes[row]->error);
	}
}

FLASH_SIMD_VARIANTS(float, sum_squares, (const float *x, const float *y, uint32_t width),
					return y ? sum_squares(x, y, width) : sum_squares(x, NULL, width))
FLASH_SIMD_VARIANTS(float, normalise, (const FlashValue *value, uint32_t width, float *unit),
					return normalise(value, width, unit))
FLASH_SIMD_VARIANTS(void, encode, (const float *direction, uint32_t width, FlashHash *hash),
					encode(direction, width, hash))
FLASH_SIMD_VARIANTS(void, subtract_centroid,
					(const FlashHash *hash, uint32_t width, const float *centroid, float *result),
					subtract_centroid(hash, width, centroid, result))
FLASH_SIMD_VARIANTS(void, bound_codes,
					(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
					 float *dissimilarities),
					bound_codes(query, hashes, count, dissimilarities))

float
flash_sum_squares(const float *x, uint32_t width)
{
	return FLASH_SIMD_PICK(sum_squares)(x, NULL, width);
}

float
flash_squared_distance(const float *a, const float *b, uint32_t width)
{
	return FLASH_SIMD_PICK(sum_squares)(a, b, width);
}

float
flash_dense_normalise(const FlashValue *value, uint32_t width, float *unit)
{
	return FLASH_SIMD_PICK(normalise)(value, width, unit);
}

void
flash_dense_finish(FlashHash *hash, uint32_t width, FlashCodeSums sums)
{
	double scale = sums.levels > 0 ? 1 / sqrt(sums.levels) : 0;
	double sine = (sqrt(sums.residuals) + sqrt(width) / 2) / FLASH_RESIDUAL_STEPS * scale;

	hash->scale = (float) scale;
	hash->error = (float) (2 * sin(asin(fmin(sine, 1)) / 2)) + DIRECTION_ROUNDING;
}

void
flash_dense_residual(const FlashHash *hash, uint32_t width, const float *centroid, float *residual)
{
	FLASH_SIMD_PICK(subtract_centroid)(hash, width, centroid, residual);
}

/* Hashes a value, and leaves its rotated direction. */
static void
hash_direction(const FlashShape *shape, const FlashValue *value, FlashHash *hash, float *direction)
{
	uint32_t width = flash_dense_width(shape);

	hash->norm = flash_dense_normalise(value, width, direction);
	flash_rotate(direction, width, shape->seed);
	FLASH_SIMD_PICK(encode)(direction, width, hash);
}

static void
dense_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	float direction[FLASH_MAX_WIDTH];

	hash_direction(shape, value, hash, direction);
}

static void
dense_widen_bounds(FlashTerms *terms, uint32_t width, float norm, double miss, double deviations)
{
	terms->bias = miss > 0 ? 0.52F : 0;
	terms->spread = (float) fmin(1, (deviations + EXTRA_DEVIATIONS) / sqrt(width));
}

static void
dense_prepare(FlashQuery *query, const FlashValue *value)
{
	FlashTerms *terms = &query->terms;
	uint32_t width = flash_dense_width(&query->shape);
	int16_t *operand = query->operand;
	int32_t squares = 0;

	query->direction = flash_alloc(width * sizeof(float));
	hash_direction(&query->shape, value, query->hash, query->direction);

	for (size_t i = 0; i < width; i++)
	{
		operand[i] = (int16_t) flash_round(query->direction[i] * OPERAND_NORM);
		squares += operand[i] * operand[i];
	}
	terms->scale = squares > 0 ? (float) (1 / sqrt(squares)) : 0;
	terms->error = sqrtf((float) width) / 2 / OPERAND_NORM + DIRECTION_ROUNDING;
	dense_widen_bounds(terms, width, query->hash->norm, query->miss, query->deviations);
}

void
flash_dense_make_exact(FlashQuery *query)
{
	query->miss = 0;
	query->deviations = flash_deviations(&query->shape, 1);
	dense_widen_bounds(&query->terms, flash_dense_width(&query->shape), query->hash->norm,
					   query->miss, query->deviations);
}

static void
dense_bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
				  float *dissimilarities)
{
	FLASH_SIMD_PICK(bound_codes)(query, hashes, count, dissimilarities);
}

/*
 * The tables need more projections than a short code has coordinates.  The code is rotated already,
 * so its groups of coordinates are rotated again in turn, each time with other random signs, until
 * there are enough.
 */
static void
dense_table_keys(const FlashKeyScheme *scheme, const FlashHash *hash, const float *direction,
				 FlashTableKeys *keys)
{
	uint32_t width = flash_dense_width(&scheme->shape);
	uint32_t count = scheme->tables * scheme->hashes;
	float residual[FLASH_MAX_WIDTH];

	flash_dense_residual(hash, width, scheme->mean, residual);
	for (uint32_t i = 0; i < count; i += FLASH_GROUP)
		flash_rotate_group(residual + i % width,
						   flash_random(scheme->shape.seed, FLASH_STREAM_PROJECTION, i),
						   keys->projections + i);

	keys->radius = sqrtf(flash_sum_squares(residual, width));
	keys->error = hash->error;
	flash_keys_from_signs(scheme, keys);
}

/*
 * A row within a given chord of the query is within a certain angle of it, as seen from the rows'
 * mean.  The row's projections are then the query's plus normal noise, which grows with the tangent
 * of that angle.
 */
static void
dense_flip_chances(const FlashKeyScheme *scheme, const FlashTableKeys *query, double dissimilarity,
				   float *chances)
{
	double chord = sqrt(2 * dissimilarity + pow(query->error + scheme->max_error, 2));
	double side = sqrt(fmax(0, (double) query->radius * query->radius - chord * chord));
	double noise = chord / side * query->radius / sqrt(flash_dense_width(&scheme->shape));

	for (uint32_t i = 0; i < scheme->tables * scheme->hashes; i++)
		chances[i] = side > 0 ? flash_flip_chance(query->projections[i], noise) : 1;
}

const FlashFamily flash_dense_family = {
	.name = "dense vectors",
	.max_dimensions = FLASH_MAX_WIDTH,
	.has_signatures = true,
	.hash_bits = 1,
	.first_wanted = 16,
	.join_extra_wanted = 5,
	.tables = 16,
	.reservoir_size = 64,
	.code_size = flash_dense_code_size,
	.code_width = flash_dense_width,
	.operand_size = dense_operand_size,
	.hash = dense_hash,
	.prepare = dense_prepare,
	.bound_codes = dense_bound_codes,
	.table_keys = dense_table_keys,
	.flip_chances = dense_flip_chances,
	.widen_join_bounds = dense_widen_bounds,
};
