/*
 * dense.c
 *	  Dense codes bound distances as they claim to, and their signs collide as SRP's should.
 */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "core/lsh/tables.h"
#include "core/quantize/dense.h"
#include "support/cloud.h"
#include "support/unit.h"

static float x[FLASH_MAX_WIDTH];

static float
bound_code(const FlashQuery *query, const FlashHash *hash)
{
	float dissimilarity;

	flash_family(&query->shape)->bound_codes(query, &hash, 1, &dissimilarity);
	return dissimilarity;
}

static void
scale(float *vector, uint32_t dimensions, double factor)
{
	for (uint32_t i = 0; i < dimensions; i++)
		vector[i] = (float) (vector[i] * factor);
}

static void
test_error_covers_rounding(uint32_t dimensions)
{
	static const float origin[FLASH_MAX_WIDTH];
	Cloud cloud = cloud_create(20, dimensions, 1, 0);
	uint32_t width = flash_dense_width(&cloud.shape);

	cloud_index(&cloud, (FlashTableOptions){0});
	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		FlashQuery query = cloud_query(&cloud, cloud_row(&cloud, row), FLASH_COSINE, 1);
		const FlashHash *hash = flash_segment_hash(&cloud.segment, row);
		double squares = 0;

		flash_dense_residual(hash, width, origin, x);
		for (uint32_t i = 0; i < width; i++)
			squares += pow(x[i] - query.direction[i], 2);
		CHECK(sqrt(squares) <= hash->error);
		CHECK(sqrt(squares) >= hash->error * 0.9);
		CHECK_NEAR(hash->norm * FLASH_NORM_UNIT, 1, 1e-6);
	}
	cloud_free(&cloud);
}

static void
check_certain_bounds(const Cloud *cloud, FlashMetric metric)
{
	FlashQuery query = cloud_query(cloud, x, metric, 1);

	for (uint32_t row = 0; row < cloud->rows; row++)
	{
		const FlashHash *hash = flash_segment_hash(&cloud->segment, row);
		float key = flash_key(&query.terms, metric, bound_code(&query, hash), hash->norm);
		double bound = flash_key_distance(&query, key);
		double truth = cloud_distance(cloud, row, x, metric);

		CHECK_THAT(isnan(truth) ? bound == INFINITY : bound <= truth,
				   "metric %d, %u dimensions, norms %g and %g: the bound %.9g exceeds %.9g", metric,
				   cloud->shape.dimensions, query.hash->norm, hash->norm, bound, truth);
	}
}

/* Rows at every angle from the query, down to none, and every pair of norms. */
static void
test_certain_bounds(uint32_t dimensions)
{
	static const double norms[] = {1, 1.00001, 3, 1e19, FLT_MAX / 2, 1e-19, 1e-33, 1e-44, 0};
	static const double angles[] = {0, 1e-6, 1e-4, 1e-2, 0.3, M_PI_2, 3, M_PI};
	Cloud cloud = cloud_create(LENGTH(norms) * LENGTH(angles), dimensions, 1, 0);
	float direction[FLASH_MAX_WIDTH];

	cloud_direction(direction, dimensions);
	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		cloud_neighbour(direction, dimensions, angles[row / LENGTH(norms)], cloud_row(&cloud, row));
		scale(cloud_row(&cloud, row), dimensions, norms[row % LENGTH(norms)]);
	}
	cloud_index(&cloud, (FlashTableOptions){0});

	for (size_t i = 0; i < LENGTH(norms); i++)
	{
		memcpy(x, direction, dimensions * sizeof(float));
		scale(x, dimensions, norms[i]);
		for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
			check_certain_bounds(&cloud, metric);
	}
	cloud_free(&cloud);
}

/* A bound fails no more often than the recall allows, and is tighter than a certain one. */
static void
test_statistical_bounds(uint32_t dimensions, uint32_t rows, double angle, double recall)
{
	Cloud cloud = cloud_create(rows, dimensions, 1, 0);
	FlashQuery likely;
	FlashQuery certain;
	uint32_t failures = 0;
	uint32_t tighter = 0;

	cloud_direction(x, dimensions);
	for (uint32_t row = 0; row < rows; row++)
		cloud_neighbour(x, dimensions, angle, cloud_row(&cloud, row));
	cloud_index(&cloud, (FlashTableOptions){0});
	likely = cloud_query(&cloud, x, FLASH_COSINE, recall);
	certain = cloud_query(&cloud, x, FLASH_COSINE, 1);

	for (uint32_t row = 0; row < rows; row++)
	{
		const FlashHash *hash = flash_segment_hash(&cloud.segment, row);

		failures += bound_code(&likely, hash) > cloud_distance(&cloud, row, x, FLASH_COSINE);
		tighter += bound_code(&likely, hash) > bound_code(&certain, hash);
	}
	CHECK_THAT(failures <= (1 - recall) * rows, "%u of %u bounds fail at %u dimensions, angle %g",
			   failures, rows, dimensions, angle);
	CHECK(tighter > rows * 0.9 || angle < cloud.segment.header->max_error);
	cloud_free(&cloud);
}

static void
test_collision_rate(uint32_t dimensions, double angle)
{
	Cloud cloud = cloud_create(2048, dimensions, 1, 0);
	const FlashTables *tables;
	double collisions = 0;

	for (uint32_t row = 0; row < cloud.rows; row += 2)
		cloud_neighbour(cloud_row(&cloud, row), dimensions, angle, cloud_row(&cloud, row + 1));
	cloud_index(&cloud, (FlashTableOptions){.count = 8, .hashes = FLASH_KEY_BITS});
	tables = &cloud.segment.header->tables;

	for (uint32_t row = 0; row < cloud.rows; row += 2)
	{
		FlashTableKeys pair[2];

		for (int i = 0; i < 2; i++)
			flash_table_keys(&cloud.segment, flash_segment_hash(&cloud.segment, row + i), NULL,
							 &pair[i]);
		for (uint32_t table = 0; table < tables->count; table++)
			collisions += __builtin_popcount(~(pair[0].keys[table] ^ pair[1].keys[table]));
	}
	CHECK_NEAR(collisions / (cloud.rows / 2.0) / tables->count / tables->hashes, 1 - angle / M_PI,
			   0.01);
	cloud_free(&cloud);
}

/* If this fails, the stored format has changed: raise FLASH_FORMAT_VERSION. */
static void
test_known_answers(void)
{
	static const struct
	{
		uint32_t dimensions;
		float error;
		uint64_t checksum;
	} answers[] = {{3, 0.00815397874F, 0x2933e43e30d33a44},
				   {784, 0.00756428204F, 0x9a0c3cc0cf606c57},
				   {8000, 0.00935602654F, 0x25c467baf037703f},
				   {8001, 0.184944883F, 0x55bbc150e0626f71}};
	static uint32_t space[(sizeof(FlashHash) + FLASH_MAX_CODE_SIZE) / sizeof(uint32_t)];
	FlashHash *hash = (FlashHash *) space;

	for (size_t n = 0; n < LENGTH(answers); n++)
	{
		FlashShape shape = {FLASH_DENSE, answers[n].dimensions, 7};
		uint64_t checksum;

		for (uint32_t i = 0; i < shape.dimensions; i++)
			x[i] = (float) (i * i % 251) - 100;
		flash_hash(&shape, &(FlashValue){.count = shape.dimensions, .numbers = x}, hash);

		/* The error's last digit is the C library's.  The checksum has the norm and the scale. */
		CHECK_THAT(fabsf(hash->error / answers[n].error - 1) <= 2 * FLT_EPSILON,
				   "%s gives an error of %.9g at %u dimensions", flash_simd_name(flash_simd),
				   hash->error, shape.dimensions);
		hash->error = 0;
		checksum = unit_checksum(hash, flash_hash_size(&shape));
		CHECK_THAT(checksum == answers[n].checksum, "%s gives 0x%016" PRIx64 " at %u dimensions",
				   flash_simd_name(flash_simd), checksum, shape.dimensions);
	}
}

int
main(void)
{
	static const uint32_t sizes[] = {2, 3, 64, 100, 784, 8000, 8001, FLASH_MAX_WIDTH};
	static const double angles[] = {0.05, 0.3, 1, M_PI_2, 2.5};

	for (size_t i = 0; i < LENGTH(angles); i++)
	{
		test_statistical_bounds(64, 5000, angles[i], 0.5);
		test_statistical_bounds(200, 5000, angles[i], 0.99);
		test_statistical_bounds(8001, 100, angles[i], 0.95);
		test_collision_rate(40, angles[i]);
		test_collision_rate(300, angles[i]);
	}
	for (int simd = flash_simd; simd >= FLASH_SIMD_PLAIN; simd--)
	{
		flash_simd = simd;
		for (size_t i = 0; i < LENGTH(sizes); i++)
		{
			test_error_covers_rounding(sizes[i]);
			test_certain_bounds(sizes[i]);
		}
		test_known_answers();
	}
	return unit_finish();
}
