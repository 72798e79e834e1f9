/*
 * fastscan.cl
 *	  Compares a query with sign bits, four at a time, through lookup tables.
 *
 * A sub-group takes a block of 32 signatures, and each of its eight work-items, or lanes, gets the
 * sums of four rows.  A row's sum is that of table[j][nibble j of its signature], over all j.  On
 * NVIDIA's devices the tables are in registers, and on others in local memory.
 */

#define ENTRIES_PER_BYTE (2 * FLASH_FASTSCAN_ENTRIES)

/* The entries for this many bytes of a signature are in local memory at a time. */
#define TILE_BYTES 128

/* The width is a multiple of 64, so a signature's bytes come in runs of this many. */
#define RUN_BYTES 8
#define RUN_SIZE (RUN_BYTES * FLASH_BLOCK_ROWS) /* in a block */

typedef struct Block
{
	float4 norm[FLASH_SUB_GROUP_SIZE];
	ushort4 radius[FLASH_SUB_GROUP_SIZE];
	ushort4 gain[FLASH_SUB_GROUP_SIZE];
	ushort4 offset[FLASH_SUB_GROUP_SIZE];
} Block;

typedef union Tile
{
	uint words[TILE_BYTES * ENTRIES_PER_BYTE / 4];
	uchar entries[TILE_BYTES][2][FLASH_FASTSCAN_ENTRIES];
} Tile;

#if FLASH_NVIDIA >= 61

/* The sums over this many bytes of a signature fit 16 bits. */
#define SHORT_BYTES 512

#define CACHE_LINE 128

/*
 * A sub-group prefetches its block this far ahead.  The whole blocks of all sub-groups may not fit
 * the cache.
 */
#define AHEAD_BYTES 512

static_assert(sizeof(Block) + AHEAD_BYTES <= FLASH_SUB_GROUP_SIZE * CACHE_LINE,
			  "one fetch will do");

/* For permute(): bytes 1 and 3 of the first word, each followed by one of the second. */
#define ODD_BYTES 0x4341

/* Prefetches a range within the block, one cache line for each lane. */
FLASH_INLINE void
fetch_ahead(__global const Block *block, uint start, uint end, uint lane)
{
	uint offset = start + lane * CACHE_LINE;

	if (offset < end)
		__asm__ volatile("prefetch.global.L2 [%0];" : : "l"((ulong) block + offset));
}

/*
 * A load whose data is evicted first, so that the caches keep the tables and the prefetched data.
 */
FLASH_INLINE uint4
read_once(__global const uint4 *address)
{
	uint x, y, z, w;

	__asm__("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
			: "=r"(x), "=r"(y), "=r"(z), "=r"(w)
			: "l"((ulong) address));
	return (uint4) (x, y, z, w);
}

/* Picks four of eight bytes by the low nibbles.  One with its top bit set gives the byte's sign. */
FLASH_INLINE uint
permute(uint2 bytes, uint nibbles)
{
	uint picked;

	__asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(bytes.x), "r"(bytes.y), "r"(nibbles));
	return picked;
}

FLASH_INLINE uint
odd_bytes(uint word)
{
	return permute((uint2) (word, 0), ODD_BYTES);
}

/* The low nibbles of the first's bytes, and the high nibbles of the second's. */
FLASH_INLINE uint
mix_nibbles(uint low, uint high)
{
	uint mixed;

	__asm__("lop3.b32 %0, %1, %2, 0x0f0f0f0f, 0xe4;" : "=r"(mixed) : "r"(low), "r"(high));
	return mixed;
}

/* Shifts right by 16.  It uses a dot product, because permute() keeps the shifting unit busy. */
FLASH_INLINE uint
upper_half(uint word)
{
	__asm__("dp2a.lo.u32.u32 %0, %0, %1, %2;" : "+r"(word) : "r"(0x100), "r"(0));
	return word;
}

/* Swaps words with the lane whose number differs in this bit.  The whole sub-group must call it. */
FLASH_INLINE uint
exchange(uint word, uint bit)
{
	uint mask = 0xffU << (get_local_id(0) & 24);

	__asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, %2;" : "+r"(word) : "r"(bit), "r"(mask));
	return word;
}

/* Looks up eight nibbles.  No entry is negative, so the half of the table that misses gives 0. */
FLASH_INLINE uint2
look_up(uint4 table, uint nibbles)
{
	uint others = nibbles ^ 0x88888888U;

	return (uint2) (permute(table.lo, nibbles) + permute(table.hi, others),
					permute(table.lo, upper_half(nibbles)) + permute(table.hi, upper_half(others)));
}

/* The entries for a byte of each of eight rows, as the bytes of rows 0, 4, 1, 5, 2, 6, 3 and 7. */
FLASH_INLINE uint2
look_up_eight(uint4 low, uint4 high, uint2 signs)
{
	return look_up(low, mix_nibbles(signs.x, signs.y << 4)) +
		   look_up(high, mix_nibbles(signs.x >> 4, signs.y));
}

FLASH_INLINE uint4
look_up_sixteen(__global const uint4 *tables, uint4 signs)
{
	return (uint4) (look_up_eight(tables[0], tables[1], signs.lo),
					look_up_eight(tables[0], tables[1], signs.hi));
}

/* Keeps the half that this lane's bit chooses, and adds the other lane's share of that. */
FLASH_INLINE uint2
halve(uint2 lower, uint2 upper, uint lane, uint bit)
{
	uint2 given = lane & bit ? lower : upper;

	return (lane & bit ? upper : lower) + (uint2) (exchange(given.x, bit), exchange(given.y, bit));
}

/*
 * The sums of a lane's four rows, with the tables in registers.  Each lane reads every fourth byte
 * of sixteen rows, so that the sub-group's loads are contiguous.  Four lanes then add up their
 * results.
 */
FLASH_INLINE int4
fastscan_sums(__global const Block *block, bool is_needed, __global const uint *entries, uint bytes,
			  uint lane, __local Tile *tile)
{
	__global const uint4 *signs = (__global const uint4 *) (block + 1) + lane % 4 * 2 + lane / 4;
	__global const uint4 *tables = (__global const uint4 *) entries + lane % 4 * 2;
	uint size = sizeof(Block) + bytes * FLASH_BLOCK_ROWS;
	uint ahead = sizeof(Block) + AHEAD_BYTES;
	int4 sums = 0;

	fetch_ahead(block, 0, is_needed ? min(ahead, size) : 0, lane);
	for (uint start = 0; start < bytes && is_needed; start += SHORT_BYTES)
	{
		uint end = min(bytes, start + SHORT_BYTES);
		uint4 even = 0;
		uint4 odd = 0;
		uint2 own;

#pragma unroll 2
		for (uint run = start; run < end; run += RUN_BYTES)
		{
			uint4 two;

			fetch_ahead(block, ahead, min(ahead + RUN_SIZE, size), lane);
			two = look_up_sixteen(tables, read_once(signs)) +
				  look_up_sixteen(tables + RUN_BYTES, read_once(signs + RUN_BYTES));
			even += two;
			odd += (uint4) (odd_bytes(two.x), odd_bytes(two.y), odd_bytes(two.z), odd_bytes(two.w));
			ahead += RUN_SIZE;
			signs += 2 * RUN_BYTES;
			tables += 2 * RUN_BYTES;
		}

		/* The even rows' sums have accumulated the odd rows too, in their high bytes. */
		even -= odd << 8;
		own = halve(halve(even.lo, even.hi, lane, 2), halve(odd.lo, odd.hi, lane, 2), lane, 1);
		sums += convert_int4(as_ushort4(own));
	}
	return sums;
}

#else

static int
look_up(__local const Tile *tile, uint byte, uint signs)
{
	return tile->entries[byte][0][signs & 15] + tile->entries[byte][1][signs >> 4 & 15];
}

/* The sums of a lane's four rows.  The whole work-group must call this. */
static int4
fastscan_sums(__global const Block *block, bool is_needed, __global const uint *entries, uint bytes,
			  uint lane, __local Tile *tile)
{
	__global const uint *signs = (__global const uint *) (block + 1) + lane;
	int4 sums = 0;

	for (uint start = 0; start < bytes; start += TILE_BYTES)
	{
		uint count = min(bytes - start, (uint) TILE_BYTES);

		FOR_GROUP (i, count * ENTRIES_PER_BYTE / 4)
			tile->words[i] = entries[start * ENTRIES_PER_BYTE / 4 + i];
		barrier(CLK_LOCAL_MEM_FENCE);

		for (uint run = 0; run < count && is_needed; run += RUN_BYTES)
		{
#pragma unroll
			for (uint i = 0; i < RUN_BYTES; i++)
			{
				uint byte = run + i;
				uint four = signs[(start + byte) * FLASH_SUB_GROUP_SIZE];

				sums += (int4) (look_up(tile, byte, four), look_up(tile, byte, four >> 8),
								look_up(tile, byte, four >> 16), look_up(tile, byte, four >> 24));
			}
		}
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	return sums;
}

#endif

static float
exact_bound(const FlashFastscanTerms *terms, float radius, float row_radius, float gain,
			float estimate)
{
	return flash_exact_dense_bound(terms, radius, row_radius,
								   flash_exact_product(terms, radius, row_radius, gain, estimate));
}

/*
 * Lower bounds on the dissimilarities of a lane's four rows, as flash_fastscan_product() and
 * flash_signature_bound() compute them.  'radius' is the query's distance from the centroid.
 */
static float4
fastscan_bounds(__global const FlashJob *job, float radius, __global const Block *block, uint lane,
				int4 sums)
{
	FlashFastscanTerms terms = job->fastscan;
	float4 row_radius = as_float4(FLASH_LENGTH_BITS(convert_uint4(block->radius[lane])));
	float4 gain = as_float4(FLASH_LENGTH_BITS(convert_uint4(block->gain[lane])));
	float4 offset = as_float4(FLASH_OFFSET_BITS(convert_uint4(block->offset[lane])));
	float4 most = radius * row_radius;
	float4 estimate = (convert_float4(sums) * terms.step + terms.base) * gain - offset;
	float4 product = FLASH_MIN(estimate, most);
	float4 room;
	float4 known;

	if (job->is_exact)
		return (float4) (exact_bound(&terms, radius, row_radius.x, gain.x, product.x),
						 exact_bound(&terms, radius, row_radius.y, gain.y, product.y),
						 exact_bound(&terms, radius, row_radius.z, gain.z, product.z),
						 exact_bound(&terms, radius, row_radius.w, gain.w, product.w));

	room = fabs(most * most * terms.growth - product * product);
	known = ((0.5F * radius - terms.drift) * radius - terms.slack) +
			0.5F * row_radius * row_radius - product * terms.shrink;
	return known - terms.reach * sqrt(room);
}
