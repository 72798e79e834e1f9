/*
 * gather.cl
 *	  The gather stage: copies the rows of the probed reservoirs into one list.
 *
 * In dimension 0, a sub-group takes one probe at a time, and its work-items copy every eighth row.
 * Dimension 1 counts the jobs.
 */

KERNEL(FLASH_WORK_GROUP_SIZE)
gather(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global uint *rows = AT(uint, scratch, job->gathered_at);

	FOR_LAUNCH (i, job->tables.count * job->probes * FLASH_SUB_GROUP_SIZE)
	{
		uint number = i / FLASH_SUB_GROUP_SIZE;
		FlashPlacedExtent extent = AT(const FlashPlacedExtent, scratch, job->extents_at)[number];
		__global const uint *entries = AT(const uint, segment, job->entries_at) +
									   (ulong) (number / job->probes) * job->table_entries;

		for (uint j = i % FLASH_SUB_GROUP_SIZE; j < extent.count; j += FLASH_SUB_GROUP_SIZE)
			rows[extent.place + j] = min(entries[extent.start + j], job->rows - 1);
	}

	/* Clear the select stage's hash table, which would otherwise need a launch of its own. */
	FOR_LAUNCH (i, job->tallies)
	{
		FlashTally vacant = {0, 0};

		AT(FlashTally, scratch, job->tallies_at)[i] = vacant;
	}
}
