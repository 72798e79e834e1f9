/*
 * hash.cl
 *	  The hash stage.  A work-group takes one value.
 */

/* Gives a coordinate's level, and adds to the sums of a FlashCodeSums. */
static int
quantise(float x, float factor, uint2 *sums)
{
	float scaled = x * factor;
	int level = convert_int_rte(scaled);
	int residual = convert_int_rte((scaled - (float) level) * FLASH_RESIDUAL_STEPS);

	*sums += (uint2) (level * level, residual * residual);
	return level;
}

/* Rotates and quantises unit vectors.  The output for each is its FlashCodeSums, then its code. */
KERNEL(FLASH_HASH_ITEMS)
hash_dense(__global float *input, __global char *output, uint width, ulong seed)
{
	uint code_size = dense_is_packed(width) ? width / 2 : width;
	__global float *x = input + get_group_id(0) * width;
	__global uint *result = AT(uint, output, get_group_id(0) * (sizeof(uint2) + code_size));
	__global uchar *code = (__global uchar *) (result + 2);
	__local uint peak_bits;
	float peak = 0;
	float factor;
	uint2 sums = 0;

	if (get_local_id(0) == 0)
		peak_bits = result[0] = result[1] = 0;
	barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
	rotate_vector(x, width, seed);

	FOR_GROUP (i, width)
		peak = FLASH_MAX(peak, fabs(x[i]));
	atomic_max(&peak_bits, as_uint(peak));
	barrier(CLK_LOCAL_MEM_FENCE);

	peak = as_float(peak_bits);
	factor = peak > 0 ? (dense_is_packed(width) ? PACKED_OFFSET - 1 : CHAR_MAX) / peak : 0;
	FOR_GROUP (i, code_size)
	{
		int level = quantise(x[i], factor, &sums);

		if (dense_is_packed(width))
			level = (level + PACKED_OFFSET) |
					(quantise(x[i + code_size], factor, &sums) + PACKED_OFFSET) << 4;
		code[i] = (uchar) level;
	}
	atomic_add(&result[0], sums.x);
	atomic_add(&result[1], sums.y);
}
