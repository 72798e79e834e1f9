/*
 * scan.cl
 *	  The scan stage: bounds each row by its signature, and refines those that may be in the top k.
 *
 * The CPU lowers its limit as it goes.  A device sees all rows at once, so it takes three steps:
 *
 *	  sample     refines the most promising rows of a small part of the scan
 *	  threshold  finds the rank of the kth best of those rows
 *	  full pass  refines every row whose signature is within that threshold
 *
 * No row ranks better than its signature or its range, so the sample affects only the time taken.
 * A scan that is small, or that comes with a tight limit, has only the last step.  If the rows have
 * features, the check stage follows each pass.
 *
 * The kernels of the two passes have one dimension, in which the work-groups of several jobs follow
 * one another.  A work-group takes FLASH_SUB_GROUPS blocks of one job, a sub-group takes one block
 * of 32 rows, and a work-item takes four of those rows.  A row's key is
 *
 *	  max(the key of its range, flash_key(the bound from fastscan.cl, its norm))
 */

#define ITEM_ROWS (FLASH_BLOCK_ROWS / FLASH_SUB_GROUP_SIZE)

/* What one work-item does in a pass. */
typedef struct ScanItem
{
	FlashScanRange range;
	uint allowed;	/* the stored bitmap's word for the block */
	bool has_block; /* whether its sub-group has a block with a row that may be wanted */
	uint block;
	uint lane;
	uint first_row;
	ulong threshold;
	float limit; /* the key in that rank */
} ScanItem;

/* Finds this work-group's job by a binary search. */
static __global const FlashJob *
find_job(__global const char *input, uint first_job, uint jobs, uint pass)
{
	__global const FlashJob *job = AT(const FlashJob, input, 0) + first_job;

	for (uint count = jobs; count > 1; count -= count / 2)
		job += job[count / 2].passes[pass].first_group <= get_group_id(0) ? count / 2 : 0;
	return job;
}

static ScanItem
find_item(__global const FlashJob *job, __global const char *input, FlashScanPass pass)
{
	__global const FlashScanRange *range = AT(const FlashScanRange, input, job->ranges_at);
	uint place = get_local_id(0) / FLASH_SUB_GROUP_SIZE * pass.sub_group_pitch +
				 (get_group_id(0) - pass.first_group) * pass.group_pitch;
	uint number = min(place, pass.blocks - 1) * pass.step;
	ScanItem item;

	for (uint count = job->ranges; count > 1; count -= count / 2)
		range += range[count / 2].first_block <= number ? count / 2 : 0;

	item.range = *range;
	item.threshold = job_threshold(job, input);
	item.limit = rank_key(item.threshold);
	item.allowed = job->allowed_at > 0 ? AT(const uint, input, job->allowed_at)[number] : UINT_MAX;
	item.has_block = place < pass.blocks && item.range.key <= item.limit && item.allowed != 0;
	item.block = range->first_row / FLASH_BLOCK_ROWS + number - range->first_block;
	item.lane = get_local_id(0) % FLASH_SUB_GROUP_SIZE;
	item.first_row = item.block * FLASH_BLOCK_ROWS + item.lane * ITEM_ROWS;
	return item;
}

FLASH_INLINE bool
is_within(const ScanItem *item, uint row, float key, __global const FlashJob *job,
		  __global const char *segment, __global const char *input)
{
	ulong rank = make_rank(key, row);
	ulong least = job->is_signatures_only ? job->first_rank : 0; /* or else the rank may yet rise */

	return rank <= item->threshold && rank >= least && row >= item->range.first_row &&
		   row < item->range.end_row && (item->allowed >> row % FLASH_BLOCK_ROWS & 1) != 0 &&
		   range_filter_row(job, segment, input, row);
}

/*
 * Whether this work-item's best row, which has this rank, is the best in its one of 'contests'
 * interleaved sets of work-items.  The whole work-group must call this.
 */
static bool
is_sampled(ulong rank, uint contests, __local uint *least_bids)
{
	uint contest = get_local_id(0) & (contests - 1);

	/* The work-item's number replaces the key's last bits, to break ties. */
	uint bid = ((uint) (rank >> 32) & ~(FLASH_WORK_GROUP_SIZE - 1)) | get_local_id(0);

	least_bids[get_local_id(0)] = UINT_MAX;
	barrier(CLK_LOCAL_MEM_FENCE);
	if (rank != ULONG_MAX)
		atomic_min(&least_bids[contest], bid);
	barrier(CLK_LOCAL_MEM_FENCE);
	return rank != ULONG_MAX && least_bids[contest] == bid;
}

/*
 * Lists this work-item's rows that are within the threshold, if their keys need no refining.  The
 * sample has only a work-group's job->samples best.  The whole work-group must call this.
 */
FLASH_INLINE void
list_rows(__global const FlashJob *job, __global const char *segment, __global char *input,
		  __global char *scratch, const ScanItem *item, const float bounds[ITEM_ROWS], uint pass,
		  __local uint *least_bids)
{
	ulong least = ULONG_MAX;

#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		float key = FLASH_MAX(bounds[i], item->range.key);
		ulong rank = make_rank(key, item->first_row + i);

		if (!item->has_block || !is_within(item, item->first_row + i, key, job, segment, input))
			continue;
		if (pass == FLASH_PASS_SAMPLE)
			least = min(least, rank);
		else
			list_candidate(job, input, scratch, rank, bounds[i]);
	}
	if (is_sampled(least, job->samples, least_bids))
		list_candidate(job, input, scratch, least, rank_key(least));
}

/*
 * Gives the keys of this work-item's rows, and returns a bit for each that is within the limit.
 * The whole work-group must call this.
 */
FLASH_INLINE uint
key_rows(__global const FlashJob *job, __global const char *segment, __global const char *input,
		 const ScanItem *item, __local Tile *tile, float keys[ITEM_ROWS])
{
	__global const Block *block =
		AT(const Block, segment, job->blocks_at + (ulong) item->block * job->block_size);
	FlashTerms terms;
	float norms[ITEM_ROWS];
	float dissimilarities[ITEM_ROWS];
	uint near = 0;
	int4 sums;

	sums = fastscan_sums(block, item->has_block, AT(const uint, input, job->lookup_at),
						 job->width / 8, item->lane, tile);

	if (!item->has_block)
		return 0;

	terms = job->terms;
	vstore4(block->norm[item->lane], 0, norms);
	vstore4(fastscan_bounds(job, item->range.radius, block, item->lane, sums), 0, dissimilarities);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
	{
		float own = compute_key(&terms, dissimilarities[i], norms[i]);

		keys[i] = FLASH_MAX(own, item->range.key);
		near |= (uint) (keys[i] <= item->limit) << i;
	}
	return near;
}

/* The sample pass over signatures.  A work-group refines its job->samples most promising rows. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_sample(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__local Tile tile;
	__local Queue queue;
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	float keys[ITEM_ROWS];
	ulong least = ULONG_MAX;
	uint near;
	ScanItem item = find_item(job, input, job->passes[pass]);

	refine_begin(&queue);
	near = key_rows(job, segment, input, &item, &tile, keys);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
		if (near >> i & 1 && is_within(&item, item.first_row + i, keys[i], job, segment, input))
			least = min(least, make_rank(keys[i], item.first_row + i));
	if (is_sampled(least, job->samples, least_bids))
		refine_add(&queue, (uint) least, rank_key(least));
	refine_flush(&queue, item.threshold, job, segment, input, scratch);
}

/* The full pass over signatures. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_signatures(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__local Tile tile;
	__local Queue queue;
	float keys[ITEM_ROWS];
	uint near;
	ScanItem item = find_item(job, input, job->passes[pass]);

	refine_begin(&queue);
	near = key_rows(job, segment, input, &item, &tile, keys);
#pragma unroll
	for (uint i = 0; i < ITEM_ROWS; i++)
		if (near >> i & 1 && is_within(&item, item.first_row + i, keys[i], job, segment, input))
			refine_add(&queue, item.first_row + i, keys[i]);
	refine_flush(&queue, item.threshold, job, segment, input, scratch);
}

/* Either pass, without signatures or short codes.  Every allowed row is refined. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_codes(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__local Queue queue;
	ScanItem item = find_item(job, input, job->passes[pass]);

	refine_begin(&queue);
	for (uint i = 0; i < ITEM_ROWS && item.has_block; i++)
		if (is_within(&item, item.first_row + i, item.range.key, job, segment, input))
			refine_add(&queue, item.first_row + i, item.range.key);
	refine_flush(&queue, item.threshold, job, segment, input, scratch);
}

/*
 * Sets the threshold to the kth least rank of the sample.  It empties the lists, since the full
 * pass will find those rows again.  One work-group takes each job, and dimension 1 counts the jobs.
 */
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
		progress->listed = progress->unchecked = 0;
	}
}

/*
 * Only reads a segment, to measure the memory bandwidth that a scan could reach.  Work-item i reads
 * every 16-byte word whose number is i modulo the global size.  The output is the XOR of all 32-bit
 * words.
 */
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
