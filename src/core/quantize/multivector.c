/*
 * multivector.c
 *	  The functions for multi-vector rows.  A row's bound is MaxSim over the codes of its vectors.
 */
#include "core/quantize/multivector.h"

#include "core/quantize/family.h"
#include "core/values/distance.h"

static_assert(FLASH_MAX_MULTIVECTOR_WIDTH <= FLASH_MAX_CODE_SIZE, "no code is packed");
static_assert(FLASH_MAX_VECTORS * (int64_t) FLASH_PRODUCT_UNIT <= INT32_MAX / 2, "sums fit");

/* Covers the rounding in a query vector's length and in its cosine with its packed form. */
#define CHORD_ROUNDING 1e-3F

typedef union VectorHash
{
	FlashHash hash;
	char room[sizeof(FlashHash) + FLASH_MAX_MULTIVECTOR_WIDTH];
} VectorHash;

static size_t
multivector_room(const FlashValue *value)
{
	return sizeof(FlashFeatures) +
		   flash_vector_codes_size(value->count, flash_round_up(value->dimensions, FLASH_GROUP));
}

static size_t
multivector_operand_size(const FlashShape *shape, uint32_t count)
{
	return flash_pack_size(flash_round_up(count, FLASH_TILE_LANES), flash_dense_width(shape));
}

static FlashValue
nth_vector(const FlashValue *value, size_t n)
{
	return (FlashValue){value->dimensions, value->numbers + n * value->dimensions,
						.dimensions = value->dimensions};
}

static double
length_of(FlashValue vector)
{
	return sqrt(flash_dense_dot(vector.numbers, vector.numbers, (int) vector.count));
}

static void
multivector_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	FlashShape dense = {FLASH_DENSE, shape->dimensions, shape->seed};
	size_t width = flash_dense_width(shape);
	FlashFeatures *features = (FlashFeatures *) hash;
	float *error = (float *) features->bytes;
	float *factors = error + 1;
	uint8_t *levels = (uint8_t *) (factors + value->count);
	double longest = 0;

	for (uint32_t n = 0; n < value->count; n++)
		longest = fmax(longest, length_of(nth_vector(value, n)));
	*features = (FlashFeatures){flash_stored_norm(longest), value->count, FLASH_VECTOR_CODES,
								.groups = width / FLASH_GROUP};
	*error = 0;

	for (uint32_t n = 0; n < value->count; n++)
	{
		FlashValue vector = nth_vector(value, n);
		double share = longest > 0 ? length_of(vector) / (features->norm * FLASH_NORM_UNIT) : 0;
		VectorHash own;

		flash_hash(&dense, &vector, &own.hash);
		flash_pack_row(&own.hash, width, levels + n * width);
		factors[n] = (float) (own.hash.scale * share);
		*error = fmaxf(*error, (float) (own.hash.error * share));
	}
}

void
flash_vector_hash(const FlashVectorCodes *codes, uint32_t number, FlashHash *hash)
{
	const uint8_t *levels = codes->levels + (size_t) number * codes->width;
	int32_t squares = 0;

	for (size_t i = 0; i < codes->width; i++)
	{
		int level = levels[i] - FLASH_ROW_BIAS;

		hash->code[i] = (uint8_t) level;
		squares += level * level;
	}
	hash->norm = codes->factors[number] * sqrtf((float) squares);
	hash->scale = squares > 0 ? 1 / sqrtf((float) squares) : 0;
	hash->error = 0;
}

/* Puts a vector of the query in its pack.  Returns the error that adds, and gives its length. */
static float
pack_vector(const FlashPack *pack, const FlashVectorCodes *codes, uint32_t number, float *length)
{
	const uint8_t *levels = codes->levels + (size_t) number * codes->width;
	float numbers[FLASH_MAX_MULTIVECTOR_WIDTH];
	float scores[1][FLASH_TILE_LANES];
	float norm;
	float cosine;

	for (size_t i = 0; i < codes->width; i++)
		numbers[i] = (float) (levels[i] - FLASH_ROW_BIAS);
	norm = sqrtf(flash_sum_squares(numbers, codes->width));
	*length = norm * codes->factors[number];

	flash_pack_set(pack, number, numbers);
	flash_pack_scores(pack, number - number % FLASH_TILE_LANES, levels, 1, scores);
	flash_pack_scale(pack, number, *length);
	cosine = norm > 0 ? scores[0][number % FLASH_TILE_LANES] / norm : 1;
	return *length * (sqrtf(2 * FLASH_MAX(1 - cosine, 0.0F)) + CHORD_ROUNDING);
}

static void
multivector_prepare_hash(FlashQuery *query)
{
	FlashVectorCodes codes = flash_vector_codes(flash_hash_features(query->hash));
	FlashPack pack = flash_query_pack(query);
	FlashTerms *terms = &query->terms;
	double lengths = 0;
	double errors = 0;

	memset(query->operand, 0, query->operand_size);
	for (uint32_t n = 0; n < codes.count; n++)
	{
		float length;

		errors += pack_vector(&pack, &codes, n, &length);
		lengths += length;
	}

	/* An error points in a random direction, as that of a single dense vector does. */
	flash_dense_family.widen_join_bounds(terms, codes.width, query->hash->norm, query->miss,
										 query->deviations);
	terms->scale = 1 / (float) codes.count;
	terms->bias = (float) (lengths / codes.count);
	terms->error = (float) (errors / codes.count) + codes.error;
}

static void
multivector_prepare(FlashQuery *query, const FlashValue *value)
{
	multivector_hash(&query->shape, value, query->hash);
	multivector_prepare_hash(query);
}

/* The sum of the greatest products of one tile of the query.  A row's last vectors count twice. */
FLASH_INLINE int32_t
sum_greatest(const FlashPack *pack, uint32_t first, const FlashVectorCodes *codes)
{
	uint32_t step = codes->count >= FLASH_SCORED_ROWS ? FLASH_SCORED_ROWS : 1;
	float greatest[FLASH_TILE_LANES];
	int32_t sum = 0;

	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		greatest[lane] = -INFINITY;
	for (uint32_t next = 0; next < codes->count; next += step)
	{
		size_t start = FLASH_MIN(next, codes->count - step);
		float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

		flash_pack_scores(pack, first, codes->levels + start * codes->width, step, scores);
		for (size_t n = 0; n < step; n++)
		{
#pragma omp simd
			for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			{
				float product = scores[n][lane] * codes->factors[start + n];

				greatest[lane] = FLASH_MAX(greatest[lane], product);
			}
		}
	}
	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		sum += flash_round(greatest[lane] * FLASH_PRODUCT_UNIT);
	return sum;
}

FLASH_SIMD_VARIANTS(int32_t, sum_greatest,
					(const FlashPack *pack, uint32_t first, const FlashVectorCodes *codes),
					return sum_greatest(pack, first, codes))

static void
multivector_bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
						float *dissimilarities)
{
	FlashPack pack = flash_query_pack(query);

	for (uint32_t row = 0; row < count; row++)
	{
		FlashVectorCodes codes = flash_vector_codes(flash_hash_features(hashes[row]));
		int32_t sum = 0;

		for (uint32_t first = 0; first < pack.count; first += FLASH_TILE_LANES)
			sum += FLASH_SIMD_PICK(sum_greatest)(&pack, first, &codes);
		dissimilarities[row] = flash_multivector_bound(&query->terms, sum, codes.error);
	}
}

const FlashFamily flash_multivector_family = {
	.name = "multi-vector rows",
	.max_dimensions = FLASH_MAX_MULTIVECTOR_WIDTH,
	.hash_bits = 1,
	.first_wanted = 32,
	.join_extra_wanted = 16,
	.operand_size = multivector_operand_size,
	.features_room = multivector_room,
	.hash = multivector_hash,
	.prepare = multivector_prepare,
	.bound_codes = multivector_bound_codes,
	.prepare_hash = multivector_prepare_hash,
};
