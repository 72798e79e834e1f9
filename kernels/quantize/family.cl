/*
 * family.cl
 *	  What differs between the kinds of value.  This is the devices' counterpart of FlashFamily.
 *
 * Comparing a code with a query gives an integer, so a sub-group can add up its parts in any order.
 * Bit vectors are never refined; see structure/bit_scan.cl.
 */

static __global const char *
row_code(__global const FlashRow *row)
{
	return (__global const char *) row + FLASH_ROW_CODE_OFFSET;
}

static __global const FlashHash *
row_hash(__global const FlashRow *row)
{
	return AT(const FlashHash, row_code(row), 0) - 1;
}

/* One work-item's part of that integer.  'lane' is the work-item's number in its sub-group. */
static int
family_compare(__global const FlashJob *job, __global const char *segment,
			   __global const FlashRow *row, __global const char *operand, uint lane)
{
	switch (job->kind)
	{
		case FLASH_DENSE:
			return dense_compare(row_code(row), operand, job->width, lane);
		case FLASH_SPARSE:
			return sparse_compare(row_code(row), operand, lane);
		case FLASH_DENSE_L1:
			if (job->width <= FLASH_MAX_FLOAT_CODE)
				return float_code_compare(row_code(row), operand, job->operand_size, lane);
			return scalar_compare(row_code(row), operand, job->width, job->terms.scale, lane);
		case FLASH_MULTIVECTOR:
			return multivector_compare(open_vector_codes(job, segment, row), operand,
									   job->operand_size, job->width, lane);
		default:
			return set_compare(row_code(row), operand, lane);
	}
}

/* A lower bound on the dissimilarity, from the sum of the parts. */
static float
family_bound(__global const FlashJob *job, const FlashTerms *terms, __global const char *segment,
			 __global const FlashRow *row, int sum)
{
	__global const FlashHash *hash = row_hash(row);

	switch (job->kind)
	{
		case FLASH_DENSE:
			return dense_bound(terms, hash, sum);
		case FLASH_SPARSE:
			return job->is_exact ? flash_exact_sparse_bound(terms, sum, hash->scale)
								 : sparse_bound(terms, hash, sum);
		case FLASH_DENSE_L1:
			if (job->width <= FLASH_MAX_FLOAT_CODE)
				return flash_float_code_bound(as_float(sum));
			return flash_scalar_bound(terms, sum, hash->scale, hash->error);
		case FLASH_MULTIVECTOR:
			return flash_multivector_bound(terms, sum, open_vector_codes(job, segment, row).error);
		default:
			return job->is_exact ? flash_exact_set_bound(terms, sum, hash->norm)
								 : set_bound(terms, sum);
	}
}
