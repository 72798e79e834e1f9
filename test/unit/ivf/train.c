/*
 * train.c
 *	  Training sorts rows into cells that fit them, and loses or changes none.
 */
#include <string.h>

#include "core/ivf/assign.h"
#include "core/ivf/coarse_assign.h"
#include "core/ivf/train.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 64

static void
test_plan(void)
{
	FlashSegmentOptions options = {.shape = {FLASH_DENSE, DIMENSIONS}};

	CHECK_EQUAL(flash_plan_cells(&options, 10000), 1);
	CHECK(flash_plan_cells(&options, 100000) > 100);

	options.tables.count = 8;
	CHECK_EQUAL(flash_plan_cells(&options, 100000), 1);

	options.buckets = FLASH_BUCKETS_LEARNED;
	CHECK_EQUAL(flash_plan_cells(&options, 0), 1);
	for (uint32_t rows = 1024; rows <= FLASH_MAX_SEGMENT_ROWS; rows *= 2)
	{
		uint32_t cells = flash_plan_cells(&options, rows);

		CHECK(cells > 1 && cells < rows / 16 && cells % FLASH_TILE_LANES == 0);
	}
}

/* Returns the mean distance of a row from its cell's centroid. */
static double
test_cells(Cloud cloud)
{
	const FlashSegment *segment = &cloud.segment;
	uint32_t *cells = flash_alloc(cloud.rows * sizeof(uint32_t));
	bool *seen = memset(flash_alloc(cloud.rows), 0, cloud.rows);
	FlashHash *hash = flash_alloc(flash_hash_size(&cloud.shape));
	double radii = 0;

	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	CHECK(segment->header->cells > 1);
	CHECK_EQUAL(segment->cells[0].first_row, 0);
	CHECK_EQUAL(segment->cells[segment->header->cells].first_row, cloud.rows);

	flash_assign(&(FlashAssignment){segment, segment->pack, cloud.rows, NULL, cells},
				 &cloud_resources);
	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		uint64_t slot = flash_segment_row(segment, row)->slot;
		FlashValue value = {.count = DIMENSIONS, .numbers = cloud_row(&cloud, slot)};

		CHECK(!seen[slot]);
		seen[slot] = true;
		flash_hash(&cloud.shape, &value, hash);
		CHECK(memcmp(hash->code, flash_segment_hash(segment, row)->code, DIMENSIONS) == 0);
		CHECK_EQUAL(flash_row_cell(segment, row), cells[row]);
		radii += flash_block_radius(flash_segment_block(segment, row / FLASH_BLOCK_ROWS),
									row % FLASH_BLOCK_ROWS);
	}
	flash_free(hash);
	flash_free(seen);
	flash_free(cells);
	cloud_free(&cloud);
	return radii / cloud.rows;
}

static size_t products;

static bool
count_products(const FlashAssignment *assignment, int threads)
{
	products += (size_t) assignment->count * assignment->pack.count;
	return false;
}

/* Returns the directions that a row is compared with, as a share of all cells. */
static double
test_coarse_cells(uint32_t dimensions)
{
	Cloud cloud = cloud_create(60000, dimensions, 1, 0);
	const FlashSegment *segment = &cloud.segment;
	FlashResources resources = {&(FlashDevice){.assign = count_products}, 3, SIZE_MAX};
	uint32_t *cells = flash_alloc(cloud.rows * sizeof(uint32_t));
	FlashAssigner *assigner;
	double all_products;
	uint32_t misplaced = 0;
	uint64_t checksum;

	/* Threads change nothing. */
	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	checksum = unit_checksum(segment->header, segment->layout.size);
	cloud.resources = &resources;
	cloud_index(&cloud, (FlashTableOptions){0});
	CHECK(unit_checksum(segment->header, segment->layout.size) == checksum);

	flash_assign(&(FlashAssignment){segment, segment->pack, cloud.rows, NULL, cells},
				 &cloud_resources);
	for (uint32_t row = 0; row < cloud.rows; row++)
		misplaced += flash_row_cell(segment, row) != cells[row];
	CHECK_THAT(misplaced < cloud.rows / 50, "%u rows missed their best cell", misplaced);

	products = 0;
	assigner = flash_assigner_create(segment, &resources);
	flash_assign_window(assigner, (FlashWindow){0, cloud.rows}, cells);
	all_products = (double) cloud.rows * segment->pack.count;
	flash_assigner_free(assigner);
	flash_free(cells);
	cloud_free(&cloud);
	return (double) products / all_products;
}

int
main(void)
{
	Cloud zeros = cloud_create(1024, DIMENSIONS, 1, 0);

	test_plan();

	/* Groups of radius 0.3 are found, though they come in turn.  One cell would have 1. */
	CHECK_NEAR(test_cells(cloud_create(6007, DIMENSIONS, 150, 0.3)), 0.3, 0.03);
	CHECK_NEAR(test_cells(cloud_create(1024, DIMENSIONS, 1, 0)), 0.93, 0.05);

	/* Most cells stay empty. */
	CHECK_NEAR(test_cells(cloud_create(3000, DIMENSIONS, 1000, 0)), 0, 0.001);
	memset(zeros.vectors, 0, sizeof(float) * zeros.rows * DIMENSIONS);
	CHECK_NEAR(test_cells(zeros), 0, 1e-7);

	/* Coarse cells save work where rows have structure, and are given up where they have none. */
	CHECK_NEAR(test_coarse_cells(4), 0.25, 0.15);
	CHECK_NEAR(test_coarse_cells(DIMENSIONS), 1, 0.1);
	return unit_finish();
}
