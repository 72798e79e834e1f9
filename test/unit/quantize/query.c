/*
 * query.c
 *	  Keys, distances and dissimilarities are converted without ever ruling out a row that is
 *	  nearer.
 */
#include <float.h>

#include "core/quantize/bound.h"
#include "core/values/exact.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 8
#define ROUNDS 2000

static void
test_conversions(FlashMetric metric, double length)
{
	Cloud cloud = cloud_create(1, DIMENSIONS, 1, 0);
	FlashQuery query;

	for (int i = 0; i < DIMENSIONS; i++)
		cloud.vectors[i] = (float) (cloud.vectors[i] * length);
	query = cloud_query(&cloud, cloud.vectors, metric, 0.95);

	for (int round = 0; round < ROUNDS; round++)
	{
		float dissimilarity = (float) (2 * unit_uniform());
		float norm = (float) (query.hash->norm * exp(unit_normal()));
		float key = flash_key(&query.terms, metric, dissimilarity, norm);
		double distance = flash_key_distance(&query, key);
		float least = flash_distance_key(&query, distance);

		CHECK(flash_key(&query.terms, metric, dissimilarity + 0.01F, norm) > key);
		CHECK(flash_key_distance(&query, nextafterf(key, INFINITY)) >= distance);
		CHECK(least <= key);
		CHECK(flash_key_distance(&query, least) >= distance);

		/* Norms that are known exactly give the dissimilarity back; a range gives no less. */
		CHECK(flash_key_dissimilarity(&query, key, norm, norm) >= dissimilarity - 1e-4);
		CHECK(flash_key_dissimilarity(&query, key, norm / 3, norm * 2) >= dissimilarity - 1e-4);
		if (dissimilarity < 1)
			CHECK_NEAR(flash_key_dissimilarity(&query, key, norm, norm), dissimilarity, 1e-4);
	}
	cloud_free(&cloud);
}

/* With features, the key of the rows that share nothing with the query is a special case. */
static void
test_order_of_keys(FlashKind kind, FlashMetric metric, float norm, double rounding)
{
	static const float keys[] = {-1e30F,  -1,	  -1e-30F, -FLT_MIN,		0, FLT_TRUE_MIN,
								 FLT_MIN, 1e-30F, 1e-6F,   1 - FLT_EPSILON, 1, 1 + FLT_EPSILON,
								 1.01F,	  2,	  1e30F,   INFINITY};
	FlashHash hash = {.norm = norm};
	FlashQuery query = {
		.shape.kind = kind, .terms.metric = metric, .hash = &hash, .rounding = rounding};

	for (size_t i = 1; i < LENGTH(keys); i++)
		if (keys[i - 1] >= 0 || metric == FLASH_INNER_PRODUCT)
			CHECK_THAT(flash_key_distance(&query, keys[i - 1]) <=
						   flash_key_distance(&query, keys[i]),
					   "metric %u falls at %g, for a norm of %g", metric, keys[i], norm);
}

/* A size from 0 to 2^bits - 1, with small ones as common as large ones. */
static uint32_t
draw_size(int bits)
{
	return (uint32_t) exp2(bits * unit_uniform()) - 1;
}

/* The key never overstates the distance.  Up to half a million elements, it gives it exactly. */
static void
test_containment(int bits)
{
	for (int round = 0; round < 20 * ROUNDS; round++)
	{
		uint32_t size = draw_size(bits);
		uint32_t row_size = round % 8 == 0 ? size - draw_size(3) % (size + 1) : draw_size(bits);
		uint32_t most = FLASH_MIN(size, row_size);
		uint32_t shared = round % 4 == 0 ? most : (uint32_t) (unit_uniform() * (most + 1));
		float dissimilarity = (float) flash_jaccard_distance(size, row_size, shared);
		double distance = flash_containment_distance(size, shared);
		FlashHash hash = {.norm = (float) size};
		FlashQuery query = {.terms.metric = FLASH_CONTAINMENT, .hash = &hash};
		float norm = (float) row_size;
		float key;

		flash_set_norm_terms(&query.terms, hash.norm);
		key = flash_key(&query.terms, FLASH_CONTAINMENT, dissimilarity, norm);
		CHECK(flash_key_distance(&query, key) <= distance);
		CHECK(flash_key_distance(&query, key) == distance || bits > 19);
		CHECK(flash_distance_key(&query, nextafter(distance, 2)) > key);
		CHECK(flash_least_key(&query.terms, dissimilarity, norm / 3, norm * 2) <= key);
		CHECK(flash_key_dissimilarity(&query, key, norm, norm) >= dissimilarity);
		CHECK(flash_key_dissimilarity(&query, key, 0, norm * 2) >= dissimilarity);
		if (shared > 0 && bits <= 19)
			CHECK(flash_key_dissimilarity(&query, key, norm, norm) <=
				  flash_jaccard_distance(size, row_size, shared - 1) + 1e-5);
	}
}

/* Estimates are widened until a normal error exceeds them with the bounds' share of misses. */
static void
test_deviations(double recall)
{
	Cloud cloud = cloud_create(1, DIMENSIONS, 1, 0);
	FlashQuery query = cloud_query(&cloud, cloud.vectors, FLASH_L2, recall);

	CHECK(flash_normal_tail(query.deviations) <= 1 - recall);
	CHECK(flash_normal_tail(query.deviations) >= (1 - recall) / 100);
	cloud_free(&cloud);
}

int
main(void)
{
	static const double recalls[] = {0.1, 0.5, 0.95, 0.999, 1 - 1e-9, 1 - 0x1p-53, 1};

	for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
		for (int exponent = -20; exponent <= 30; exponent += 10)
			test_conversions(metric, pow(10, exponent));
	for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
	{
		for (int i = 0; i < 8; i++)
			test_order_of_keys(i & 1 ? FLASH_SPARSE_FEATURES : FLASH_DENSE, metric,
							   i & 2 ? FLT_MIN : 1, i & 4 ? 1e-3 : 0);
	}
	test_containment(5);
	test_containment(19);
	test_containment(24);
	for (size_t i = 0; i < LENGTH(recalls); i++)
		test_deviations(recalls[i]);
	return unit_finish();
}
