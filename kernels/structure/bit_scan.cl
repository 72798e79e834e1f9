/*
 * bit_scan.cl
 *	  The scan stage for bit vectors, in the passes and with the work-groups of scan.cl.
 */

typedef struct BitBlock
{
	ushort4 ones[FLASH_SUB_GROUP_SIZE];
	uint4 words[1][FLASH_SUB_GROUP_SIZE]; /* and the other words */
} BitBlock;

/* Gives the keys of this work-item's rows. */
FLASH_INLINE void
key_bits(__global const FlashJob *job, __global const char *segment, __global const char *input,
		 const ScanItem *item, float keys[ITEM_ROWS])
{
	__global const BitBlock *block =
		AT(const BitBlock, segment, job->blocks_at + (ulong) item->block * job->block_size);
	__global const uint4 *words = block->words[0] + item->lane;
	__global const uint *query = AT(const uint, input, job->operand_at);
	uint count = (job->block_size - sizeof(block->ones)) / sizeof(block->words);
	FlashTerms terms = job->terms;
	float ones[ITEM_ROWS];
	uint counts[ITEM_ROWS];
	uint4 differing = 0;

#pragma unroll 4
	for (uint i = 0; i < count; i++)
		differing += popcount(words[i * FLASH_SUB_GROUP_SIZE] ^ query[i]);

	vstore4(differing, 0, counts);
	vstore4(convert_float4(block->ones[item->lane]), 0, ones);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
		keys[i] = compute_key(
			&terms, flash_bits_dissimilarity(&terms, terms.metric, counts[i], ones[i]), ones[i]);
}

/* Either pass. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_bits(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	float keys[ITEM_ROWS] = {0};
	ScanItem item = find_item(job, input, job->passes[pass]);

	if (item.has_block)
		key_bits(job, segment, input, &item, keys);
	list_rows(job, segment, input, scratch, &item, keys, pass, least_bids);
}
