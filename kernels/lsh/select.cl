/*
 * select.cl
 *	  The select stage: counts the gathered rows in a hash table, and keeps the most frequent.
 *
 * Either select_count or select_lossy runs, and then select_cut.  Dimension 1 counts the jobs.
 * They borrow the refine stage's arrays: its bounds hold the place of each tally in use, and its
 * ranks hold their sort keys.
 */

/*
 * Counts exactly, with linear probing.  In dimension 0, a work-item takes one gathered row at a
 * time.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
select_count(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global FlashJobProgress *progress = THIS_PROGRESS;
	__global FlashTally *tallies = AT(FlashTally, scratch, job->tallies_at);

	FOR_LAUNCH (i, progress->gathered)
	{
		uint row = AT(const uint, scratch, job->gathered_at)[i];
		uint place = mix32(row);
		uint owner;

		do
		{
			place = (place + 1) & (job->tallies - 1);
			owner = atomic_cmpxchg(&tallies[place].owner, 0, row + 1);
		} while (owner != 0 && owner != row + 1);

		atomic_inc(&tallies[place].count);
		if (owner == 0)
			AT(uint, scratch, job->bounds_at)[atomic_inc(&progress->distinct)] = place;
	}
}

/* Returns false if the stripe had no room, in which case each of its rows has lost a count. */
static bool
count_in_stripe(FlashTally *stripe, uint owner)
{
	uint place = FLASH_STRIPE_TALLIES;

	for (uint i = 0; i < FLASH_STRIPE_TALLIES; i++)
	{
		if (stripe[i].count > 0 ? stripe[i].owner == owner : place == FLASH_STRIPE_TALLIES)
			place = i;
	}
	for (uint i = 0; i < FLASH_STRIPE_TALLIES; i++)
	{
		stripe[i].owner = i == place ? owner : stripe[i].owner;
		stripe[i].count += (i == place) - (place == FLASH_STRIPE_TALLIES);
	}
	return place < FLASH_STRIPE_TALLIES;
}

/*
 * Counts in a Misra-Gries summary.  In dimension 0, a work-item keeps one stripe, and reads all
 * gathered rows.  The result depends on their order, so it reads them in the order of the probes,
 * as the CPU does.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
select_lossy(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global const uint *rows = AT(const uint, scratch, job->gathered_at);
	uint stripes = job->stripes;

	FOR_LAUNCH (number, stripes)
	{
		FlashTally stripe[FLASH_STRIPE_TALLIES] = {{0}};
		uint lost = 0;

		for (uint probe = 0; probe < job->tables.count * job->probes; probe++)
		{
			FlashPlacedExtent extent = AT(const FlashPlacedExtent, scratch, job->extents_at)[probe];

			for (uint i = extent.place; i < extent.place + extent.count; i++)
			{
				if (mul_hi(mix32(rows[i]), stripes) == number)
					lost += !count_in_stripe(stripe, rows[i] + 1);
			}
		}

		for (uint i = 0; i < FLASH_STRIPE_TALLIES; i++)
		{
			uint place = number * FLASH_STRIPE_TALLIES + i;

			AT(FlashTally, scratch, job->tallies_at)[place] = stripe[i];
			if (stripe[i].count > 0)
				AT(uint, scratch, job->bounds_at)[atomic_inc(&THIS_PROGRESS->distinct)] = place;
		}
		atomic_max(&THIS_PROGRESS->lost, lost);
	}
}

/*
 * Selects the job->shortlist rows with the least (FLASH_MAX_COUNT - count, mix32(row)).  One
 * work-group takes each job, and its work-items share the tallies.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
select_cut(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global FlashJobProgress *progress = THIS_PROGRESS;
	__global const FlashTally *tallies = AT(const FlashTally, scratch, job->tallies_at);
	__global const uint *places = AT(const uint, scratch, job->bounds_at);
	__global ulong *ranks = AT(ulong, scratch, job->ranks_at);
	__global uint *selected = AT(uint, scratch, job->gathered_at);
	__local Histogram histogram;
	uint distinct = progress->distinct;
	uint left_out = 0;
	ulong cutoff;

	/* The count is in the first byte, where find_cutoff() starts. */
	FOR_GROUP (i, distinct)
	{
		FlashTally tally = tallies[places[i]];
		ulong rarity = FLASH_MAX_COUNT - min(tally.count, (uint) FLASH_MAX_COUNT);

		ranks[i] = rarity << 56 | (ulong) mix32(tally.owner - 1) << 24;
	}
	barrier(CLK_GLOBAL_MEM_FENCE);

	cutoff = find_cutoff(ranks, distinct, job->shortlist, &histogram);
	FOR_GROUP (i, distinct)
	{
		if (ranks[i] <= cutoff)
			selected[atomic_inc(&progress->selected)] = tallies[places[i]].owner - 1;
		else
			left_out = max(left_out, FLASH_MAX_COUNT - (uint) (ranks[i] >> 56));
	}
	atomic_max(&progress->left_out, left_out);
}
