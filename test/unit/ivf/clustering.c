/*
 * clustering.c
 *	  k-means finds planted clusters, and each row gets its truly nearest centroid.
 */
#include <string.h>

#include "core/ivf/nearest_centroid.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "support/cloud.h"
#include "support/unit.h"

#define GROUP_ROWS 40

static const FlashResources three_threads = {NULL, 3};

/* The rows are shuffled, and are taken from one segment or from two that are the same. */
static FlashClusters
learn(const Cloud *cloud, uint32_t count, FlashMetric metric, uint32_t segments,
	  const FlashResources *resources)
{
	const FlashSegment *copies[] = {&cloud->segment, &cloud->segment};
	FlashTrainingRow *rows = flash_alloc(cloud->rows * sizeof(FlashTrainingRow));
	FlashClusters clusters;

	for (uint32_t n = 0; n < cloud->rows; n++)
		rows[n] = (FlashTrainingRow){n % 3 % segments, n};
	for (uint32_t n = 1; n < cloud->rows; n++)
	{
		uint32_t other = flash_mix32(n) % (n + 1);
		uint32_t row = rows[n].row;

		rows[n].row = rows[other].row;
		rows[other].row = row;
	}
	clusters = flash_learn_clusters(&(FlashTrainingSet){copies, cloud->rows, rows}, count,
									metric == FLASH_L2, resources);
	flash_free(rows);
	return clusters;
}

static uint32_t
cell_of(const FlashCentroids *centroids, const Cloud *cloud, uint32_t row, double *distance)
{
	FlashExact value = {.count = cloud->shape.dimensions, .numbers = cloud_row(cloud, row)};

	return flash_nearest_centroid(centroids, &value, FLASH_NO_CELL, distance);
}

/* With as many centroids as groups, a random start would leave about a third of them without one.
 */
static void
test_planted(uint32_t groups, uint32_t dimensions, FlashMetric metric, float scale)
{
	Cloud cloud = cloud_create(groups * GROUP_ROWS, dimensions, GROUP_ROWS, 0.15);
	FlashCentroids centroids;
	uint32_t *owners =
		memset(flash_alloc(groups * sizeof(uint32_t)), 0xFF, groups * sizeof(uint32_t));

	for (size_t i = 0; i < (size_t) cloud.rows * dimensions; i++)
		cloud.vectors[i] *= scale;
	cloud_index(&cloud, (FlashTableOptions){.count = 1});
	centroids = flash_centroids_create(learn(&cloud, groups, metric, 1, &cloud_resources), metric,
									   NULL, 0.95);

	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		double distance;
		uint32_t cell = cell_of(&centroids, &cloud, row, &distance);

		if (owners[cell] == UINT32_MAX)
			owners[cell] = row / GROUP_ROWS;
		CHECK_EQUAL(owners[cell], row / GROUP_ROWS);
		CHECK(distance < (metric == FLASH_L2 ? 0.2 * scale : 0.02));
	}
	cloud_free(&cloud);
}

/* The rows have no clusters, so many are about as near to two centroids. */
static void
test_nearest(uint32_t dimensions, FlashMetric metric)
{
	Cloud cloud = cloud_create(1500, dimensions, 1, 0);
	uint32_t cells[1500];
	float margins[1500];
	FlashCentroids centroids;
	FlashCentroids exact;
	uint32_t clear = 0;

	for (uint32_t row = 0; row < cloud.rows; row++)
		for (uint32_t i = 0; i < dimensions; i++)
			cloud_row(&cloud, row)[i] *= (float) (1 + row % 3);
	cloud_index(&cloud, (FlashTableOptions){.count = 1});
	exact = centroids =
		flash_centroids_create(learn(&cloud, 37, metric, 1, &cloud_resources), metric, NULL, 0.95);
	exact.measures_all = true;
	flash_assign(&(FlashAssignment){&cloud.segment, centroids.clusters.pack, cloud.rows, NULL,
									cells, &centroids.clusters.terms, margins},
				 &cloud_resources);

	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		double distance;
		uint32_t nearest = cell_of(&exact, &cloud, row, &distance);

		CHECK_NEAR(
			distance,
			cloud_distance(&cloud, row, centroids.vectors + (size_t) nearest * dimensions, metric),
			1e-9);
		CHECK_EQUAL(cell_of(&centroids, &cloud, row, &distance), nearest);
		if (flash_is_clear_margin(&centroids, flash_segment_hash(&cloud.segment, row),
								  margins[row]))
			clear += CHECK_EQUAL(cells[row], nearest);
	}
	CHECK_THAT(clear > cloud.rows / 4, "%u margins are clear", clear);
	cloud_free(&cloud);
}

static void
test_repeatable(void)
{
	Cloud cloud = cloud_create(2000, 70, 10, 0.6);
	FlashClusters expected;

	cloud_index(&cloud, (FlashTableOptions){.count = 1});
	expected = learn(&cloud, 21, FLASH_L2, 1, &cloud_resources);
	for (int simd = flash_simd; simd >= FLASH_SIMD_PLAIN; simd--)
	{
		FlashClusters found;

		flash_simd = simd;
		found = learn(&cloud, 21, FLASH_L2, 2, &three_threads);
		CHECK(unit_checksum(found.centroids, sizeof(float) * 21 * found.pack.width) ==
			  unit_checksum(expected.centroids, sizeof(float) * 21 * found.pack.width));
	}
	cloud_free(&cloud);
}

int
main(void)
{
	test_planted(10, 48, FLASH_COSINE, 1);
	test_planted(60, 200, FLASH_COSINE, 7);
	test_planted(33, 64, FLASH_L2, 1e25F);
	test_planted(33, 64, FLASH_L2, 1e-25F);
	test_nearest(3, FLASH_L2);
	test_nearest(100, FLASH_L2);
	test_nearest(300, FLASH_COSINE);
	test_repeatable();
	return unit_finish();
}
