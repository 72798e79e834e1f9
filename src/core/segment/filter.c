/*
 * filter.c
 *	  Tests one row's filter keys.
 */
#include "core/segment/filter.h"

static bool
is_in_ranges(const FlashCondition *condition, uint64_t filter_key)
{
	uint32_t low = 0;
	uint32_t high = condition->count;

	while (low < high)
	{
		uint32_t middle = low + (high - low) / 2;

		if (condition->ranges[middle].most < filter_key)
			low = middle + 1;
		else
			high = middle;
	}
	return low < condition->count && condition->ranges[low].least <= filter_key;
}

bool
flash_filter_passes(const FlashFilter *filter, uint32_t nulls, const uint64_t *filter_keys)
{
	for (uint32_t i = 0; i < filter->count; i++)
	{
		const FlashCondition *condition = &filter->conditions[i];

		if (nulls >> condition->column & 1
				? !condition->takes_null
				: !is_in_ranges(condition, filter_keys[condition->column]))
			return false;
	}
	return true;
}
