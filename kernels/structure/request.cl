/*
 * request.cl
 *	  What all stages of a search share: the rows of a job's segment, and the job's lists of ranks.
 */

static __global const FlashRow *
job_row(__global const FlashJob *job, __global const char *segment, uint row)
{
	return AT(const FlashRow, segment, job->rows_at + (ulong) row * job->row_size);
}

/* No row of a greater rank is in the top k. */
static ulong
job_threshold(__global const FlashJob *job, __global const char *input)
{
	return min(AT(const FlashJobProgress, input, job->progress_at)->threshold, limit_rank(job));
}

/* Adds a row to the list that the top k is taken from. */
static void
list_candidate(__global const FlashJob *job, __global char *input, __global char *scratch,
			   ulong rank, float bound)
{
	uint place = atomic_inc(&AT(FlashJobProgress, input, job->progress_at)->listed);

	AT(ulong, scratch, job->ranks_at)[place] = rank;
	AT(float, scratch, job->bounds_at)[place] = bound;
}

/* Adds a row to the list for the check stage. */
static void
list_unchecked(__global const FlashJob *job, __global char *input, __global char *scratch,
			   ulong rank)
{
	uint place = atomic_inc(&AT(FlashJobProgress, input, job->progress_at)->unchecked);

	AT(ulong, scratch, job->unchecked_at)[place] = rank;
}
