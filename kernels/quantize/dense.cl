/*
 * dense.cl
 *	  The arithmetic of dense vectors: rotating, quantising, and comparing a code with a query.
 */

#define PACKED_OFFSET 8

static bool
dense_is_packed(uint width)
{
	return width > FLASH_MAX_CODE_SIZE;
}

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

/*
 * Hashes unit vectors.  There is one dimension: a work-group takes one vector, and its work-items
 * share the coordinates.  With x the rotated vector, and a top level of 127 or 7,
 *
 *	  level[i] = round(x[i] * top / max(abs(x)))
 *
 * The output for each vector is its FlashCodeSums, followed by its code.
 */
KERNEL(FLASH_HASH_GROUP_SIZE)
hash_dense(HASH_PARAMETERS)
{
	uint code_size = dense_is_packed(width) ? width / 2 : width;
	__global float *x = AT(float, input, 0) + get_group_id(0) * width;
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

#if FLASH_NVIDIA >= 61

FLASH_INLINE int
add_product4(int sum, uint levels, uint2 operand)
{
	__asm__("dp2a.lo.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(operand.x), "r"(levels));
	__asm__("dp2a.hi.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(operand.y), "r"(levels));
	return sum;
}

FLASH_INLINE int
product16(char16 levels, short16 operand)
{
	uint4 a = as_uint4(levels);
	uint8 b = as_uint8(operand);

	return add_product4(add_product4(0, a.x, b.s01), a.y, b.s23) +
		   add_product4(add_product4(0, a.z, b.s45), a.w, b.s67);
}

#else

static int
product16(char16 levels, short16 operand)
{
	int8 eight = convert_int8(levels.lo) * convert_int8(operand.lo) +
				 convert_int8(levels.hi) * convert_int8(operand.hi);
	int4 four = eight.lo + eight.hi;

	return four.x + four.y + four.z + four.w;
}

#endif

/* Adds the products of four signed bytes with four others. */
FLASH_INLINE int
add_product(int sum, uint a, uint b)
{
#if FLASH_NVIDIA >= 61
	__asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
	return sum;
#else
	int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));

	return sum + products.x + products.y + products.z + products.w;
#endif
}

/* One work-item's part of the inner product of a code and the query's operand. */
static int
dense_compare(__global const char *code, __global const char *query, uint width, uint lane)
{
	__global const short16 *operand = AT(const short16, query, 0);
	int sum = 0;

	if (dense_is_packed(width))
	{
		for (uint i = lane; i < width / 32; i += FLASH_SUB_GROUP_SIZE)
		{
			uchar16 bytes = AT(const uchar16, code, 0)[i];
			char16 low = as_char16(bytes & (uchar16) 15);
			char16 high = as_char16(bytes >> (uchar16) 4);

			sum += product16(low - (char16) PACKED_OFFSET, operand[i]);
			sum += product16(high - (char16) PACKED_OFFSET, operand[i + width / 32]);
		}
	}
	else
	{
#pragma unroll 3
		for (uint i = lane; i < width / 16; i += FLASH_SUB_GROUP_SIZE)
			sum += product16(AT(const char16, code, 0)[i], operand[i]);
	}
	return sum;
}

static float
dense_bound(const FlashTerms *terms, __global const FlashHash *hash, int product)
{
	return flash_product_bound(terms, product, hash->scale, hash->error);
}
