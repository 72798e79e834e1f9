/*
 * range_filter.c
 *	  A range filter passes the rows that its filter does, a row or a block at a time.
 */
#include <string.h>

#include "core/build/derive.h"
#include "core/join/join.h"
#include "core/util/host.h"
#include "support/unit.h"

#define COLUMNS 4
#define MAX_RANGES 60
#define MAX_ROWS 700
#define FILTERS 300

/* The filter keys are: few; at both ends of the range; arbitrary; and all the same. */
static uint64_t
random_filter_key(uint32_t column)
{
	uint64_t filter_keys[COLUMNS] = {unit_random() % 200, unit_random() % 8 - 4, unit_random(), 7};

	return filter_keys[column];
}

static FlashSegment
create_segment(uint32_t rows)
{
	FlashSegmentOptions options = {.shape = {FLASH_DENSE, 1}, .columns = COLUMNS};
	FlashSegmentHeader header = flash_segment_header(&options, rows);
	size_t size = flash_segment_layout(&header).size;
	void *memory = memcpy(memset(flash_alloc(size), 0, size), &header, sizeof(header));
	FlashSegment segment;

	CHECK(flash_segment_open(&segment, memory, size));
	for (uint32_t n = 0; n < rows; n++)
	{
		FlashRow *row = flash_segment_row(&segment, n);
		float number = (float) n + 1;

		flash_hash(&options.shape, &(FlashValue){1, &number}, flash_row_hash(row));
		row->nulls = unit_random() & 5; /* two of the columns have none */
		for (uint32_t column = 0; column < COLUMNS; column++)
			flash_row_filter_keys(&segment.layout, row)[column] = random_filter_key(column);
	}
	flash_segment_derive(&segment, &(FlashResources){NULL, 1});
	return segment;
}

/* Cuts the filter keys into ranges at random, and takes some of those. */
static FlashCondition
random_condition(uint32_t column, FlashFilterKeyRange *ranges)
{
	FlashCondition condition = {column, unit_random() % 2, 0, ranges};
	uint32_t cuts = 1 + unit_random() % MAX_RANGES;
	uint64_t step = column == 2 ? UINT64_MAX / cuts : 5;
	uint64_t least = 0;

	for (uint32_t cut = 1; cut <= cuts; cut++)
	{
		uint64_t most = cut < cuts ? least + unit_random() % step : UINT64_MAX;

		if (cut % 2 == 0 || unit_random() % 4 == 0)
			ranges[condition.count++] = (FlashFilterKeyRange){least, most};
		least = most + 1;
	}
	return condition;
}

static void
test_filter(const FlashSegment *segment, const FlashFilter *filter)
{
	FlashRangeFilter *range_filter = flash_make_range_filter(segment, filter);
	uint32_t rows = segment->header->rows;
	uint32_t narrowest = rows;
	uint32_t right = 0;

	for (uint32_t n = 0; n < rows; n++)
	{
		const FlashRow *row = flash_segment_row(segment, n);
		bool passes =
			flash_filter_passes(filter, row->nulls, flash_row_filter_keys(&segment->layout, row));
		uint32_t block = range_filter
							 ? flash_range_filter_block(range_filter, segment, n / FLASH_BLOCK_ROWS)
							 : UINT32_MAX;

		right += flash_range_filter_row(range_filter, segment, n) == passes &&
				 (block >> n % FLASH_BLOCK_ROWS & 1) == passes;
	}
	CHECK_EQUAL(right, rows);

	for (uint32_t i = 0; i < filter->count; i++)
	{
		FlashFilter one = {1, {filter->conditions[i]}};
		uint32_t matches = 0;

		for (uint32_t n = 0; n < rows; n++)
		{
			const FlashRow *row = flash_segment_row(segment, n);

			matches +=
				flash_filter_passes(&one, row->nulls, flash_row_filter_keys(&segment->layout, row));
		}
		narrowest = FLASH_MIN(narrowest, matches);
	}
	CHECK((range_filter == NULL) == (narrowest == rows));
	if (range_filter)
	{
		CHECK_EQUAL(range_filter->matches, narrowest);
		flash_free(range_filter);
	}
}

/* A join finds just the rows that both a filter and a stored bitmap allow. */
static void
test_join(const FlashSegment *segment, const FlashFilter *filter)
{
	uint32_t rows = segment->header->rows;
	uint32_t bitmap[MAX_ROWS / 32 + 1];
	FlashJoinQuery query = {flash_segment_hash(segment, 0), FLASH_NO_ROW, INFINITY};
	FlashJoin join = {.segment = segment,
					  .allowed = {bitmap, flash_make_range_filter(segment, filter)},
					  .metric = FLASH_L2,
					  .recall = 1,
					  .wanted = rows,
					  .count = 1,
					  .queries = &query};
	bool is_found[MAX_ROWS] = {0};
	FlashMatches found;
	uint32_t right = 0;

	for (size_t word = 0; word < LENGTH(bitmap); word++)
		bitmap[word] = (uint32_t) unit_random();
	found = flash_join(&join, &(FlashResources){NULL, 1});
	for (size_t i = 0; i < found.starts[1]; i++)
		is_found[found.matches[i].row] = true;

	for (uint32_t n = 0; n < rows; n++)
	{
		const FlashRow *row = flash_segment_row(segment, n);
		bool passes =
			flash_filter_passes(filter, row->nulls, flash_row_filter_keys(&segment->layout, row));

		right += is_found[n] == (passes && flash_is_allowed(bitmap, n));
	}
	CHECK_EQUAL(right, rows);
	flash_matches_free(&found);
	if (join.allowed.range_filter)
		flash_free((void *) join.allowed.range_filter);
}

int
main(void)
{
	static const uint32_t sizes[] = {0, 1, 32, 33, MAX_ROWS};
	FlashSimd best = flash_simd;

	for (size_t i = 0; i < LENGTH(sizes); i++)
	{
		FlashSegment segment = create_segment(sizes[i]);

		CHECK(flash_make_range_filter(&segment, NULL) == NULL);
		for (int n = 0; n < FILTERS; n++)
		{
			FlashFilterKeyRange ranges[COLUMNS][MAX_RANGES];
			FlashFilter filter = {0};

			for (uint32_t column = COLUMNS; column-- > 0;)
				if (unit_random() % 2 == 0)
					filter.conditions[filter.count++] = random_condition(column, ranges[column]);
			flash_simd = n % (best + 1);
			test_filter(&segment, &filter);
			if (sizes[i] > 0)
				test_join(&segment, &filter);
		}
		flash_free(segment.header);
	}
	return unit_finish();
}
