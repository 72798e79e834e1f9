/*
 * fastscan.c
 *	  Lookup tables sum as plain arithmetic does, and their bounds hold at the query's recall.
 */
#include "core/quantize/dense.h"
#include "core/quantize/fastscan.h"
#include "support/cloud.h"
#include "support/unit.h"

#define MAX_BYTES (FLASH_MAX_WIDTH / 8)

static uint8_t entries[MAX_BYTES][2][FLASH_FASTSCAN_ENTRIES];
static uint8_t signs[MAX_BYTES][FLASH_BLOCK_ROWS];
static float x[FLASH_MAX_WIDTH];

/* The largest entries show a sum that overflows. */
static void
test_sums(uint32_t bytes, bool largest)
{
	FlashFastscan fastscan = {.bytes = bytes, .entries = (uint8_t *) entries};
	int32_t sums[FLASH_BLOCK_ROWS];

	for (size_t i = 0; i < sizeof(entries); i++)
		fastscan.entries[i] =
			largest ? FLASH_FASTSCAN_TOP : unit_random() % (FLASH_FASTSCAN_TOP + 1);
	for (size_t i = 0; i < sizeof(signs); i++)
		((uint8_t *) signs)[i] = (uint8_t) unit_random();

	flash_fastscan_sums(&fastscan, signs, sums);
	for (int row = 0; row < FLASH_BLOCK_ROWS; row++)
	{
		int32_t sum = 0;

		for (uint32_t j = 0; j < bytes; j++)
			sum += entries[j][0][signs[j][row] % 16] + entries[j][1][signs[j][row] / 16];
		CHECK_EQUAL(sums[row], sum);
	}
}

static float
signature_bound(const FlashFastscan *fastscan, const FlashQuery *query, const FlashSegment *segment,
				uint32_t row)
{
	const FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);
	uint32_t lane = row % FLASH_BLOCK_ROWS;
	int32_t sums[FLASH_BLOCK_ROWS];
	float radius = flash_cell_radius(segment, query, flash_row_cell(segment, row));
	float product;

	flash_fastscan_sums(fastscan, block->signs, sums);
	product = flash_fastscan_product(&fastscan->terms, radius, block, lane, sums[lane]);
	return fmaxf(0, flash_signature_bound(&fastscan->terms, radius, flash_block_radius(block, lane),
										  product));
}

/* The rows lie within 'cone' of a common direction, and each has a query at 'angle' from it. */
static void
test_bounds(uint32_t dimensions, double cone, double angle, double recall, FlashBuckets buckets)
{
	Cloud cloud = cloud_create(1100, dimensions, 1100, cone);
	double failures = 0;
	double shortfall = 0;

	cloud.buckets = buckets;
	cloud_index(&cloud, (FlashTableOptions){0});
	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		FlashQuery query;
		FlashFastscan fastscan;
		double excess;

		cloud_neighbour(cloud_row(&cloud, flash_segment_row(&cloud.segment, row)->slot), dimensions,
						angle, x);
		query = cloud_query(&cloud, x, FLASH_COSINE, recall);
		flash_fastscan_prepare(&fastscan, &query, cloud.segment.mean,
							   cloud.segment.header->max_error);
		excess = signature_bound(&fastscan, &query, &cloud.segment, row) - (1 - cos(angle));
		failures += excess > 0;
		shortfall -= excess;
	}

	CHECK_THAT(failures / cloud.rows <= 1 - recall + unit_margin(recall, cloud.rows) / 2,
			   "%g of %u bounds fail: %u dimensions, cone %g, angle %g, recall %g", failures,
			   cloud.rows, dimensions, cone, angle, recall);

	/* A bound of 0 would hold too. */
	CHECK(shortfall / cloud.rows < 4 / sqrt(dimensions));
	cloud_free(&cloud);
}

/* With one direction in all rows, they and the query are at the centroid, and have no signs. */
static void
test_no_residual(void)
{
	Cloud cloud = cloud_create(40, 64, 40, 0);
	FlashQuery query = cloud_query(&cloud, cloud.vectors, FLASH_COSINE, 0.95);
	FlashFastscan fastscan;

	cloud_index(&cloud, (FlashTableOptions){0});
	flash_fastscan_prepare(&fastscan, &query, cloud.segment.mean, cloud.segment.header->max_error);
	CHECK_NEAR(signature_bound(&fastscan, &query, &cloud.segment, 39), 0, 1e-6);
	cloud_free(&cloud);
}

int
main(void)
{
	static const uint32_t sizes[] = {8, 16, 104, 512, 520, 1024, MAX_BYTES};
	static const double angles[] = {0.05, 0.4, 1, 2};

	for (size_t i = 0; i < 2 * LENGTH(angles); i++)
	{
		FlashBuckets buckets = i % 2 ? FLASH_BUCKETS_LEARNED : FLASH_BUCKETS_LSH;

		test_bounds(3, 1, angles[i / 2], 0.95, buckets);
		test_bounds(64, M_PI_2, angles[i / 2], 0.8, buckets);
		test_bounds(128, 0.1, angles[i / 2], 0.95, buckets);
		test_bounds(300, 0.8, angles[i / 2], 0.99, buckets);
	}
	test_no_residual();

	for (int simd = flash_simd; simd >= FLASH_SIMD_PLAIN; simd--)
	{
		flash_simd = simd;
		for (size_t i = 0; i < LENGTH(sizes); i++)
		{
			test_sums(sizes[i], false);
			test_sums(sizes[i], true);
		}
	}
	return unit_finish();
}
