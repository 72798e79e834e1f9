/*
 * scan.cl
 *	  The scan stage: bounds every row by its signature, and refines those that may be best.
 *
 * The CPU lowers its limit as it goes.  Here all rows are seen at once, so it takes three steps:
 *
 *	  scan_signatures	keys all rows, and refines the most promising of each work-group: its scouts
 *	  scan_threshold	finds the rank that the best 'wanted' scouts reach
 *	  scan_survivors	refines the rows whose signatures are within that
 *
 * No row ranks below its signature, so the choice of scouts changes only the time.
 */

#define ITEM_ROWS (FLASH_BLOCK_ROWS / FLASH_TEAM_ITEMS)

/* The first of this item's rows.  Rows that lie together are often alike, so groups take turns. */
static uint
scan_first_row(void)
{
	uint block = get_local_id(0) / FLASH_TEAM_ITEMS * get_num_groups(0) + get_group_id(0);

	return block * FLASH_BLOCK_ROWS + get_local_id(0) % FLASH_TEAM_ITEMS * ITEM_ROWS;
}

/* The keys of this item's rows.  The whole work-group must call this. */
static float4
signature_keys(__global const FlashJob *job, __global const char *segment,
			   __global const char *input, __local Tile *tile)
{
	ulong number = min(scan_first_row(), job->rows - 1) / FLASH_BLOCK_ROWS;
	__global const Block *block =
		AT(const Block, segment, job->blocks_at + number * job->block_size);
	uint member = get_local_id(0) % FLASH_TEAM_ITEMS;
	float4 gain = block->gain[member];
	float4 radius = block->radius[member];
	float4 weight = block->weight[member];
	int4 sums =
		lookup_sums(block, AT(const uint, input, job->guide_at), job->width / 8, member, tile);
	FlashLookupTerms lookup = job->lookup;
	FlashTerms terms = job->terms;

	return (float4) (gap_key(&terms, lookup_gap(&lookup, sums.x, gain.x, radius.x), weight.x),
					 gap_key(&terms, lookup_gap(&lookup, sums.y, gain.y, radius.y), weight.y),
					 gap_key(&terms, lookup_gap(&lookup, sums.z, gain.z, radius.z), weight.z),
					 gap_key(&terms, lookup_gap(&lookup, sums.w, gain.w, radius.w), weight.w));
}

/* The same where the codes are the signatures.  A team goes through its block row by row. */
static float4
code_keys(__global const FlashJob *job, __global const char *segment, __global const char *input,
		  __local int *sums)
{
	uint member = get_local_id(0) % FLASH_TEAM_ITEMS;
	uint first = scan_first_row();
	uint block = first - member * ITEM_ROWS;
	__local int *own = sums + get_local_id(0) * ITEM_ROWS;
	FlashTerms terms = job->terms;
	float keys[ITEM_ROWS] = {0};

	vstore4((int4) 0, 0, own);
	barrier(CLK_LOCAL_MEM_FENCE);
	for (uint i = 0; i < FLASH_BLOCK_ROWS && block + i < job->rows; i++)
		atomic_add(own - member * ITEM_ROWS + i,
				   family_compare(job, row_code(job, segment, block + i), input + job->operand_at,
								  member));
	barrier(CLK_LOCAL_MEM_FENCE);

	for (uint i = 0; i < ITEM_ROWS && first + i < job->rows; i++)
		keys[i] = row_bound(job, &terms, segment, first + i, own[i]);
	return vload4(0, keys);
}

/* Stores this item's keys, and refines the work-group's scouts.  All of that must call this. */
static void
send_scouts(float4 four, __local Queue *queue, __local uint *least_bids,
			__global const FlashJob *job, __global const char *segment, __global char *input,
			__global char *scratch)
{
	float keys[ITEM_ROWS] = {four.x, four.y, four.z, four.w};
	uint first = scan_first_row();
	uint row = first;
	float key = keys[0];
	uint contest = get_local_id(0) & (job->scouts - 1);
	uint bid;

	AT(float4, scratch, job->keys_at)[get_global_id(0)] = four;
	for (uint i = 1; i < ITEM_ROWS; i++)
	{
		if (first + i < job->rows && keys[i] < key)
		{
			row = first + i;
			key = keys[i];
		}
	}

	/* Each item bids with its best row.  Its number replaces the key's last bits, to break ties. */
	bid = (key_order(key) & ~(FLASH_ITEMS - 1)) | get_local_id(0);
	least_bids[get_local_id(0)] = UINT_MAX;
	refine_begin(queue);
	if (row < job->rows)
		atomic_min(&least_bids[contest], bid);
	barrier(CLK_LOCAL_MEM_FENCE);

	if (row < job->rows && least_bids[contest] == bid)
		refine_add(queue, row, key);
	refine_flush(queue, limit_rank(job), job, segment, input, scratch);
}

KERNEL(FLASH_ITEMS)
scan_signatures(JOB_PARAMETERS)
{
	__local Tile tile;
	__local Queue queue;
	__local uint least_bids[FLASH_ITEMS];

	send_scouts(signature_keys(THIS_JOB, segment, input, &tile), &queue, least_bids, THIS_JOB,
				segment, input, scratch);
}

KERNEL(FLASH_ITEMS)
scan_codes(JOB_PARAMETERS)
{
	__local Queue queue;
	__local uint least_bids[FLASH_ITEMS];

	send_scouts(code_keys(THIS_JOB, segment, input, queue.sums), &queue, least_bids, THIS_JOB,
				segment, input, scratch);
}

/* Empties the list too: the scouts that matter will be found again. */
KERNEL(FLASH_ITEMS)
scan_threshold(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global FlashProgress *progress = THIS_PROGRESS;
	__local Histogram histogram;
	ulong cutoff = find_cutoff(AT(const ulong, scratch, job->ranks_at), progress->listed,
							   job->wanted, &histogram);

	barrier(CLK_GLOBAL_MEM_FENCE);
	if (get_local_id(0) == 0)
	{
		progress->threshold = min(cutoff, limit_rank(job));
		progress->listed = 0;
	}
}

KERNEL(FLASH_ITEMS)
scan_survivors(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__local Queue queue;
	ulong threshold = THIS_PROGRESS->threshold;
	float4 four = AT(const float4, scratch, job->keys_at)[get_global_id(0)];
	float keys[ITEM_ROWS] = {four.x, four.y, four.z, four.w};
	uint first = scan_first_row();

	refine_begin(&queue);
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		if (first + i < job->rows && make_rank(keys[i], first + i) <= threshold)
			refine_add(&queue, first + i, keys[i]);
	}
	refine_flush(&queue, threshold, job, segment, input, scratch);
}
