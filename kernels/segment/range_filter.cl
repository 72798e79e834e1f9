/*
 * range_filter.cl
 *	  Tests a row by its places in the order of each filter column.
 */

static bool
is_in_ranges(__global const uint2 *ranges, uint count, uint place)
{
	for (; count > 1; count -= count / 2)
		ranges += ranges[count / 2].x <= place ? count / 2 : 0;
	return count > 0 && place - ranges[0].x < ranges[0].y;
}

static bool
range_filter_row(__global const FlashJob *job, __global const char *segment,
				 __global const char *input, uint row)
{
	__global const FlashRangeFilter *range_filter =
		AT(const FlashRangeFilter, input, job->range_filter_at);
	__global const uint2 *ranges = (__global const uint2 *) (range_filter + 1);

	for (uint i = 0, start = 0; i < job->conditions; start = range_filter->ends[i++])
	{
		__global const uint *places =
			AT(const uint, segment, job->columns_at + range_filter->columns[i] * job->column_size);

		if (!is_in_ranges(ranges + start, range_filter->ends[i] - start, places[row]))
			return false;
	}
	return true;
}
