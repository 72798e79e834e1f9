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

/* The key of a row that is not in the scan.  It ranks above every limit. */
#define NO_KEY as_float(0x7fffffffU)

/* This item's part of the scan. */
typedef struct Share
{
	FlashLeg leg; /* with no rows, if its team has no block */
	uint block;
	uint member;
	uint first_row;
} Share;

/* Rows that lie together are often alike, so groups take blocks in turn. */
static Share
find_share(__global const FlashJob *job, __global const char *input)
{
	__global const FlashLeg *leg = AT(const FlashLeg, input, job->legs_at);
	uint team = get_local_id(0) / FLASH_TEAM_ITEMS * job->groups + get_group_id(0);
	Share share;

	for (uint count = job->legs; count > 1; count -= count / 2)
		leg += leg[count / 2].first_team <= team ? count / 2 : 0;

	share.leg = *leg;
	share.block = leg->first_row / FLASH_BLOCK_ROWS + min(team, job->teams - 1) - leg->first_team;
	share.member = get_local_id(0) % FLASH_TEAM_ITEMS;
	share.first_row = share.block * FLASH_BLOCK_ROWS + share.member * ITEM_ROWS;
	if (team >= job->teams)
		share.leg.end_row = 0;
	return share;
}

static bool
is_visited(__global const FlashJob *job, __global const char *segment, __global const char *input,
		   const Share *share, uint row)
{
	return row >= share->leg.first_row && row < share->leg.end_row &&
		   sieve_row(job, segment, input, row);
}

/* Gives the keys of this item's rows.  The whole work-group must call this. */
static void
signature_keys(__global const FlashJob *job, __global const char *segment,
			   __global const char *input, const Share *share, __local Tile *tile, float *keys)
{
	__global const Block *block =
		AT(const Block, segment, job->blocks_at + (ulong) share->block * job->block_size);
	int4 sums = lookup_sums(block, AT(const uint, input, job->guide_at), job->width / 8,
							share->member, tile);
	FlashTerms terms = job->terms;
	float weights[ITEM_ROWS];

	vstore4(block->weight[share->member], 0, weights);
	vstore4(lookup_gaps(job->lookup, share->leg.radius, block, share->member, sums), 0, keys);
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		float key = gap_key(&terms, keys[i], weights[i]);

		keys[i] = is_visited(job, segment, input, share, share->first_row + i)
					  ? FLASH_MAX(key, share->leg.key)
					  : NO_KEY;
	}
}

/* The same where the codes are the signatures.  A team goes through its block row by row. */
static void
code_keys(__global const FlashJob *job, __global const char *segment, __global const char *input,
		  const Share *share, __local int *sums, float *keys)
{
	__local int *own = sums + get_local_id(0) * ITEM_ROWS;
	__local int *team = own - share->member * ITEM_ROWS;
	FlashTerms terms = job->terms;

	/* A sum that is negative marks a row to pass over. */
	for (uint i = 0; i < ITEM_ROWS; i++)
		own[i] = is_visited(job, segment, input, share, share->first_row + i) ? 0 : -1;
	barrier(CLK_LOCAL_MEM_FENCE);

	for (uint i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		if (team[i] >= 0)
			atomic_add(team + i,
					   family_compare(job,
									  row_code(job, segment, share->block * FLASH_BLOCK_ROWS + i),
									  input + job->operand_at, share->member));
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	for (uint i = 0; i < ITEM_ROWS; i++)
		keys[i] =
			own[i] >= 0 ? row_bound(job, &terms, segment, share->first_row + i, own[i]) : NO_KEY;
}

/* Stores this item's keys, and refines the work-group's scouts.  All of that must call this. */
static void
send_scouts(const float *keys, uint first_row, __local Queue *queue, __local uint *least_bids,
			__global const FlashJob *job, __global const char *segment, __global char *input,
			__global char *scratch)
{
	ulong least = ULONG_MAX;
	uint contest = get_local_id(0) & (job->scouts - 1);
	uint bid;

	AT(float4, scratch, job->keys_at)[get_global_id(0)] = vload4(0, keys);
	for (uint i = 0; i < ITEM_ROWS; i++)
		least = min(least, make_rank(keys[i], first_row + i));

	/* Each item bids with its best row.  Its number replaces the key's last bits, to break ties. */
	bid = ((uint) (least >> 32) & ~(FLASH_ITEMS - 1)) | get_local_id(0);
	least_bids[get_local_id(0)] = UINT_MAX;
	refine_begin(queue);
	if (least <= limit_rank(job))
		atomic_min(&least_bids[contest], bid);
	barrier(CLK_LOCAL_MEM_FENCE);

	if (least <= limit_rank(job) && least_bids[contest] == bid)
		refine_add(queue, (uint) least, rank_key(least));
	refine_flush(queue, limit_rank(job), job, segment, input, scratch);
}

KERNEL(FLASH_ITEMS)
scan_signatures(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__local Tile tile;
	__local Queue queue;
	__local uint least_bids[FLASH_ITEMS];
	float keys[ITEM_ROWS];
	Share share;

	if (get_group_id(0) >= job->groups)
		return;
	share = find_share(job, input);
	signature_keys(job, segment, input, &share, &tile, keys);
	send_scouts(keys, share.first_row, &queue, least_bids, job, segment, input, scratch);
}

KERNEL(FLASH_ITEMS)
scan_codes(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__local Queue queue;
	__local uint least_bids[FLASH_ITEMS];
	float keys[ITEM_ROWS];
	Share share;

	if (get_group_id(0) >= job->groups)
		return;
	share = find_share(job, input);
	code_keys(job, segment, input, &share, queue.sums, keys);
	send_scouts(keys, share.first_row, &queue, least_bids, job, segment, input, scratch);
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
	float keys[ITEM_ROWS];
	uint first;

	if (get_group_id(0) >= job->groups)
		return;
	vstore4(AT(const float4, scratch, job->keys_at)[get_global_id(0)], 0, keys);
	first = find_share(job, input).first_row;

	refine_begin(&queue);
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		if (make_rank(keys[i], first + i) <= threshold)
			refine_add(&queue, first + i, keys[i]);
	}
	refine_flush(&queue, threshold, job, segment, input, scratch);
}
