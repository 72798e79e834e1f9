/*
 * short_scan.cl
 *	  The scan stage for segments with short codes, in the passes and with the work-groups of
 *	  scan.cl.
 */

typedef struct ShortBlock
{
	float4 norm[FLASH_SUB_GROUP_SIZE];
	uint4 words[FLASH_SHORT_WORDS][FLASH_SUB_GROUP_SIZE];
} ShortBlock;

typedef struct FlashShortQuery
{
	FlashShortTerms terms;
	uint words[FLASH_SHORT_WORDS];
	uint mask[FLASH_SHORT_WORDS];
} FlashShortQuery;

/* Gives the keys of this work-item's rows. */
FLASH_INLINE void
key_short_codes(__global const FlashJob *job, __global const char *segment,
				__global const char *input, const ScanItem *item, float keys[ITEM_ROWS])
{
	__global const ShortBlock *block = AT(const ShortBlock, segment, job->blocks_at) + item->block;
	__global const FlashShortQuery *query = AT(const FlashShortQuery, input, job->lookup_at);
	FlashShortTerms own = query->terms;
	FlashTerms terms = job->terms;
	float norms[ITEM_ROWS];
	uint counts[ITEM_ROWS];
	uint4 differing = 0;

#pragma unroll 8
	for (uint i = 0; i < own.words; i++)
		differing += popcount((block->words[i][item->lane] ^ query->words[i]) & query->mask[i]);

	vstore4(differing, 0, counts);
	vstore4(block->norm[item->lane], 0, norms);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		float key = compute_key(
			&terms, flash_short_bound(&terms, &own, own.bound, counts[i], norms[i]), norms[i]);

		keys[i] = FLASH_MAX(key, item->range.key);
	}
}

/* Either pass.  The sample has a work-group's job->samples most promising rows. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_short_codes(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__local Queue queue;
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	float keys[ITEM_ROWS];
	ulong least = ULONG_MAX;
	ScanItem item = find_item(job, input, job->passes[pass]);

	refine_begin(&queue);
	if (item.has_block)
		key_short_codes(job, segment, input, &item, keys);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		if (!item.has_block || !is_within(&item, item.first_row + i, keys[i], job, segment, input))
			continue;
		if (pass == FLASH_PASS_SAMPLE)
			least = min(least, make_rank(keys[i], item.first_row + i));
		else
			refine_add(&queue, item.first_row + i, keys[i]);
	}
	if (is_sampled(least, job->samples, least_bids))
		refine_add(&queue, (uint) least, rank_key(least));
	refine_flush(&queue, item.threshold, job, segment, input, scratch);
}
