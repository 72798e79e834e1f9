/*
 * product.cl
 *	  Scores one tile of rows against queries, portably or on NVIDIA's tensor cores.
 *
 *	  dense:         score = the sum of row[i] * query[i] over the coordinates
 *	  sparse, set:   score = the number of places i where row[i] == query[i]
 *
 * One work-group of 128 work-items scores a tile of SIDE rows and SIDE queries, and each sub-group
 * of 32 scores a quarter of it.  Of every eight rows and every eight queries in that quarter,
 * work-item 4g + t has row g with queries 2t and 2t + 1, which is where the mma instruction leaves
 * its sums.
 *
 * A unit is 16 bytes of a code.  The codes pass through local memory in stages of four units, and
 * the next stage is loaded from global memory while one is multiplied.  FLASH_NVIDIA is the
 * device's compute capability, or 0.
 */

#define SIDE FLASH_TILE_SIDE(FLASH_NVIDIA)
#define EIGHTS (SIDE / 2 / 8)

/*
 * The places in the tile of this work-item's r-th row, and of the i-th of its 2 * EIGHTS queries.
 */
#define SUB_GROUP ((uint) get_local_id(0) % FLASH_JOIN_GROUP_SIZE / 32)
#define LANE ((uint) get_local_id(0) % 32)
#define QUARTER_ROW (SUB_GROUP % 2 * (SIDE / 2))
#define QUARTER_QUERY (SUB_GROUP / 2 * (SIDE / 2))
#define OWN_ROW(r) (QUARTER_ROW + 8 * (r) + LANE / 4)
#define OWN_QUERY(i) (QUARTER_QUERY + (i) / 2 * 8 + LANE % 4 * 2 + (i) % 2)

/* In each stage, a work-item fetches one unit of FETCHES rows and of as many queries. */
#define STAGE_UNITS 4
#define EIGHT_UNITS (8 * STAGE_UNITS)
#define FETCHES (SIDE * STAGE_UNITS / FLASH_JOIN_GROUP_SIZE)
#define FETCHED(n) ((SUB_GROUP * FETCHES + (n)) * 8 + LANE / 4)

/* The words of rows that are eight apart are interleaved, because mma needs them in that order. */
typedef struct Stage
{
	uint4 rows[SIDE][STAGE_UNITS];
	uint4 queries[SIDE][STAGE_UNITS];
} Stage;

typedef struct Operands
{
	uint units;
	__global const uint4 *rows; /* the code of the first */
	uint row_units;				/* the stride from one row to the next */
	uint row_count;
	bool is_packed;

	__global const uint4 *codes; /* of all queries */
	uint queries[FETCHES];		 /* the numbers of those that this work-item fetches */
	uint query_count;

	uint4 next_rows[FETCHES];
	uint4 next_queries[FETCHES];
} Operands;

/* Transposes 32 symbols of four bits into four words, each of which has one bit of every symbol. */
FLASH_INLINE uint4
slice_symbols(uint4 x)
{
	uint2 even = bitselect(x.xz, x.yw << 1, (uint2) 0xAAAAAAAAU);
	uint2 odd = bitselect(x.xz >> 1, x.yw, (uint2) 0xAAAAAAAAU);
	uint2 first = (uint2) (even.x, odd.x);
	uint2 second = (uint2) (even.y, odd.y);

	return (uint4) (bitselect(first, second << 2, (uint2) 0xCCCCCCCCU),
					bitselect(first >> 2, second, (uint2) 0xCCCCCCCCU));
}

/* A packed code has its first half in the low bits of its bytes, and its second in the high. */
FLASH_INLINE uint
stored_unit(uint unit, uint units, bool is_packed)
{
	return is_packed && unit >= units / 2 ? unit - units / 2 : unit;
}

FLASH_INLINE uint4
unpack_unit(uint4 stored, uint unit, uint units)
{
	uint4 both = unit < units / 2 ? stored : stored >> 4;

	return (((both & 0x0F0F0F0FU) | 0x80808080U) - 0x08080808U) ^ 0x80808080U;
}

/* 16 bytes of a code, in the form that is multiplied. */
FLASH_INLINE uint4
load_unit(uint kind, __global const uint4 *code, uint unit, uint units, bool is_packed)
{
	if (kind == FLASH_DENSE && is_packed)
		return unpack_unit(code[stored_unit(unit, units, true)], unit, units);
	return kind == FLASH_SET ? slice_symbols(code[unit]) : code[unit];
}

FLASH_INLINE int
add_unit(uint kind, int sum, uint4 a, uint4 b)
{
	uint4 apart = a ^ b;

	if (kind == FLASH_SET)
		return sum + popcount(~(apart.x | apart.y | apart.z | apart.w));
	if (kind == FLASH_SPARSE)
		return sum + popcount(~apart.x) + popcount(~apart.y) + popcount(~apart.z) +
			   popcount(~apart.w);
	return add_product(add_product(add_product(add_product(sum, a.x, b.x), a.y, b.y), a.z, b.z),
					   a.w, b.w);
}

FLASH_INLINE void
read_rows(__local const Stage *stage, uint unit, uint4 rows[EIGHTS])
{
	__local const uint4 *own = &stage->rows[OWN_ROW(0)][unit];

#pragma unroll
	for (uint r = 0; r < EIGHTS; r += 2)
	{
		uint4 low = own[r * EIGHT_UNITS];
		uint4 high = own[(r + 1) * EIGHT_UNITS];

		rows[r] = (uint4) (low.even, high.even);
		rows[r + 1] = (uint4) (low.odd, high.odd);
	}
}

#if FLASH_NVIDIA >= 80

/* Adds the products of 16 rows and 8 queries over 32 coordinates. */
FLASH_INLINE void
add_matrix(int upper[2], int lower[2], uint2 upper_row, uint2 lower_row, uint2 query)
{
	__asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
					 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
					 : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
					 : "r"(upper_row.x), "r"(lower_row.x), "r"(upper_row.y), "r"(lower_row.y),
					   "r"(query.x), "r"(query.y));
}

/* The same over 256 bits: it counts those that are set on both sides. */
FLASH_INLINE void
add_bit_matrix(int upper[2], int lower[2], uint2 upper_row, uint2 lower_row, uint2 query)
{
	__asm__ volatile("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
					 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
					 : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
					 : "r"(upper_row.x), "r"(lower_row.x), "r"(upper_row.y), "r"(lower_row.y),
					   "r"(query.x), "r"(query.y));
}

/*
 * The part of a unit that a pass multiplies.  Symbols are expanded to one bit for each possible
 * value (one-hot), so two symbols have a bit in common exactly if they agree.
 */
FLASH_INLINE uint2
unit_part(uint kind, uint4 unit, uint pass)
{
	uint3 flips = -((uint3) (pass, pass >> 1, pass >> 2) & 1);
	uint matching = (unit.x ^ flips.x) & (unit.y ^ flips.y) & (unit.z ^ flips.z);
	uint2 part = pass % 2 == 0 ? unit.lo : unit.hi;

	if (kind == FLASH_SET)
		return (uint2) (matching & unit.w, matching & ~unit.w);
	return pass < 2 ? part : ~part;
}

FLASH_INLINE void
add_pass(uint kind, const uint4 rows[EIGHTS], const uint4 queries[EIGHTS], uint pass,
		 int scores[EIGHTS][EIGHTS][2])
{
#pragma unroll
	for (uint r = 0; r < EIGHTS; r += 2)
	{
		uint2 upper = unit_part(kind, rows[r], pass);
		uint2 lower = unit_part(kind, rows[r + 1], pass);

#pragma unroll
		for (uint e = 0; e < EIGHTS; e++)
		{
			uint2 query = unit_part(kind, queries[e], pass);

			if (kind == FLASH_DENSE)
				add_matrix(scores[e][r], scores[e][r + 1], upper, lower, query);
			else
				add_bit_matrix(scores[e][r], scores[e][r + 1], upper, lower, query);
		}
	}
}

/* The order of coordinates is free if both sides share it, so a work-item takes whole units. */
FLASH_INLINE void
add_stage(uint kind, const Operands *in, __local const Stage *stage, int scores[EIGHTS][EIGHTS][2])
{
	__local const uint4 *own = &stage->queries[QUARTER_QUERY + LANE / 4][LANE % 4];
	uint4 rows[EIGHTS];
	uint4 queries[EIGHTS];

	read_rows(stage, LANE % 4, rows);
#pragma unroll
	for (uint e = 0; e < EIGHTS; e++)
		queries[e] = own[e * EIGHT_UNITS];
#pragma unroll
	for (uint pass = 0; pass < (kind == FLASH_DENSE ? 2 : kind == FLASH_SPARSE ? 4 : 8); pass++)
		add_pass(kind, rows, queries, pass, scores);
}

#else

FLASH_INLINE void
add_stage(uint kind, const Operands *in, __local const Stage *stage, int scores[EIGHTS][EIGHTS][2])
{
	if (OWN_ROW(0) >= in->row_count || OWN_QUERY(0) >= in->query_count)
		return;

	for (uint unit = 0; unit < STAGE_UNITS; unit++)
	{
		uint4 rows[EIGHTS];

		read_rows(stage, unit, rows);
#pragma unroll
		for (uint i = 0; i < 2 * EIGHTS; i++)
		{
			uint4 query = stage->queries[OWN_QUERY(i)][unit];

			if (OWN_QUERY(i) >= in->query_count)
				continue;
#pragma unroll
			for (uint r = 0; r < EIGHTS; r++)
				scores[i / 2][r][i % 2] = add_unit(kind, scores[i / 2][r][i % 2], rows[r], query);
		}
	}
}

#endif

/* Starts to load the stage that begins with a unit.  Nothing here waits for the loads. */
FLASH_INLINE void
fetch_stage(Operands *in, uint first)
{
	uint unit = first + LANE % 4;

#pragma unroll
	for (uint n = 0; n < FETCHES; n++)
	{
		in->next_rows[n] = in->rows[min(FETCHED(n), in->row_count - 1) * in->row_units +
									stored_unit(unit, in->units, in->is_packed)];
		in->next_queries[n] = in->codes[in->queries[n] * in->units + unit];
	}
}

/* Packed codes are rare, and a loop of their own keeps them from slowing the others. */
FLASH_INLINE void
store_stage(uint kind, const Operands *in, uint first, __local Stage *stage)
{
	__local uint4 *rows = &stage->rows[FETCHED(0)][LANE % 4];
	__local uint4 *queries = &stage->queries[FETCHED(0)][LANE % 4];

#pragma unroll
	for (uint n = 0; n < FETCHES; n += 2)
	{
		uint4 a = kind == FLASH_SET ? slice_symbols(in->next_rows[n]) : in->next_rows[n];
		uint4 b = kind == FLASH_SET ? slice_symbols(in->next_rows[n + 1]) : in->next_rows[n + 1];

		rows[n * EIGHT_UNITS] = (uint4) (a.x, b.x, a.y, b.y);
		rows[(n + 1) * EIGHT_UNITS] = (uint4) (a.z, b.z, a.w, b.w);
		queries[n * EIGHT_UNITS] = in->next_queries[n];
		queries[(n + 1) * EIGHT_UNITS] = in->next_queries[n + 1];
	}
#pragma unroll 1
	for (uint n = 0; n < (in->is_packed ? FETCHES : 0); n++)
		rows[n * EIGHT_UNITS] = unpack_unit(rows[n * EIGHT_UNITS], first + LANE % 4, in->units);
}

/*
 * Adds a tile's products to the scores.  The first stage must have been fetched.  The whole
 * work-group must call this, and must pass a barrier before it calls it again.  Scores beyond the
 * counts of rows and queries are meaningless.
 */
FLASH_INLINE void
multiply_tile(uint kind, Operands *in, __local Stage stages[2], int scores[EIGHTS][EIGHTS][2])
{
#pragma unroll 1
	for (uint first = 0; first < in->units; first += STAGE_UNITS)
	{
		__local Stage *stage = &stages[first / STAGE_UNITS % 2];

		store_stage(kind, in, first, stage);
		barrier(CLK_LOCAL_MEM_FENCE);
		if (first + STAGE_UNITS < in->units)
			fetch_stage(in, first + STAGE_UNITS);
		add_stage(kind, in, stage, scores);
	}
}
