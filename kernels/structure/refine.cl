/*
 * refine.cl
 *	  The refine stage: bounds the distances of rows by their codes, and lists those that are near.
 *
 * A work-group collects rows in a queue in local memory, so that all its sub-groups have work even
 * if only a few work-items found rows.  A sub-group compares one code with the query, and then one
 * work-item computes the row's key from the sum:
 *
 *	  key = max(the queued key, flash_key(the bound from the sum, the row's norm))
 *
 * If the device has only signatures, rows are listed with their queued keys, and the host refines
 * them.  If the job is checked, they are listed for that stage instead.
 */

#define QUEUE_ROWS (FLASH_SUB_GROUPS * FLASH_BLOCK_ROWS)

typedef struct Queue
{
	uint count;
	uint rows[QUEUE_ROWS];
	float keys[QUEUE_ROWS];
	int sums[QUEUE_ROWS];
} Queue;

/* The whole work-group must call this. */
static void
refine_begin(__local Queue *queue)
{
	if (get_local_id(0) == 0)
		queue->count = 0;
	barrier(CLK_LOCAL_MEM_FENCE);
}

/* Queues a row.  'key' is the bound from its signature or its cell, or minus infinity. */
static void
refine_add(__local Queue *queue, uint row, float key)
{
	uint place = atomic_inc(&queue->count);

	queue->rows[place] = row;
	queue->keys[place] = key;
	queue->sums[place] = 0;
}

/* The key that a row's code gives, from the sum of a sub-group's partial results. */
static float
row_bound(__global const FlashJob *job, const FlashTerms *terms, __global const char *segment,
		  uint row, int sum)
{
	__global const FlashRow *own = job_row(job, segment, row);

	return compute_key(terms, family_bound(job, terms, segment, own, sum), row_hash(own)->norm);
}

/* Lists the queued rows that rank within the threshold.  The whole work-group must call this. */
static void
refine_flush(__local Queue *queue, ulong threshold, __global const FlashJob *job,
			 __global const char *segment, __global char *input, __global char *scratch)
{
	FlashTerms terms = job->terms;
	uint lane = get_local_id(0) % FLASH_SUB_GROUP_SIZE;
	bool has_codes = !job->is_signatures_only;

	barrier(CLK_LOCAL_MEM_FENCE);
	for (uint i = get_local_id(0) / FLASH_SUB_GROUP_SIZE; has_codes && i < queue->count;
		 i += FLASH_SUB_GROUPS)
		atomic_add(&queue->sums[i],
				   family_compare(job, segment, job_row(job, segment, queue->rows[i]),
								  input + job->operand_at, lane));
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, queue->count)
	{
		float bound =
			has_codes ? row_bound(job, &terms, segment, queue->rows[i], queue->sums[i]) : -INFINITY;
		ulong rank = make_rank(FLASH_MAX(queue->keys[i], bound), queue->rows[i]);

		if (rank <= threshold && job->is_checked)
			list_unchecked(job, input, scratch, rank);
		else if (rank <= threshold && rank >= job->first_rank)
			list_candidate(job, input, scratch, rank, bound);
	}
}

/*
 * Refines the rows that the select stage chose.  In dimension 0, a work-group takes
 * FLASH_SUB_GROUPS rows, one for each sub-group.  Dimension 1 counts the jobs.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
refine(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__local Queue queue;
	uint place = get_group_id(0) * FLASH_SUB_GROUPS + get_local_id(0);

	refine_begin(&queue);
	if (get_local_id(0) < FLASH_SUB_GROUPS && place < THIS_PROGRESS->selected)
	{
		uint row = AT(const uint, scratch, job->gathered_at)[place];

		if (range_filter_row(job, segment, input, row))
			refine_add(&queue, row, -INFINITY);
	}
	refine_flush(&queue, limit_rank(job), job, segment, input, scratch);
}
