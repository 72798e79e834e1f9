/*
 * probe.cl
 *	  The probe stage: finds the reservoir of each of a query's keys, and reserves room for its
 *	  rows.
 *
 * In dimension 0, a work-item takes one probe of one table at a time.  Dimension 1 counts the jobs.
 *
 *	  bucket    = the top bucket_bits bits of mix32(key ^ salt)
 *	  reservoir = bucket * reservoirs / 2^bucket_bits
 */

static uint
key_reservoir(__global const FlashTables *tables, uint salt, uint key)
{
	uint unused = 32 - tables->bucket_bits;

	return mul_hi(mix32(key ^ salt) >> unused << unused, tables->reservoirs);
}

KERNEL(FLASH_WORK_GROUP_SIZE)
probe(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__global const FlashTables *tables = &job->tables;
	__global const uint *keys = AT(const uint, input, job->lookup_at);
	__global const FlashReservoir *reservoirs =
		AT(const FlashReservoir, segment, job->reservoirs_at);

	FOR_LAUNCH (i, tables->count * job->probes)
	{
		uint table = i / job->probes;
		uint salt = (uint) random_word(job->seed, FLASH_STREAM_BUCKET, table);
		uint number = key_reservoir(tables, salt, keys[i]);
		FlashReservoir reservoir = reservoirs[(ulong) table * tables->reservoirs + number];
		uint room = sub_sat(job->table_entries, reservoir.start);
		FlashPlacedExtent extent = {reservoir.start,
									min(min(reservoir.offered, tables->reservoir_size), room)};

		for (uint earlier = table * job->probes; earlier < i; earlier++)
		{
			if (key_reservoir(tables, salt, keys[earlier]) == number)
				extent.count = 0;
		}
		extent.place = atomic_add(&THIS_PROGRESS->gathered, extent.count);
		AT(FlashPlacedExtent, scratch, job->extents_at)[i] = extent;
	}
}
