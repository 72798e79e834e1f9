/*
 * projection.c
 *	  Two sparse vectors at an angle t agree in a share 1 - t / pi of their signs.
 */
#include "core/quantize/projection.h"

#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "support/unit.h"

#define RECALL 0.95
#define MAX_FEATURES 1000000

static uint32_t indices[MAX_FEATURES];
static float numbers[2][MAX_FEATURES];

static double
agreement(const FlashHash *a, const FlashHash *b)
{
	int different = 0;

	for (int i = 0; i < FLASH_PROJECTIONS / 8; i++)
		different += __builtin_popcount(a->code[i] ^ b->code[i]);
	return 1 - (double) different / FLASH_PROJECTIONS;
}

/* Draws two vectors whose numbers fall off as word counts do, and returns their cosine. */
static double
draw_pair(uint32_t count, uint32_t stride, double noise)
{
	double products[3] = {0};

	for (uint32_t i = 0; i < count; i++)
	{
		indices[i] = i * stride;
		numbers[0][i] = (float) (unit_normal() / sqrt(i + 1));
		numbers[1][i] = (float) (numbers[0][i] + noise * unit_normal() / sqrt(i + 1));
		for (int j = 0; j < 3; j++)
			products[j] += (double) numbers[j / 2][i] * numbers[(j + 1) / 2][i];
	}
	return products[1] / sqrt(products[0] * products[2]);
}

static void
check_pairs(uint32_t count, uint32_t stride, double noise, int trials)
{
	FlashShape shape = {FLASH_SPARSE, INT32_MAX};
	FlashHash *hash = flash_alloc(flash_hash_size(&shape));
	double sum = 0;
	int too_far = 0;

	for (shape.seed = 0; shape.seed < (uint64_t) trials; shape.seed++)
	{
		double cosine = draw_pair(count, stride, noise);
		FlashQuery query;
		float dissimilarities[2];
		FlashSimd simd = flash_simd;

		flash_query_prepare(&query, &shape, &(FlashValue){count, numbers[0], indices}, FLASH_COSINE,
							RECALL);
		flash_hash(&shape, &(FlashValue){count, numbers[1], indices}, hash);
		sum += agreement(query.hash, hash) - (1 - acos(fmin(cosine, 1)) / M_PI);

		flash_sparse_family.bound_codes(&query, (const FlashHash *[]){hash}, 1,
										&dissimilarities[0]);
		flash_simd = FLASH_SIMD_PLAIN;
		flash_sparse_family.bound_codes(&query, (const FlashHash *[]){hash}, 1,
										&dissimilarities[1]);
		flash_simd = simd;
		CHECK(dissimilarities[0] == dissimilarities[1]);
		too_far += dissimilarities[0] > 1 - cosine + 1e-9;
	}

	CHECK_NEAR(sum / trials, 0, 4 * 0.01 / sqrt(trials));
	CHECK_THAT(too_far <= (1 - RECALL) * trials + 2 * sqrt((1 - RECALL) * trials),
			   "%u features, noise %g: %d of %d bounds failed", count, noise, too_far, trials);
}

/*
 * The seed of an index is fixed, so two heavy features that meet in a coordinate do so for every
 * query.  Whichever they are, that must not push a row far beyond its true dissimilarity.
 */
static void
check_heavy_features(void)
{
	FlashShape shape = {FLASH_SPARSE, INT32_MAX};
	FlashHash *hash = flash_alloc(flash_hash_size(&shape));
	float norms[] = {0.6F, 0.8F};
	FlashQuery query;
	float widest = 0;

	flash_query_prepare(&query, &shape, &(FlashValue){2, norms, (uint32_t[]){0, 1}}, FLASH_COSINE,
						RECALL);
	for (uint32_t other = 2; other < 10000; other++)
	{
		float dissimilarity;

		flash_hash(&shape, &(FlashValue){2, norms, (uint32_t[]){0, other}}, hash);
		flash_sparse_family.bound_codes(&query, (const FlashHash *[]){hash}, 1, &dissimilarity);
		widest = fmaxf(widest, dissimilarity);
	}
	CHECK_NEAR(widest, 1 - norms[0] * norms[0], 0.15);
}

/* Stored records depend on this. */
static void
check_known(void)
{
	FlashShape shape = {FLASH_SPARSE, INT32_MAX, 7};
	FlashHash *hash = flash_alloc(flash_hash_size(&shape));
	uint64_t sum = 0;

	flash_hash(&shape, &(FlashValue){3, (float[]){0.5F, -2, 7}, (uint32_t[]){0, 9, INT32_MAX - 1}},
			   hash);
	for (int i = 0; i < FLASH_PROJECTIONS / 8; i++)
		sum = flash_mix64(sum + hash->code[i]);
	CHECK_EQUAL(sum >> 32, 2465654359);
	CHECK(hash->norm == (float) (sqrt(53.25) / 65536));
	CHECK_THAT(hash->scale == 0x1.40f108p-6F, "the scale is %a", hash->scale);
	CHECK(hash->error == 0);
}

int
main(void)
{
	static const double noises[] = {0, 0.05, 0.5, 2, 20};

	check_known();
	check_heavy_features();
	for (size_t i = 0; i < sizeof(noises) / sizeof(noises[0]); i++)
	{
		check_pairs(2, 1, noises[i], 400);
		check_pairs(30, FLASH_PROJECTIONS, noises[i], 400);
		check_pairs(2000, 1, noises[i], 400);
	}
	check_pairs(MAX_FEATURES, 2000, 1, 4);
	return unit_finish();
}
