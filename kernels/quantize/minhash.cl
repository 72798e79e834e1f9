/*
 * minhash.cl
 *	  The arithmetic of sets: densified one-permutation minhash, and comparing two codes.
 */

#define SET_CODE_SIZE (FLASH_SET_BINS / 2)

static uint
minhash_step(uint round)
{
	uint x = (round * 693 + 467) % FLASH_SET_BINS;

	x = (x ^ x >> 5) * 885 % FLASH_SET_BINS;
	x = (x ^ x >> 4) * 411 % FLASH_SET_BINS;
	return x ^ x >> 6;
}

/* A bin's symbol.  Some bin must have a rank. */
static uint
minhash_symbol(__local const uint *bins, uint bin)
{
	uint rank = bins[bin];

	for (uint round = 0; rank == FLASH_EMPTY_BIN; round++)
		rank = bins[bin ^ minhash_step(round)];
	return mix32(rank + bin * 0x9e3779b9U) >> 28;
}

/*
 * Hashes sets.  There is one dimension: a work-group takes one set, and its work-items share first
 * the elements and then the bytes of the code.  A bin's rank is the least among the elements that
 * hash to it.  The output for each set is its code.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
hash_set(HASH_PARAMETERS)
{
	__global const ulong *starts = AT(const ulong, input, 0) + get_group_id(0);
	__global const ulong *elements = AT(const ulong, input, 0) + get_num_groups(0) + 1 + starts[0];
	__global uchar *code = AT(uchar, output, get_group_id(0) * SET_CODE_SIZE);
	__local uint bins[FLASH_SET_BINS];
	uint count = (uint) (starts[1] - starts[0]);
	ulong salt = random_word(seed, FLASH_STREAM_ELEMENT, 0);

	FOR_GROUP (bin, FLASH_SET_BINS)
		bins[bin] = FLASH_EMPTY_BIN;
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, count)
	{
		ulong hashed = hash_element(elements[i], salt);

		atomic_min(&bins[hashed >> (64 - FLASH_BIN_BITS)], (uint) hashed >> 1);
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, SET_CODE_SIZE)
		code[i] =
			count == 0 ? 0 : minhash_symbol(bins, 2 * i) | minhash_symbol(bins, 2 * i + 1) << 4;
}

/* One work-item's part of the number of unequal bins, among those of the query's mask. */
static int
set_compare(__global const char *code, __global const char *query, uint lane)
{
	__global const uint4 *mask = AT(const uint4, query, SET_CODE_SIZE);
	uint4 unequal = 0;

#pragma unroll
	for (uint i = 0; i < SET_CODE_SIZE / 16; i += FLASH_SUB_GROUP_SIZE)
	{
		uint4 x = AT(const uint4, code, 0)[i + lane] ^ AT(const uint4, query, 0)[i + lane];

		/* The sum carries into a symbol's top bit unless its other bits are zero. */
		unequal += popcount((((x & 0x77777777U) + 0x77777777U) | x) & mask[i + lane] & 0x88888888U);
	}
	return unequal.x + unequal.y + unequal.z + unequal.w;
}

static float
set_bound(const FlashTerms *terms, int unequal)
{
	float uncertainty = terms->spread * terms->spread;
	float share = (float) (FLASH_SET_BINS - unequal) / FLASH_SET_BINS;
	float most =
		(share + uncertainty / 2 + terms->spread * sqrt(share * (1 - share) + uncertainty / 4)) /
		(1 + uncertainty);
	float dissimilarity = (1 - most) * terms->bias - FLASH_SIMILARITY_ROUNDING;

	return FLASH_MIN(FLASH_MAX(dissimilarity, 0.0F), 1.0F);
}
