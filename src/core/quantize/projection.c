/*
 * projection.c
 *	  The functions for sparse vectors.  projection.h describes their codes.
 *
 * A row keeps only the signs of its projections.  A query keeps their magnitudes too, and is
 * compared with the signs through the lookup tables of fastscan.h.
 */
#include "core/quantize/projection.h"

#include "core/quantize/exact_bounds.h"
#include "core/quantize/family.h"
#include "core/quantize/fastscan.h"
#include "core/quantize/rotation.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "core/values/distance.h"

#define CODE_SIZE (FLASH_PROJECTIONS / 8)
#define PARTS (FLASH_PROJECTIONS >> FLASH_PART_BITS)
#define TABLES (FLASH_PROJECTIONS / FLASH_FASTSCAN_BITS)

/* Feature hashing nearly always changes a dissimilarity by less than this share of it. */
#define DISTORTION 0.08

static size_t
sparse_code_size(const FlashShape *shape)
{
	return CODE_SIZE;
}

static size_t
sparse_operand_size(const FlashShape *shape, uint32_t count)
{
	return (size_t) TABLES * FLASH_FASTSCAN_ENTRIES;
}

double
flash_projection_begin(const FlashValue *value, FlashHash *hash)
{
	double norm = sqrt(flash_dense_dot(value->numbers, value->numbers, (int) value->count));

	hash->norm = flash_stored_norm(norm);
	return norm > 0 ? FLASH_FEATURE_NORM / norm : 0;
}

/* With this scale, the product of the signs and a unit vector estimates a cosine. */
void
flash_projection_finish(FlashHash *hash, FlashProjectionSums sums)
{
	hash->scale =
		sums.magnitudes > 0 ? (float) (sqrt((double) sums.squares) / (double) sums.magnitudes) : 0;
	hash->error = 0;
}

/* The levels are in pairs: what was added to a coordinate, and what was taken from it. */
FLASH_INLINE FlashProjectionSums
project(const int32_t *levels, uint64_t seed, float *restrict rotated, uint8_t *restrict code)
{
	FlashProjectionSums sums = {0};

	for (size_t i = 0; i < FLASH_PROJECTIONS; i++)
	{
		int32_t level = levels[2 * i] - levels[2 * i + 1];

		sums.squares += (uint64_t) ((int64_t) level * level);
		rotated[i] = (float) level;
	}
	flash_rotate(rotated, FLASH_PROJECTIONS, seed);

	for (size_t i = 0; i < FLASH_PROJECTIONS; i++)
		sums.magnitudes += (uint32_t) (int32_t) fabsf(rotated[i]);
	for (size_t start = 0; start < FLASH_PROJECTIONS; start += 32)
	{
		uint32_t signs = flash_sign_bits(rotated + start);

		for (size_t byte = 0; byte < sizeof(signs); byte++)
			code[start / 8 + byte] = (uint8_t) (signs >> 8 * byte);
	}
	return sums;
}

FLASH_SIMD_VARIANTS(FlashProjectionSums, project,
					(const int32_t *levels, uint64_t seed, float *rotated, uint8_t *code),
					return project(levels, seed, rotated, code))

/*
 * Adds a feature to one coordinate of each part.  The hash's top bits pick the coordinate, the next
 * bit picks the sign, and a multiplication gives fresh bits for the next part.  A coordinate has a
 * sum for each sign, so that one shift finds the right one.
 */
static inline void
add_feature(int32_t *levels, uint64_t hashed, int32_t level)
{
#pragma GCC unroll 8
	for (size_t first = 0; first < 2 * FLASH_PROJECTIONS; first += 2 << FLASH_PART_BITS)
	{
		levels[first + (hashed >> (63 - FLASH_PART_BITS))] += level;
		hashed *= 0xbf58476d1ce4e5b9U;
	}
}

/* Hashes a value, leaves its projections, and returns their norm. */
static double
hash_projections(const FlashShape *shape, const FlashValue *value, FlashHash *hash, float *rotated)
{
	uint64_t salt = flash_element_salt(shape->seed);
	double factor = flash_projection_begin(value, hash);
	int32_t levels[2 * FLASH_PROJECTIONS] = {0};
	FlashProjectionSums sums;

	for (uint32_t i = 0; i < value->count; i++)
		add_feature(levels, flash_hash_element(value->indices[i], salt),
					flash_feature_level(value->numbers[i], factor));
	sums = FLASH_SIMD_PICK(project)(levels, shape->seed, rotated, hash->code);
	flash_projection_finish(hash, sums);
	return sqrt((double) sums.squares);
}

static void
sparse_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	float rotated[FLASH_PROJECTIONS];

	hash_projections(shape, value, hash, rotated);
}

static void
sparse_prepare(FlashQuery *query, const FlashValue *value)
{
	FlashTerms *terms = &query->terms;
	float *direction = flash_alloc(FLASH_PROJECTIONS * sizeof(float));
	double norm = hash_projections(&query->shape, value, query->hash, direction);
	float inverse = norm > 0 ? (float) (1 / norm) : 0;

	for (size_t i = 0; i < FLASH_PROJECTIONS; i++)
		direction[i] *= inverse;
	query->direction = direction;
	terms->scale = flash_fastscan_fill(direction, FLASH_PROJECTIONS, query->operand);

	if (flash_is_exact(query))
	{
		terms->bias = (float) (norm / FLASH_FEATURE_NORM) / sqrtf(PARTS * FLASH_MAX_DISTORTION);
		terms->spread = (float) flash_chance_cosine(FLASH_PROJECTIONS - 1, FLASH_EXACT_CHANCE);
	}
	else if (norm > 0)
	{
		terms->bias = 1;
		terms->spread = (float) (query->deviations / sqrt(FLASH_PROJECTIONS));
	}
}

/*
 * The variance of an estimate near c is (1 - c^2) / 4096 times the sum of two parts: a constant for
 * keeping only the signs and rounding the query, and 1 - c^2 for hashing the features.
 */
static void
sparse_bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
				   float *dissimilarities)
{
	const FlashTerms *terms = &query->terms;
	FlashFastscan fastscan = {.bytes = CODE_SIZE, .entries = query->operand};
	uint8_t signs[CODE_SIZE][FLASH_BLOCK_ROWS];
	int32_t sums[FLASH_BLOCK_ROWS];

	if (count == 0)
		return;
	flash_interleave(hashes, count, CODE_SIZE, signs);
	flash_fastscan_sums(&fastscan, signs, sums);

	if (flash_is_exact(query))
	{
		for (uint32_t row = 0; row < count; row++)
			dissimilarities[row] = flash_exact_sparse_bound(terms, sums[row], hashes[row]->scale);
		return;
	}

	for (uint32_t row = 0; row < count; row++)
	{
		int32_t centred = sums[row] - TABLES / 2 * FLASH_FASTSCAN_TOP;
		float product = (float) centred * terms->scale;
		float cosine = flash_clamp(product * hashes[row]->scale, -1, 1);
		float sine = 1 - cosine * cosine; /* squared */
		float variance = (FLASH_SIGN_VARIANCE + sine) * sine + FLASH_FASTSCAN_VARIANCE;
		float dissimilarity = 1 - cosine - terms->spread * sqrtf(variance);

		/* Features can cancel one another, and leave no direction to compare. */
		dissimilarities[row] =
			hashes[row]->scale > 0 ? FLASH_MAX(dissimilarity, 0.0F) * terms->bias : 0;
	}
}

static void
sparse_table_keys(const FlashKeyScheme *scheme, const FlashHash *hash, const float *direction,
				  FlashTableKeys *keys)
{
	flash_keys_from_code(scheme, hash->code, 1, keys);

	/* A row has no magnitudes, so its insert probes take its hashes in their order. */
	if (direction || scheme->insert_probes > 1)
		for (uint32_t i = 0; i < scheme->tables * scheme->hashes; i++)
			keys->projections[i] = direction ? direction[i] : 1;
}

static void
sparse_flip_chances(const FlashKeyScheme *scheme, const FlashTableKeys *query, double dissimilarity,
					float *chances)
{
	double cosine = 1 - dissimilarity * (1 + DISTORTION) - FLASH_SIMILARITY_ROUNDING;
	double noise = sqrt((1 - cosine * cosine) / FLASH_PROJECTIONS) / cosine;

	for (uint32_t i = 0; i < scheme->tables * scheme->hashes; i++)
		chances[i] = cosine > 0 ? flash_flip_chance(query->projections[i], noise) : 1;
}

static uint32_t
sparse_code_width(const FlashShape *shape)
{
	return FLASH_PROJECTIONS;
}

/* Symbols rule out no dissimilarity for certain. */
static void
sparse_widen_join_bounds(FlashTerms *terms, uint32_t width, float norm, double miss,
						 double deviations)
{
	if (miss == 0)
		terms->bias = 0;
	else
		terms->spread = (float) (deviations * sqrt((1 + FLASH_FEATURE_VARIANCE) / width));
}

static double
sparse_expected_agreement(double dissimilarity)
{
	return 1 - acos(1 - dissimilarity) / M_PI;
}

const FlashFamily flash_sparse_family = {
	.name = "sparse vectors",
	.max_dimensions = FLASH_MAX_SHAPE_DIMENSIONS,
	.has_symbols = true,
	.hash_bits = 1,
	.first_wanted = 64,
	.join_extra_wanted = 1024,
	.tables = 32,
	.reservoir_size = 1024,
	.code_size = sparse_code_size,
	.code_width = sparse_code_width,
	.operand_size = sparse_operand_size,
	.hash = sparse_hash,
	.prepare = sparse_prepare,
	.bound_codes = sparse_bound_codes,
	.table_keys = sparse_table_keys,
	.flip_chances = sparse_flip_chances,
	.widen_join_bounds = sparse_widen_join_bounds,
	.expected_agreement = sparse_expected_agreement,
};
