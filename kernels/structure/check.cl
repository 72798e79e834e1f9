/*
 * check.cl
 *	  The check stage: gives the rows that an earlier stage has listed the keys of their features.
 *
 * In dimension 0, a work-group takes one row at a time.  Dimension 1 counts the jobs.
 */

KERNEL(FLASH_WORK_GROUP_SIZE)
check(JOB_PARAMETERS)
{
	__global const FlashJob *job = THIS_JOB;
	__local PrefixSums sums;
	FlashTerms terms = job->terms;
	SortedKeys query = {AT(const long, input, job->keys_at), AT(const float, input, job->shares_at),
						job->keys, job->has_weights, job->rounding};
	ulong threshold = job_threshold(job, input);
	uint unchecked = THIS_PROGRESS->unchecked;

	for (uint i = get_group_id(0); i < unchecked; i += get_num_groups(0))
	{
		ulong rank = AT(const ulong, scratch, job->unchecked_at)[i];
		FeatureReader row =
			open_features(segment + job->features_at, job->features_size,
						  job_row(job, segment, (uint) rank)->features, query.has_weights);
		long overlap = find_overlap(&query, &row, &sums);

		if (get_local_id(0) == 0)
		{
			float dissimilarity =
				query.has_weights ? vector_dissimilarity(overlap)
								  : set_dissimilarity(query.count, row.head.count, (uint) overlap);
			float bound = compute_key(&terms, dissimilarity, row.head.norm);

			rank = max(rank, make_rank(bound, (uint) rank));
			if (rank <= threshold && rank >= job->first_rank)
				list_candidate(job, input, scratch, rank, bound);
		}
	}
}
