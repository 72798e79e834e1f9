/*
 * query.c
 *	  Keys, distances and gaps are converted without ever ruling out a row that is nearer.
 */
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 8
#define ROUNDS 2000

static void
test_conversions(FlashMetric metric, double norm)
{
	Cloud cloud = cloud_create(1, DIMENSIONS, 1, 0);
	FlashQuery query;

	for (int i = 0; i < DIMENSIONS; i++)
		cloud.vectors[i] = (float) (cloud.vectors[i] * norm);
	query = cloud_query(&cloud, cloud.vectors, metric, 0.95);

	for (int round = 0; round < ROUNDS; round++)
	{
		float gap = (float) (2 * unit_uniform());
		float weight = (float) (query.hash->norm * exp(unit_normal()));
		float key = flash_key(&query.terms, metric, gap, weight);
		double distance = flash_key_distance(&query, key);
		float least = flash_distance_key(&query, distance);

		CHECK(flash_key(&query.terms, metric, gap + 0.01F, weight) > key);
		CHECK(flash_key_distance(&query, nextafterf(key, INFINITY)) >= distance);
		CHECK(least <= key);
		CHECK(flash_key_distance(&query, least) >= distance);

		/* Weights that are known exactly give the gap back; a range gives no less. */
		CHECK(flash_key_dissimilarity(&query, key, weight, weight) >= gap - 1e-4);
		CHECK(flash_key_dissimilarity(&query, key, weight / 3, weight * 2) >= gap - 1e-4);
		if (gap < 1)
			CHECK_NEAR(flash_key_dissimilarity(&query, key, weight, weight), gap, 1e-4);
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
