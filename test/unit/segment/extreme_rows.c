/*
 * extreme_rows.c
 *	  A segment lists just the rows that are zero, or for which a query's bounds do not hold.
 */
#include "core/segment/extreme_rows.h"

#include <stdlib.h>

#include "core/build/derive.h"
#include "support/cloud.h"
#include "support/unit.h"

#define ROWS 3000
#define NUMBERS 3

static const float scales[] = {0, 1e-40F, 1e-15F, 1e-13F, 1e17F, 1e19F, 3e38F};
static const bool is_extreme[] = {true, true, true, false, false, true, true};

static FlashValue
make_value(float *numbers, float scale)
{
	static const uint32_t indices[NUMBERS] = {0, 1, 2};

	cloud_direction(numbers, NUMBERS);
	for (int i = 0; i < NUMBERS; i++)
		numbers[i] *= scale;
	return (FlashValue){NUMBERS, numbers, indices, NULL, NUMBERS};
}

/* One row in 'step' has one of the scales.  Its slot says whether that is extreme. */
static FlashSegment
make_segment(const FlashSegmentOptions *options, uint32_t step)
{
	FlashSegmentHeader header = flash_segment_header(options, ROWS);
	FlashSegment segment;
	float numbers[NUMBERS];
	size_t size;

	for (uint32_t row = step - 1; row < ROWS; row += step)
		header.directories.extreme_rows += is_extreme[row / step % LENGTH(scales)];
	size = flash_segment_layout(&header).size;
	CHECK(flash_segment_open(&segment, memcpy(calloc(1, size), &header, sizeof(header)), size));
	for (uint32_t row = 0; row < ROWS; row++)
	{
		bool is_scaled = row % step == step - 1;
		FlashValue value = make_value(numbers, is_scaled ? scales[row / step % LENGTH(scales)] : 1);

		flash_hash(&header.shape, &value, flash_segment_hash(&segment, row));
		flash_segment_row(&segment, row)->slot =
			is_scaled && is_extreme[row / step % LENGTH(scales)];
	}
	flash_segment_derive(&segment, &cloud_resources);
	return segment;
}

static void
check_segment(FlashKind kind, FlashBuckets buckets, uint32_t step)
{
	FlashSegmentOptions options = {{kind, NUMBERS, 1}, .buckets = buckets};
	FlashSegment segment = make_segment(&options, step);
	uint32_t count = segment.header->directories.extreme_rows;
	uint32_t next = 0;
	float numbers[NUMBERS];
	FlashValue value = make_value(numbers, 1);
	FlashQuery query;

	flash_query_prepare(&query, &options.shape, &value, FLASH_COSINE, 1);
	query.rounding = flash_float_rounding(NUMBERS);
	for (uint32_t row = 0; row < ROWS; row++)
	{
		float norm = flash_segment_hash(&segment, row)->norm;
		bool is_listed = next < count && segment.extreme_rows[next] == row;

		CHECK_EQUAL(is_listed, flash_segment_row(&segment, row)->slot);
		CHECK_EQUAL(is_listed, norm == 0 || !flash_bounds_cover(&query, norm, norm));
		next += is_listed;
	}
	CHECK_EQUAL(next, count);
	free(segment.header);
}

int
main(void)
{
	static const uint32_t steps[] = {1, 100, ROWS, ROWS + 1};

	for (size_t i = 0; i < LENGTH(steps); i++)
	{
		check_segment(FLASH_DENSE, FLASH_BUCKETS_LEARNED, steps[i]);
		check_segment(FLASH_DENSE, FLASH_BUCKETS_LSH, steps[i]);
		check_segment(FLASH_SPARSE, FLASH_BUCKETS_LSH, steps[i]);
	}
	return unit_finish();
}
