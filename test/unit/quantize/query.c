/*
 * query.c
 *	  Keys, distances and dissimilarities are converted without ever ruling out a row that is
 *	  nearer.
 */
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
	for (size_t i = 0; i < LENGTH(recalls); i++)
		test_deviations(recalls[i]);
	return unit_finish();
}
