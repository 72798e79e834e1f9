/*
 * topk.cl
 *	  Picks the k least of a list of ranks, by radix selection, one byte at a time.
 */

#define RADIX_BITS 8
#define FAN 16

/*
 * One work-group is too few to hide the latency of memory, so a work-item has this many loads in
 * flight.
 */
#define LOADS 4

typedef struct Histogram
{
	uint fine[FAN * FAN];
	uint coarse[FAN];
} Histogram;

/* The bin that holds the nth of the things counted.  Changes n to its place in that bin. */
static uint
find_bin(__local const uint *bins, uint *n)
{
	uint bin = 0;
	uint before = 0;
	uint total = 0;

	for (uint i = 0; i < FAN; i++)
	{
		total += bins[i];
		bin += total < *n;
		before = total < *n ? total : before;
	}
	*n -= before;
	return bin;
}

/*
 * Returns a number that the 'wanted' least of these distinct ranks do not exceed, and that all
 * others exceed.  The whole work-group must call this.
 */
static ulong
find_cutoff(__global const ulong *ranks, uint count, uint wanted, __local Histogram *histogram)
{
	ulong known = 0;
	ulong open = ULONG_MAX; /* the bits that are not known yet */
	uint undecided = count; /* the ranks that start with the known bits */

	for (int shift = 64 - RADIX_BITS; shift >= 0 && undecided > wanted; shift -= RADIX_BITS)
	{
		uint bin;

		FOR_GROUP (i, FAN * FAN)
			histogram->fine[i] = 0;
		barrier(CLK_LOCAL_MEM_FENCE);

		for (uint first = get_local_id(0); first < count; first += LOADS * FLASH_WORK_GROUP_SIZE)
		{
			ulong some[LOADS];

			for (uint i = 0; i < LOADS; i++)
				some[i] = ranks[min(first + i * FLASH_WORK_GROUP_SIZE, count - 1)];
			for (uint i = 0; i < LOADS; i++)
				if (first + i * FLASH_WORK_GROUP_SIZE < count && (some[i] & ~open) == known)
					atomic_inc(&histogram->fine[(uchar) (some[i] >> shift)]);
		}
		barrier(CLK_LOCAL_MEM_FENCE);

		FOR_GROUP (i, FAN)
		{
			uint sum = 0;

			for (uint j = 0; j < FAN; j++)
				sum += histogram->fine[i * FAN + j];
			histogram->coarse[i] = sum;
		}
		barrier(CLK_LOCAL_MEM_FENCE);

		bin = FAN * find_bin(histogram->coarse, &wanted);
		bin += find_bin(histogram->fine + bin, &wanted);
		undecided = histogram->fine[bin];
		known |= (ulong) bin << shift;
		open >>= RADIX_BITS;
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	return known | open;
}

/*
 * The last kernel of every job: outputs the 'wanted' least of the listed ranks, in no order.  One
 * work-group takes each job, and its work-items share the list.  Dimension 1 counts the jobs.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
best(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global const ulong *ranks = AT(const ulong, scratch, job->ranks_at);
	__global const float *bounds = AT(const float, scratch, job->bounds_at);
	__global FlashOutcome *outcome = AT(FlashOutcome, output, job->outcome_at);
	__global FlashCandidate *candidates = (__global FlashCandidate *) (outcome + 1);
	__local Histogram histogram;
	__local uint taken;
	uint listed = THIS_PROGRESS->listed;
	ulong cutoff = find_cutoff(ranks, listed, job->wanted, &histogram);

	if (get_local_id(0) == 0)
	{
		taken = 0;
		outcome->count = min(listed, job->wanted);
		outcome->cut = THIS_PROGRESS->left_out + THIS_PROGRESS->lost + 1;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, listed)
	{
		if (ranks[i] <= cutoff)
		{
			FlashCandidate candidate = {(uint) ranks[i], rank_key(ranks[i]), bounds[i]};

			candidates[atomic_inc(&taken)] = candidate;
		}
	}
}
