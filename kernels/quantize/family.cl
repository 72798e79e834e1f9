/*
 * family.cl
 *	  What differs between the kinds of value.  This is the devices' counterpart of FlashFamily.
 *
 * Comparing a code with a query gives an integer, so a sub-group can add up its parts in any order.
 */

/* One work-item's part of that integer.  'lane' is the work-item's number in its sub-group. */
static int
family_compare(__global const FlashJob *job, __global const char *code,
			   __global const char *operand, uint lane)
{
	switch (job->kind)
	{
		case FLASH_DENSE:
			return dense_compare(code, operand, job->width, lane);
		case FLASH_SPARSE:
			return sparse_compare(code, operand, lane);
		default:
			return set_compare(code, operand, lane);
	}
}

/* A lower bound on the dissimilarity, from the sum of the parts. */
static float
family_bound(__global const FlashJob *job, const FlashTerms *terms, __global const FlashHash *hash,
			 int sum)
{
	switch (job->kind)
	{
		case FLASH_DENSE:
			return dense_bound(terms, hash, sum);
		case FLASH_SPARSE:
			return job->is_exact ? flash_exact_sparse_bound(terms, sum, hash->scale)
								 : sparse_bound(terms, hash, sum);
		default:
			return job->is_exact ? flash_exact_set_bound(terms, sum, hash->norm)
								 : set_bound(terms, sum);
	}
}
