/*
 * count_min.cl
 *	  Adds a batch of weighted keys to some rows of a count-min matrix.
 *
 * OpenCL 1.2 has only 32-bit atomics.  So a counter is two words, and the work-item that makes the
 * low word wrap around carries into the high one.  The result is right modulo 2^64.
 */

typedef struct FlashAdd
{
	ulong hash;
	ulong weight; /* in two's complement */
} FlashAdd;

/*
 * Dimension 1 is the row of the matrix.  In dimension 0, all work-items share the adds.  In row r,
 * an add's weight goes to the column that flash_matrix_place() gives:
 *
 *		floor((mix64(hash + (r + 1) * 0x9e3779b97f4a7c15) >> 32) * width / 2^32)
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
sketch_add(__global const FlashAdd *adds, __global uint *sums, uint count, uint width,
		   uint first_row)
{
	uint row = get_group_id(1);
	ulong offset = (first_row + row + 1) * 0x9e3779b97f4a7c15UL;

	FOR_LAUNCH (i, count)
	{
		uint column = mul_hi((uint) (mix64(adds[i].hash + offset) >> 32), width);
		__global uint *sum = sums + 2 * (row * width + column);
		uint low = (uint) adds[i].weight;
		uint high = (uint) (adds[i].weight >> 32);

		high += atomic_add(sum, low) > UINT_MAX - low;
		if (high != 0)
			atomic_add(sum + 1, high);
	}
}
