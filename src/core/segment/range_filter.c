/*
 * range_filter.c
 *	  Tests rows by their places in the order of a segment's filter keys.
 */
#include "core/segment/range_filter.h"

#include <string.h>

#include "core/segment/checksum.h"
#include "core/util/host.h"

/* With more ranges than this, a binary search for each row beats trying each range on a block. */
#define FEW_RANGES 24

/* The first place from 'low' on whose key is greater than this one, or equal if 'or_equal'. */
static uint32_t
find_place(const FlashSegment *segment, const uint64_t *filter_keys, uint32_t low, uint32_t high,
		   uint64_t filter_key, bool or_equal)
{
	while (low < high)
	{
		uint32_t middle = low + (high - low) / 2;

		if (!flash_verify(segment, &filter_keys[middle], sizeof(uint64_t)))
			break;
		if (filter_keys[middle] > filter_key || (or_equal && filter_keys[middle] == filter_key))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* A condition, as ranges that are neither empty nor adjacent. */
typedef struct Translation
{
	uint32_t column;
	uint32_t matches;
	uint32_t count;
	FlashPlaces *ranges;
} Translation;

static void
add_range(Translation *translation, uint32_t first, uint32_t end)
{
	FlashPlaces *last =
		translation->count > 0 ? &translation->ranges[translation->count - 1] : NULL;

	if (last && last->first + last->count == first)
		last->count += end - first;
	else if (end > first)
		translation->ranges[translation->count++] = (FlashPlaces){first, end - first};
	translation->matches += end - first;
}

static Translation
translate(const FlashSegment *segment, const FlashCondition *condition)
{
	const uint64_t *filter_keys = flash_segment_column(segment, condition->column).filter_keys;
	uint32_t rows = segment->header->rows;
	uint32_t end = segment->header->nulls[condition->column];
	Translation translation = {.column = condition->column,
							   .ranges = flash_alloc((condition->count + 1) * sizeof(FlashPlaces))};

	if (condition->takes_null)
		add_range(&translation, 0, end);
	for (uint32_t i = 0; i < condition->count; i++)
	{
		uint32_t first =
			find_place(segment, filter_keys, end, rows, condition->ranges[i].least, true);

		end = find_place(segment, filter_keys, first, rows, condition->ranges[i].most, false);
		add_range(&translation, first, end);
	}
	return translation;
}

FlashRangeFilter *
flash_make_range_filter(const FlashSegment *segment, const FlashFilter *filter)
{
	Translation sorted[FLASH_MAX_COLUMNS];
	FlashRangeFilter *range_filter = NULL;
	uint32_t count = filter ? filter->count : 0;
	uint32_t ranges = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		Translation next = translate(segment, &filter->conditions[i]);
		uint32_t place = i;

		for (; place > 0 && sorted[place - 1].matches > next.matches; place--)
			sorted[place] = sorted[place - 1];
		sorted[place] = next;
		ranges += next.count;
	}

	if (count > 0 && sorted[0].matches < segment->header->rows)
	{
		range_filter = flash_alloc(sizeof(FlashRangeFilter) + ranges * sizeof(FlashPlaces));
		*range_filter = (FlashRangeFilter){.matches = sorted[0].matches};
	}
	for (uint32_t i = 0, end = 0; i < count; i++)
	{
		if (range_filter != NULL && sorted[i].matches < segment->header->rows)
		{
			memcpy(range_filter->ranges + end, sorted[i].ranges,
				   sorted[i].count * sizeof(FlashPlaces));
			end += sorted[i].count;
			range_filter->columns[i] = sorted[i].column;
			range_filter->ends[range_filter->count++] = end;
		}
		flash_free(sorted[i].ranges);
	}
	return range_filter;
}

static inline bool
is_in_ranges(const FlashPlaces *ranges, uint32_t count, uint32_t place)
{
	for (; count > 1; count -= count / 2)
		ranges += ranges[count / 2].first <= place ? count / 2 : 0;
	return count > 0 && place - ranges->first < ranges->count;
}

FLASH_INLINE uint32_t
range_filter_block(const FlashRangeFilter *range_filter, const FlashSegment *segment, size_t block)
{
	uint32_t all = UINT32_MAX;

	for (uint32_t i = 0, start = 0; i < range_filter->count && all != 0;
		 start = range_filter->ends[i++])
	{
		const uint32_t *places = flash_segment_column(segment, range_filter->columns[i]).places +
								 block * FLASH_BLOCK_ROWS;
		const FlashPlaces *ranges = range_filter->ranges + start;
		uint32_t count = range_filter->ends[i] - start;
		uint32_t passed = 0;

		if (!flash_verify(segment, places, FLASH_BLOCK_ROWS * sizeof(uint32_t)))
			return 0;

		for (uint32_t lane = 0; lane < FLASH_BLOCK_ROWS && count > FEW_RANGES; lane++)
			passed |= (uint32_t) is_in_ranges(ranges, count, places[lane]) << lane;

		for (uint32_t n = 0; n < count && count <= FEW_RANGES; n++)
		{
#pragma omp simd reduction(| : passed)
			for (uint32_t lane = 0; lane < FLASH_BLOCK_ROWS; lane++)
				passed |= (uint32_t) (places[lane] - ranges[n].first < ranges[n].count) << lane;
		}
		all &= passed;
	}
	return all;
}

FLASH_SIMD_VARIANTS(uint32_t, range_filter_block,
					(const FlashRangeFilter *range_filter, const FlashSegment *segment,
					 size_t block),
					return range_filter_block(range_filter, segment, block))

uint32_t
flash_range_filter_block(const FlashRangeFilter *range_filter, const FlashSegment *segment,
						 size_t block)
{
	return FLASH_SIMD_PICK(range_filter_block)(range_filter, segment, block);
}

bool
flash_range_filter_row(const FlashRangeFilter *range_filter, const FlashSegment *segment,
					   uint32_t row)
{
	for (uint32_t i = 0, start = 0; range_filter && i < range_filter->count;
		 start = range_filter->ends[i++])
	{
		const uint32_t *place =
			flash_segment_column(segment, range_filter->columns[i]).places + row;

		if (!flash_verify(segment, place, sizeof(uint32_t)) ||
			!is_in_ranges(range_filter->ranges + start, range_filter->ends[i] - start, *place))
			return false;
	}
	return true;
}
