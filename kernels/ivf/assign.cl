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
 * Sending a row to the device takes longer than this, so tensor cores would not help.  A second
 * kernel takes rows of a segment that is on the device, and applies FlashAssignTerms to the scores.
 */

/* In words: a tile's scales and biases, which come before its levels. */
#define TILE_HEAD (2 * FLASH_TILE_LANES)

/* An integer that is in the order of the scores. */
FLASH_INLINE int
score_rank(float score)
{
	return score < 0 ? -as_int(-score) : as_int(score);
}

FLASH_INLINE float
ranked_score(int rank)
{
	return rank < 0 ? -as_float(-rank) : as_float(rank);
}

/* A work-group's results for its rows: the best rank, its first direction, and the next best. */
typedef struct AssignedRows
{
	int tops[FLASH_ASSIGN_ROWS];
	uint firsts[FLASH_ASSIGN_ROWS];
	int seconds[FLASH_ASSIGN_ROWS];
	float factors[FLASH_ASSIGN_ROWS]; /* of the rows, if there are terms */
} AssignedRows;

/* Row r's levels start at levels[starts[r]]. */
FLASH_INLINE void
find_leaders(__global const uint *tiles, __global const float *biases, bool has_terms,
			 __global const uint4 *levels, const size_t *starts, uint width, uint directions,
			 __local AssignedRows *leaders)
{
	uint tile_words = TILE_HEAD + width / sizeof(uint) * FLASH_TILE_LANES;
	int best[FLASH_ASSIGN_ROWS];
	int second[FLASH_ASSIGN_ROWS];
	uint found[FLASH_ASSIGN_ROWS];

	FOR_GROUP (row, FLASH_ASSIGN_ROWS)
	{
		leaders->tops[row] = leaders->seconds[row] = INT_MIN;
		leaders->firsts[row] = UINT_MAX;
	}
#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
	{
		best[row] = second[row] = INT_MIN;
		found[row] = UINT_MAX;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (cell, directions)
	{
		__global const uint *lane =
			tiles + cell / FLASH_TILE_LANES * tile_words + cell % FLASH_TILE_LANES;
		int sums[FLASH_ASSIGN_ROWS] = {0};

		for (uint unit = 0; unit < width / sizeof(uint4); unit++)
		{
			__global const uint *quads = lane + TILE_HEAD + unit * 4 * FLASH_TILE_LANES;
			uint4 own = (uint4) (quads[0], quads[FLASH_TILE_LANES], quads[2 * FLASH_TILE_LANES],
								 quads[3 * FLASH_TILE_LANES]);

#pragma unroll
			for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
				sums[row] = add_unit(FLASH_DENSE, sums[row], levels[starts[row] + unit], own);
		}
#pragma unroll
		for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		{
			float score = (float) sums[row] * as_float(lane[0]);
			int rank = score_rank(has_terms ? score * leaders->factors[row] + biases[cell] : score);

			second[row] = max(second[row], min(rank, best[row]));
			found[row] = rank > best[row] ? cell : found[row];
			best[row] = max(best[row], rank);
		}
	}

#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		atomic_max(&leaders->tops[row], best[row]);
	barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		if (best[row] == leaders->tops[row])
			atomic_min(&leaders->firsts[row], found[row]);
	barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		if (has_terms)
			atomic_max(&leaders->seconds[row],
					   found[row] == leaders->firsts[row] ? second[row] : best[row]);
	barrier(CLK_LOCAL_MEM_FENCE);
}

FLASH_INLINE __global const uint *
after_tiles(__global const uint *tiles, uint width, uint directions)
{
	return tiles + directions / FLASH_TILE_LANES * (TILE_HEAD + width / 4 * FLASH_TILE_LANES);
}

/* 'tiles' is a FlashPack's.  The rows follow, and have room up to a multiple of a work-group's. */
KERNEL(FLASH_WORK_GROUP_SIZE)
assign(__global const uint *restrict tiles, __global uint *restrict cells, uint width,
	   uint directions)
{
	__local AssignedRows leaders;
	uint units = width / sizeof(uint4);
	size_t starts[FLASH_ASSIGN_ROWS];

#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		starts[row] = row * units;
	find_leaders(tiles, 0, false,
				 (__global const uint4 *) after_tiles(tiles, width, directions) +
					 get_group_id(0) * FLASH_ASSIGN_ROWS * units,
				 starts, width, directions, &leaders);

	FOR_GROUP (row, FLASH_ASSIGN_ROWS)
		cells[get_group_id(0) * FLASH_ASSIGN_ROWS + row] = leaders.firsts[row];
}

/* The biases and the numbers of 'count' rows follow the tiles.  The margins follow the cells. */
KERNEL(FLASH_WORK_GROUP_SIZE)
assign_resident(__global const uint *restrict tiles, __global uint *restrict cells, uint width,
				uint directions, __global const char *restrict segment, ulong codes_at,
				uint row_size, uint count, float inverse_unit)
{
	__local AssignedRows leaders;
	__global const float *biases = (__global const float *) after_tiles(tiles, width, directions);
	__global const uint *numbers = (__global const uint *) (biases + directions);
	uint first = get_group_id(0) * FLASH_ASSIGN_ROWS;
	uint rows = min(count - first, (uint) FLASH_ASSIGN_ROWS);
	size_t starts[FLASH_ASSIGN_ROWS];

#pragma unroll
	for (uint row = 0; row < FLASH_ASSIGN_ROWS; row++)
		starts[row] = (size_t) numbers[first + min(row, rows - 1)] * (row_size / sizeof(uint4));
	FOR_GROUP (row, FLASH_ASSIGN_ROWS)
	{
		size_t code_at = codes_at + (size_t) numbers[first + min(row, rows - 1)] * row_size;
		FlashHash hash = *AT(const FlashHash, segment, code_at - sizeof(FlashHash));
		float norm = inverse_unit > 0 ? hash.norm * inverse_unit : 1;

		leaders.factors[row] = hash.scale * FLASH_MIN(norm, (float) FLASH_MAX_ROW_NORM);
	}
	find_leaders(tiles, biases, true, AT(const uint4, segment, codes_at), starts, width, directions,
				 &leaders);

	FOR_GROUP (row, rows)
	{
		cells[first + row] = leaders.firsts[row];
		cells[count + first + row] =
			as_uint(ranked_score(leaders.tops[row]) - ranked_score(leaders.seconds[row]));
	}
}
