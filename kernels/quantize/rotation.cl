/*
 * rotation.cl
 *	  Rounds of random signs and Hadamard transforms.
 *
 * A work-group rotates one vector, and all of it must call these functions.  The vector stays in
 * global memory, because the widest do not fit local memory.
 */

static void
scale_all(__global float *x, uint count, float factor)
{
	FOR_GROUP (i, count)
		x[i] *= factor;
	barrier(CLK_GLOBAL_MEM_FENCE);
}

/* Replaces each pair of runs a and b by a + b and a - b. */
static void
butterflies(__global float *x, uint count, uint run)
{
	FOR_GROUP (pair, count / 2)
	{
		uint i = 2 * pair - pair % run;
		float a = x[i];
		float b = x[i + run];

		x[i] = a + b;
		x[i + run] = a - b;
	}
	barrier(CLK_GLOBAL_MEM_FENCE);
}

static void
hadamard(__global float *x, uint size)
{
	scale_all(x, size, 1 / sqrt((float) size));
	for (uint run = 1; run < size; run *= 2)
		butterflies(x, size, run);
}

static void
rotate_vector(__global float *x, uint width, ulong seed)
{
	uint block = 1U << (31 - clz(width));
	uint rounds = block == width ? 3 : 4;

	for (uint turn = 0; turn < rounds; turn++)
	{
		uint mixed = turn == 2 && block != width ? width : 0;

		FOR_GROUP (i, width)
		{
			ulong signs =
				random_word(seed, FLASH_STREAM_ROTATION, (turn * width + i) / FLASH_GROUP);

			x[i] *= signs >> i % FLASH_GROUP & 1 ? -1.0F : 1.0F;
		}
		barrier(CLK_GLOBAL_MEM_FENCE);

		scale_all(x, mixed, M_SQRT1_2_F);
		butterflies(x, mixed, width / 2);
		hadamard(turn % 2 == 0 ? x : x + width - block, block);
	}
}
