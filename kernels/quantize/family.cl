/*
 * family.cl
 *	  What differs between the kinds of column.
 *
 * Comparing a code with a query gives an integer, so a team can add it up in any order.
 */

/* One team member's share of that integer. */
static int
family_compare(__global const FlashJob *job, __global const char *code,
			   __global const char *operand, uint member)
{
	switch (job->kind)
	{
		case FLASH_DENSE:
			return dense_compare(code, operand, job->width, member);
		case FLASH_SPARSE:
			return sparse_compare(code, operand, member);
		default:
			return set_compare(code, operand, member);
	}
}

/* A lower bound on the gap, from the sum of the shares. */
static float
family_bound_gap(__global const FlashJob *job, const FlashTerms *terms,
				 __global const FlashHash *hash, int sum)
{
	switch (job->kind)
	{
		case FLASH_DENSE:
			return dense_bound_gap(terms, hash, sum);
		case FLASH_SPARSE:
			return job->is_exact ? flash_exact_sparse_bound(terms, sum, hash->scale)
								 : sparse_bound_gap(terms, hash, sum);
		default:
			return job->is_exact ? flash_exact_set_bound(terms, sum, hash->norm)
								 : set_bound_gap(terms, sum);
	}
}
