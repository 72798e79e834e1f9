/*
 * prefix_sum.cl
 *	  Adds up one number from each work-item of a work-group.
 */

#define PREFIX_RUN 16

static_assert(PREFIX_RUN * PREFIX_RUN == FLASH_WORK_GROUP_SIZE, "there are two levels");

typedef struct PrefixSums
{
	ulong within_run[FLASH_WORK_GROUP_SIZE];
	ulong of_run[PREFIX_RUN];
} PrefixSums;

/*
 * Returns the sum of the earlier work-items' numbers, and gives the sum of all, both modulo 2^64.
 * The whole work-group must call this.
 */
FLASH_INLINE ulong
prefix_sum(ulong number, ulong *total, __local PrefixSums *sums)
{
	uint item = get_local_id(0);
	ulong before;

	sums->within_run[item] = number;
	barrier(CLK_LOCAL_MEM_FENCE);
	if (item < PREFIX_RUN)
	{
		ulong sum = 0;

		for (uint i = item * PREFIX_RUN; i < (item + 1) * PREFIX_RUN; i++)
		{
			ulong next = sum + sums->within_run[i];

			sums->within_run[i] = sum;
			sum = next;
		}
		sums->of_run[item] = sum;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	before = sums->within_run[item];
	*total = 0;
	for (uint run = 0; run < PREFIX_RUN; run++)
	{
		before += run < item / PREFIX_RUN ? sums->of_run[run] : 0;
		*total += sums->of_run[run];
	}
	return before;
}
