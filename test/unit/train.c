/*
 * train.c
 *	  Training sorts rows into cells that fit them, and loses or changes none.
 */
#include <string.h>

#include "core/assign.h"
#include "core/dense.h"
#include "core/host.h"
#include "core/train.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 64

static void
test_plan(void)
{
	FlashRecipe recipe = {.shape = {FLASH_DENSE, DIMENSIONS}};

	CHECK_EQUAL(flash_plan_cells(&recipe, 10000), 1);
	CHECK(flash_plan_cells(&recipe, 100000) > 100);

	recipe.tables.count = 8;
	CHECK_EQUAL(flash_plan_cells(&recipe, 100000), 1);

	recipe.buckets = FLASH_BUCKETS_LEARNED;
	CHECK_EQUAL(flash_plan_cells(&recipe, 0), 1);
	for (uint32_t rows = 1024; rows <= FLASH_MAX_SEGMENT_ROWS; rows *= 2)
	{
		uint32_t cells = flash_plan_cells(&recipe, rows);

		CHECK(cells > 1 && cells < rows / 16 && cells % FLASH_TILE_LANES == 0);
	}
}

/* Returns the mean distance of a row from its cell's centre. */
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

	flash_assign(&(FlashAssignment){segment, cloud.rows, NULL, cells}, 1);
	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		uint64_t slot = flash_segment_row(segment, row)->slot;
		FlashValue value = {.count = DIMENSIONS, .numbers = cloud_row(&cloud, slot)};

		CHECK(!seen[slot]);
		seen[slot] = true;
		flash_hash(&cloud.shape, &value, hash);
		CHECK(memcmp(hash->code, flash_segment_hash(segment, row)->code, DIMENSIONS) == 0);
		CHECK_EQUAL(flash_row_cell(segment, row), cells[row]);
		radii +=
			flash_segment_block(segment, row / FLASH_BLOCK_ROWS)->radius[row % FLASH_BLOCK_ROWS];
	}
	flash_free(hash);
	flash_free(seen);
	flash_free(cells);
	cloud_free(&cloud);
	return radii / cloud.rows;
}

int
main(void)
{
	Cloud zeros = cloud_create(1024, DIMENSIONS, 1, 0);

	test_plan();

	/* Groups of radius 0.3 are found, though they come one after another.  One cell would have 1.
	 */
	CHECK_NEAR(test_cells(cloud_create(6007, DIMENSIONS, 150, 0.3)), 0.3, 0.03);
	CHECK_NEAR(test_cells(cloud_create(1024, DIMENSIONS, 1, 0)), 0.93, 0.05);

	/* Most cells stay empty. */
	CHECK_NEAR(test_cells(cloud_create(3000, DIMENSIONS, 1000, 0)), 0, 0.001);
	memset(zeros.vectors, 0, sizeof(float) * zeros.rows * DIMENSIONS);
	CHECK_NEAR(test_cells(zeros), 0, 0);
	return unit_finish();
}
