/*
 * assign.cl
 *	  Finds the nearest of a pack's directions for each row.
 *
 * There is one dimension.  A work-group takes FLASH_ASSIGN_ROWS rows.  Each work-item scores all of
 * those against every 256th direction, so that neighbouring work-items read neighbouring words of a
 * tile.  A row's cell is the first direction with the greatest score:
 *
 *	  score = (the row's levels . the direction's levels) * the direction's scale
 *
 * Sending a row to the device takes longer than this, so tensor cores would not help.
 */

/* In words: a tile's scales and biases, which come before its levels. */
#define TILE_HEAD (2 * FLASH_TILE_LANES)

/* An integer that is in the order of the scores. */
FLASH_INLINE int
score_rank(float score)
{
	return score < 0 ? -as_int(-score) : as_int(score);
}

/* 'tiles' is a FlashPack's.  The rows follow, and have room up to a multiple of a work-group's. */
KERNEL(FLASH_WORK_GROUP_SIZE)
assign(__global const uint *restrict tiles, __global uint *restrict cells, uint width,
	   uint directions)
{
	__local int tops[FLASH_ASSIGN_ROWS];
	__local uint firsts[FLASH_ASSIGN_ROWS];
	uint units = width / sizeof(uint4);
	uint tile_words = TILE_HEAD + width / sizeof(uint) * FLASH_TILE_LANES;
	__global const uint4 *rows =
		(__global const uint4 *) (tiles + directions / FLASH_TILE_LANES * tile_words) +
		get_group_id(0) * FLASH_ASSIGN_ROWS * units;
	int best[FLASH_ASSIGN_ROWS];
	uint found[FLASH_ASSIGN_ROWS];

	FOR_GROUP (row, FLASH_ASSIGN_ROWS)
	{
		tops[row] = INT_MIN;
		firsts[row] = UINT_MAX;
	}
#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
	{
		best[row] = INT_MIN;
		found[row] = UINT_MAX;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (cell, directions)
	{
		__global const uint *lane =
			tiles + cell / FLASH_TILE_LANES * tile_words + cell % FLASH_TILE_LANES;
		int sums[FLASH_ASSIGN_ROWS] = {0};

		for (uint unit = 0; unit < units; unit++)
		{
			__global const uint *quads = lane + TILE_HEAD + unit * 4 * FLASH_TILE_LANES;
			uint4 own = (uint4) (quads[0], quads[FLASH_TILE_LANES], quads[2 * FLASH_TILE_LANES],
								 quads[3 * FLASH_TILE_LANES]);

#pragma unroll
			for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
				sums[row] = add_unit(FLASH_DENSE, sums[row], rows[row * units + unit], own);
		}
#pragma unroll
		for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		{
			int rank = score_rank((float) sums[row] * as_float(lane[0]));

			found[row] = rank > best[row] ? cell : found[row];
			best[row] = max(best[row], rank);
		}
	}

#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		atomic_max(&tops[row], best[row]);
	barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		if (best[row] == tops[row])
			atomic_min(&firsts[row], found[row]);
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (row, FLASH_ASSIGN_ROWS)
		cells[get_group_id(0) * FLASH_ASSIGN_ROWS + row] = firsts[row];
}
