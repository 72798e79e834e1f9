/*
 * projection.cl
 *	  The arithmetic of sparse vectors: hashing their features, and comparing signs with a query.
 */

#define SPARSE_CODE_SIZE (FLASH_PROJECTIONS / 8)

/*
 * Hashes sparse vectors.  There is one dimension: a work-group takes one vector, and its work-items
 * share first the features and then the coordinates.  Bit i of the code is set if coordinate i of
 * rotate(the sum of the hashed features) is positive.  The output for each vector is its
 * FlashProjectionSums, followed by its code.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
hash_sparse(HASH_PARAMETERS)
{
	__global const ulong *starts = AT(const ulong, input, 0) + get_group_id(0);
	__global const ulong *features = AT(const ulong, input, 0) + get_num_groups(0) + 1 + starts[0];
	__global float *x = AT(float, scratch, 0) + get_group_id(0) * FLASH_PROJECTIONS;
	__global ulong2 *result =
		AT(ulong2, output, get_group_id(0) * (sizeof(ulong2) + SPARSE_CODE_SIZE));
	__local int levels[FLASH_PROJECTIONS];
	__local ulong2 shares[FLASH_WORK_GROUP_SIZE];
	ulong salt = random_word(seed, FLASH_STREAM_ELEMENT, 0);
	ulong2 sums = 0;

	FOR_GROUP (i, FLASH_PROJECTIONS)
		levels[i] = 0;
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, starts[1] - starts[0])
	{
		ulong hashed = hash_element(features[i] >> 32, salt);
		int level = as_int((uint) features[i]);

		for (uint first = 0; first < FLASH_PROJECTIONS; first += 1 << FLASH_PART_BITS)
		{
			atomic_add(&levels[first + (hashed >> (64 - FLASH_PART_BITS))],
					   hashed >> (63 - FLASH_PART_BITS) & 1 ? -level : level);
			hashed *= 0xbf58476d1ce4e5b9UL;
		}
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, FLASH_PROJECTIONS)
	{
		sums.x += (long) levels[i] * levels[i];
		x[i] = (float) levels[i];
	}
	barrier(CLK_GLOBAL_MEM_FENCE);
	rotate_vector(x, FLASH_PROJECTIONS, seed);

	FOR_GROUP (byte, SPARSE_CODE_SIZE)
	{
		uint signs = 0;

		for (uint bit = 0; bit < 8; bit++)
		{
			signs |= (x[8 * byte + bit] > 0) << bit;
			sums.y += (uint) fabs(x[8 * byte + bit]);
		}
		AT(uchar, result + 1, 0)[byte] = signs;
	}
	shares[get_local_id(0)] = sums;
	barrier(CLK_LOCAL_MEM_FENCE);

	if (get_local_id(0) == 0)
	{
		for (uint i = 1; i < FLASH_WORK_GROUP_SIZE; i++)
			sums += shares[i];
		*result = sums;
	}
}

/*
 * One work-item's part of the sum of the lookup entries that the signs pick.  It takes one nibble
 * of every word, so that a sub-group's lookups fall in one cache line.
 */
static int
sparse_compare(__global const char *code, __global const char *query, uint lane)
{
	const uint word_entries = FLASH_SUB_GROUP_SIZE * FLASH_FASTSCAN_ENTRIES;
	__global const uchar *entries = AT(const uchar, query, lane *FLASH_FASTSCAN_ENTRIES);
	int sum = 0;

#pragma unroll 8
	for (uint i = 0; i < SPARSE_CODE_SIZE / 16; i++, entries += 4 * word_entries)
	{
		uint4 nibbles = AT(const uint4, code, 0)[i] >> 4 * lane & 15;

		sum += entries[nibbles.x] + entries[word_entries + nibbles.y] +
			   entries[2 * word_entries + nibbles.z] + entries[3 * word_entries + nibbles.w];
	}
	return sum;
}

static float
sparse_bound(const FlashTerms *terms, __global const FlashHash *hash, int sum)
{
	float product =
		(float) (sum - (int) (FLASH_PROJECTIONS / 8 * FLASH_FASTSCAN_TOP)) * terms->scale;
	float cosine = FLASH_MIN(FLASH_MAX(product * hash->scale, -1.0F), 1.0F);
	float sine = 1 - cosine * cosine;
	float variance = (FLASH_SIGN_VARIANCE + sine) * sine + FLASH_FASTSCAN_VARIANCE;
	float dissimilarity = 1 - cosine - terms->spread * sqrt(variance);

	return hash->scale > 0 ? FLASH_MAX(dissimilarity, 0.0F) * terms->bias : 0;
}
