/*
 * filter.c
 *	  Tests one row's labels.
 */
#include "core/segment/filter.h"

static bool
is_in_ranges(const FlashCondition *condition, uint64_t label)
{
	uint32_t low = 0;
	uint32_t high = condition->count;

	while (low < high)
	{
		uint32_t middle = low + (high - low) / 2;

		if (condition->ranges[middle].most < label)
			low = middle + 1;
		else
			high = middle;
	}
	return low < condition->count && condition->ranges[low].least <= label;
}

bool
flash_filter_passes(const FlashFilter *filter, uint32_t nulls, const uint64_t *labels)
{
	for (uint32_t i = 0; i < filter->count; i++)
	{
		const FlashCondition *condition = &filter->conditions[i];

		if (nulls >> condition->column & 1 ? !condition->takes_null
										   : !is_in_ranges(condition, labels[condition->column]))
			return false;
	}
	return true;
}
