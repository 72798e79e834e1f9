/*
 * grid_scan.cl
 *	  The scan stage for vectors under the L1 distance, in the passes and work-groups of scan.cl.
 */

typedef struct GridQuery
{
	FlashGridTerms terms;
	uchar16 levels[1]; /* and the others */
} GridQuery;

FLASH_INLINE int
sum_level_differences(__global const uchar16 *code, __global const uchar16 *levels, uint count)
{
	int sum = 0;

	for (uint i = 0; i < count; i++)
	{
		uchar16 all = abs_diff(code[i] & (uchar) 15, levels[i]) +
					  abs_diff(code[i] >> (uchar) 4, levels[count + i]);
		uchar8 eight = all.lo + all.hi;
		uchar4 four = eight.lo + eight.hi;

		sum += four.x + four.y + four.z + four.w;
	}
	return sum;
}

/* Either pass.  The sample pass refines a work-group's job->samples most promising rows. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_grid(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__global const GridQuery *query = AT(const GridQuery, input, job->lookup_at);
	__local Queue queue;
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	ScanItem item = find_item(job, input, job->passes[pass]);
	__global const float *errors =
		AT(const float, segment, job->blocks_at + (ulong) item.block * job->block_size);
	uint count = job->width / 2 / sizeof(uchar16);
	ulong least = ULONG_MAX;

	refine_begin(&queue);
	for (uint i = 0; i < ITEM_ROWS && item.has_block; i++)
	{
		uint lane = item.lane * ITEM_ROWS + i;
		int sum = sum_level_differences((__global const uchar16 *) (errors + FLASH_BLOCK_ROWS) +
											lane * count,
										query->levels, count);
		float key = FLASH_MAX(flash_grid_bound(query->terms, sum, errors[lane]), item.range.key);

		if (!is_within(&item, item.first_row + i, key, job, segment, input))
			continue;
		if (pass == FLASH_PASS_SAMPLE)
			least = min(least, make_rank(key, item.first_row + i));
		else
			refine_add(&queue, item.first_row + i, key);
	}
	if (is_sampled(least, job->samples, least_bids))
		refine_add(&queue, (uint) least, rank_key(least));
	refine_flush(&queue, item.threshold, job, segment, input, scratch);
}
