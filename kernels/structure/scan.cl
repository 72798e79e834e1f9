/*
 * scan.cl
 *	  The scan stage: bounds every row by its signature, and refines those that may be best.
 *
 * The CPU lowers its limit as it goes.  Here all rows are seen at once, so it takes three steps:
 *
 *	  scout		refines the most promising rows of a small part of the scan
 *	  threshold	finds the rank that the best 'wanted' scouts reach
 *	  sweep		goes through all of the scan, and refines the rows whose signatures are within that
 *
 * No row ranks below its signature or its leg, so the choice of scouts changes only the time.  A
 * scan that is small, or that comes with a near limit, has only the last step.
 */

#define ITEM_ROWS (FLASH_BLOCK_ROWS / FLASH_SUB_GROUP_SIZE)

/* This item's part of a round. */
typedef struct Share
{
	FlashScanRange leg;
	bool has_block; /* whether its team has one that may hold a row within the threshold */
	uint block;
	uint member;
	uint first_row;
	ulong threshold;
	float limit; /* the key of that */
} Share;

/* The jobs of a round's launch have their work-groups one after another. */
static __global const FlashJob *
find_job(__global const char *input, uint first_job, uint jobs, uint round)
{
	__global const FlashJob *job = AT(const FlashJob, input, 0) + first_job;

	for (uint count = jobs; count > 1; count -= count / 2)
		job += job[count / 2].passes[round].first_group <= get_group_id(0) ? count / 2 : 0;
	return job;
}

static Share
find_share(__global const FlashJob *job, __global const char *input, FlashScanPass round)
{
	__global const FlashScanRange *leg = AT(const FlashScanRange, input, job->ranges_at);
	uint place = get_local_id(0) / FLASH_SUB_GROUP_SIZE * round.sub_group_pitch +
				 (get_group_id(0) - round.first_group) * round.group_pitch;
	uint team = min(place, round.blocks - 1) * round.step;
	Share share;

	for (uint count = job->ranges; count > 1; count -= count / 2)
		leg += leg[count / 2].first_block <= team ? count / 2 : 0;

	share.leg = *leg;
	share.threshold =
		min(AT(const FlashJobProgress, input, job->progress_at)->threshold, limit_rank(job));
	share.limit = rank_key(share.threshold);
	share.has_block = place < round.blocks && share.leg.key <= share.limit;
	share.block = leg->first_row / FLASH_BLOCK_ROWS + team - leg->first_block;
	share.member = get_local_id(0) % FLASH_SUB_GROUP_SIZE;
	share.first_row = share.block * FLASH_BLOCK_ROWS + share.member * ITEM_ROWS;
	return share;
}

FLASH_INLINE bool
is_within(const Share *share, uint row, float key, __global const FlashJob *job,
		  __global const char *segment, __global const char *input)
{
	return make_rank(key, row) <= share->threshold && row >= share->leg.first_row &&
		   row < share->leg.end_row && range_filter_row(job, segment, input, row);
}

/* Each item bids with its best row in one of the contests.  The whole work-group must call this. */
static void
choose_scouts(__local Queue *queue, ulong rank, uint contests, __local uint *least_bids)
{
	uint contest = get_local_id(0) & (contests - 1);

	/* The item's number replaces the key's last bits, to break ties. */
	uint bid = ((uint) (rank >> 32) & ~(FLASH_WORK_GROUP_SIZE - 1)) | get_local_id(0);

	least_bids[get_local_id(0)] = UINT_MAX;
	barrier(CLK_LOCAL_MEM_FENCE);
	if (rank != ULONG_MAX)
		atomic_min(&least_bids[contest], bid);
	barrier(CLK_LOCAL_MEM_FENCE);
	if (rank != ULONG_MAX && least_bids[contest] == bid)
		refine_add(queue, (uint) rank, rank_key(rank));
}

/*
 * Gives the keys of this item's rows, and returns a bit for each that is within the limit.  The
 * whole work-group must call this.
 */
FLASH_INLINE uint
key_rows(__global const FlashJob *job, __global const char *segment, __global const char *input,
		 const Share *share, __local Tile *tile, float keys[ITEM_ROWS])
{
	__global const Block *block =
		AT(const Block, segment, job->blocks_at + (ulong) share->block * job->block_size);
	FlashTerms terms;
	float weights[ITEM_ROWS];
	float gaps[ITEM_ROWS];
	uint near = 0;
	int4 sums;

	sums = fastscan_sums(block, share->has_block, AT(const uint, input, job->lookup_at),
						 job->width / 8, share->member, tile);

	if (!share->has_block)
		return 0;

	terms = job->terms;
	vstore4(block->norm[share->member], 0, weights);
	vstore4(fastscan_gaps(job, share->leg.radius, block, share->member, sums), 0, gaps);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		float own = gap_key(&terms, gaps[i], weights[i]);

		keys[i] = FLASH_MAX(own, share->leg.key);
		near |= (uint) (keys[i] <= share->limit) << i;
	}
	return near;
}

KERNEL(FLASH_WORK_GROUP_SIZE)
scan_scouts(JOB_PARAMETERS, uint jobs, uint round)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, round);
	__local Tile tile;
	__local Queue queue;
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	float keys[ITEM_ROWS];
	ulong least = ULONG_MAX;
	uint near;
	Share share = find_share(job, input, job->passes[round]);

	refine_begin(&queue);
	near = key_rows(job, segment, input, &share, &tile, keys);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
		if (near >> i & 1 && is_within(&share, share.first_row + i, keys[i], job, segment, input))
			least = min(least, make_rank(keys[i], share.first_row + i));
	choose_scouts(&queue, least, job->samples, least_bids);
	refine_flush(&queue, share.threshold, job, segment, input, scratch);
}

KERNEL(FLASH_WORK_GROUP_SIZE)
scan_signatures(JOB_PARAMETERS, uint jobs, uint round)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, round);
	__local Tile tile;
	__local Queue queue;
	float keys[ITEM_ROWS];
	uint near;
	Share share = find_share(job, input, job->passes[round]);

	refine_begin(&queue);
	near = key_rows(job, segment, input, &share, &tile, keys);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
		if (near >> i & 1 && is_within(&share, share.first_row + i, keys[i], job, segment, input))
			refine_add(&queue, share.first_row + i, keys[i]);
	refine_flush(&queue, share.threshold, job, segment, input, scratch);
}

/* Where the codes are the signatures, every row is refined, and in the first step a scout. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_codes(JOB_PARAMETERS, uint jobs, uint round)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, round);
	__local Queue queue;
	Share share = find_share(job, input, job->passes[round]);

	refine_begin(&queue);
	for (uint i = 0; i < ITEM_ROWS && share.has_block; i++)
		if (is_within(&share, share.first_row + i, share.leg.key, job, segment, input))
			refine_add(&queue, share.first_row + i, share.leg.key);
	refine_flush(&queue, share.threshold, job, segment, input, scratch);
}

/* Empties the list too: the scouts that matter will be found again. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_threshold(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global FlashJobProgress *progress = THIS_PROGRESS;
	__local Histogram histogram;
	ulong cutoff = find_cutoff(AT(const ulong, scratch, job->ranks_at), progress->listed,
							   job->wanted, &histogram);

	barrier(CLK_GLOBAL_MEM_FENCE);
	if (get_local_id(0) == 0)
	{
		progress->threshold = cutoff;
		progress->listed = 0;
	}
}

/* Does nothing but read, which shows what a scan could reach.  Leaves the XOR of the words. */
KERNEL(FLASH_WORK_GROUP_SIZE)
read_through(__global const uint4 *restrict segment, __global uint *restrict output, ulong count)
{
	__local uint total;
	uint4 bits = 0;

	if (get_local_id(0) == 0)
		total = 0;
	barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
	for (ulong i = get_global_id(0); i < count; i += get_global_size(0))
		bits ^= segment[i];
	atomic_xor(&total, bits.x ^ bits.y ^ bits.z ^ bits.w);
	barrier(CLK_LOCAL_MEM_FENCE);
	if (get_local_id(0) == 0)
		atomic_xor(output, total);
}
