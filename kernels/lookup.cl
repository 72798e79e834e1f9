/*
 * lookup.cl
 *	  Compares a query with sign bits, four at a time, through lookup tables.
 *
 * A team takes a block of signatures, and each of its members four of the block's rows.
 */

#define ENTRIES_PER_BYTE (2 * FLASH_LOOKUP_ENTRIES)

/* The entries for this many bytes of a signature are in local memory at a time. */
#define TILE_BYTES 128

/* The width is a multiple of 64, so a signature's bytes come in runs of this many. */
#define RUN_BYTES 8

typedef struct Block
{
	float4 gain[FLASH_TEAM_ITEMS];
	float4 offset[FLASH_TEAM_ITEMS];
	float4 radius[FLASH_TEAM_ITEMS];
	float4 weight[FLASH_TEAM_ITEMS];
} Block;

typedef union Tile
{
	uint words[TILE_BYTES * ENTRIES_PER_BYTE / 4];
	uchar entries[TILE_BYTES][2][FLASH_LOOKUP_ENTRIES];
} Tile;

static int
look_up(__local const Tile *tile, uint byte, uint signs)
{
	return tile->entries[byte][0][signs & 15] + tile->entries[byte][1][signs >> 4 & 15];
}

/* The sums of a member's four rows.  The whole work-group must call this. */
static int4
lookup_sums(__global const Block *block, __global const uint *entries, uint bytes, uint member,
			__local Tile *tile)
{
	__global const uint *signs = (__global const uint *) (block + 1) + member;
	int4 sums = 0;

	for (uint start = 0; start < bytes; start += TILE_BYTES)
	{
		uint count = min(bytes - start, (uint) TILE_BYTES);

		FOR_GROUP (i, count * ENTRIES_PER_BYTE / 4)
			tile->words[i] = entries[start * ENTRIES_PER_BYTE / 4 + i];
		barrier(CLK_LOCAL_MEM_FENCE);

		for (uint run = 0; run < count; run += RUN_BYTES)
		{
#pragma unroll
			for (uint i = 0; i < RUN_BYTES; i++)
			{
				uint byte = run + i;
				uint four = signs[(start + byte) * FLASH_TEAM_ITEMS];

				sums += (int4) (look_up(tile, byte, four), look_up(tile, byte, four >> 8),
								look_up(tile, byte, four >> 16), look_up(tile, byte, four >> 24));
			}
		}
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	return sums;
}

/* Lower bounds on the gaps of a member's four rows.  'radius' is that of the query. */
static float4
lookup_gaps(FlashLookupTerms terms, float radius, __global const Block *block, uint member,
			int4 sums)
{
	float4 row_radius = block->radius[member];
	float4 most = radius * row_radius;
	float4 estimate = (convert_float4(sums) * terms.step + terms.base) * block->gain[member] -
					  block->offset[member];
	float4 product = FLASH_MIN(estimate, most);
	float4 room = fabs(most * most * terms.growth - product * product);
	float4 known = ((0.5F * radius - terms.drift) * radius - terms.slack) +
				   0.5F * row_radius * row_radius - product * terms.shrink;

	return known - terms.reach * sqrt(room);
}
