/*
 * scalar.cl
 *	  Compares the code of a dense vector under the L1 distance with a query's operand.
 */

#define PACKED_STRIDE 16

FLASH_INLINE int
sum_differences(uchar16 levels, short16 operand, FlashScalarUnit common)
{
	int16 own = (convert_int16(levels) - common.zero) * (1 << FLASH_SCALAR_FRACTION_BITS);
	uint16 all = abs((own >> common.row_shift) - (convert_int16(operand) >> common.query_shift));
	uint8 eight = all.lo + all.hi;
	uint4 four = eight.lo + eight.hi;

	return four.x + four.y + four.z + four.w;
}

/* The bits of the sum for a short vector.  Only one work-item computes it, as floats need an order.
 */
static int
float_code_compare(__global const char *code, __global const char *query, uint size, uint lane)
{
	float4 sums = 0;

	for (uint i = 0; i < size / sizeof(float4) && lane == 0; i++)
		sums += fabs(
			FLASH_FLOAT_DIFFERENCE(AT(const float4, code, 0)[i], AT(const float4, query, 0)[i]));
	return as_int((sums.x + sums.y) + (sums.z + sums.w));
}

/* One work-item's part of the sum of the absolute differences. */
static int
scalar_compare(__global const char *code, __global const char *query, uint width, float scale,
			   uint lane)
{
	__global const short16 *operand = AT(const short16, query, 0);
	FlashScalarUnit common = flash_scalar_unit(scale, AT(const FlashHash, code, 0)[-1].scale);
	bool is_packed = dense_is_packed(width);
	int sum = 0;

	for (uint i = lane; i < (is_packed ? width / 32 : width / 16); i += FLASH_SUB_GROUP_SIZE)
	{
		uchar16 bytes = AT(const uchar16, code, 0)[i];

		if (is_packed)
			sum += sum_differences(bytes * (uchar) PACKED_STRIDE, operand[i], common) +
				   sum_differences(bytes & (uchar) -PACKED_STRIDE, operand[i + width / 32], common);
		else
			sum += sum_differences(bytes, operand[i], common);
	}
	return sum;
}
