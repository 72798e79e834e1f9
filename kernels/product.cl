/*
 * product.cl
 *	  Scores 32 rows against 32 seekers with 32 items, portably or on NVIDIA's tensor cores.
 *
 * Item 4g + t has the scores of rows g, g + 8, g + 16 and g + 24 with seekers 2t and 2t + 1 of each
 * eight.  That is where the instruction mma leaves them.  FLASH_NVIDIA is the compute capability.
 */

#define TILE 32
#define OWN_ROWS 4
#define TILE_ROWS (8 * OWN_ROWS)
#define EIGHTS (TILE / 8)

typedef struct Operands
{
	__global const uint4 *rows[OWN_ROWS]; /* the codes of this item's rows */
	__global const uint4 *codes;		  /* of the crew */
	__local const ushort *visitors;		  /* the tile's seekers, by their places in the crew */
	uint count;							  /* of those; the list goes on with valid places */
	uint units;
	bool is_packed;
} Operands;

FLASH_INLINE int
add_product(int sum, uint a, uint b)
{
#if FLASH_NVIDIA >= 61
	__asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
	return sum;
#else
	int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));

	return sum + products.x + products.y + products.z + products.w;
#endif
}

/* Gives each of the four bits of 32 symbols a word, in which they all have the same place. */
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

/* 16 bytes of a code, in the form that is multiplied. */
FLASH_INLINE uint4
load_unit(uint kind, __global const uint4 *code, uint unit, uint units, bool is_packed)
{
	if (kind == FLASH_DENSE && is_packed)
	{
		uint4 both = unit < units / 2 ? code[unit] : code[unit - units / 2] >> 4;

		return (((both & 0x0F0F0F0FU) | 0x80808080U) - 0x08080808U) ^ 0x80808080U;
	}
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
multiply_portably(uint kind, const Operands *in, int scores[EIGHTS][OWN_ROWS][2])
{
	uint t = get_local_id(0) % 4;
	uint starts[EIGHTS][2];

#pragma unroll
	for (uint i = 0; i < 2 * EIGHTS; i++)
		starts[i / 2][i % 2] = in->visitors[i / 2 * 8 + 2 * t + i % 2] * in->units;

	for (uint unit = 0; unit < in->units; unit++)
	{
		uint4 rows[OWN_ROWS];

#pragma unroll
		for (uint r = 0; r < OWN_ROWS; r++)
			rows[r] = load_unit(kind, in->rows[r], unit, in->units, in->is_packed);
#pragma unroll
		for (uint i = 0; i < 2 * EIGHTS; i++)
		{
			uint4 own = in->codes[starts[i / 2][i % 2] + unit];

#pragma unroll
			for (uint r = 0; r < OWN_ROWS; r++)
				scores[i / 2][r][i % 2] = add_unit(kind, scores[i / 2][r][i % 2], rows[r], own);
		}
	}
}

#if FLASH_NVIDIA >= 80

/* Adds the product of 16 rows and 8 seekers over 32 coordinates. */
FLASH_INLINE void
add_matrix(int upper[2], int lower[2], uint2 upper_row, uint2 lower_row, uint2 seeker)
{
	__asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
					 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
					 : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
					 : "r"(upper_row.x), "r"(lower_row.x), "r"(upper_row.y), "r"(lower_row.y),
					   "r"(seeker.x), "r"(seeker.y));
}

/* Any order of the coordinates does, if both sides have it.  So an item takes whole units. */
FLASH_INLINE void
multiply_matrices(const Operands *in, uint eights, int scores[EIGHTS][OWN_ROWS][2])
{
	uint lane = get_local_id(0) % TILE;
	uint starts[EIGHTS];

#pragma unroll
	for (uint e = 0; e < eights; e++)
		starts[e] = in->visitors[8 * e + lane / 4] * in->units + lane % 4;

#pragma unroll 2
	for (uint unit = 0; unit < in->units; unit += 4)
	{
		uint4 rows[OWN_ROWS];

#pragma unroll
		for (uint r = 0; r < OWN_ROWS; r++)
			rows[r] = in->rows[r][unit + lane % 4];
#pragma unroll
		for (uint e = 0; e < eights; e++)
		{
			uint4 own = in->codes[starts[e] + unit];

#pragma unroll
			for (uint r = 0; r < OWN_ROWS; r += 2)
			{
				add_matrix(scores[e][r], scores[e][r + 1], rows[r].lo, rows[r + 1].lo, own.lo);
				add_matrix(scores[e][r], scores[e][r + 1], rows[r].hi, rows[r + 1].hi, own.hi);
			}
		}
	}
}

#endif

/* Adds to the scores.  All 32 items must call this. */
FLASH_INLINE void
multiply(uint kind, const Operands *in, int scores[EIGHTS][OWN_ROWS][2])
{
#if FLASH_NVIDIA >= 80
	if (kind == FLASH_DENSE && !in->is_packed)
	{
		if (in->count <= 8)
			multiply_matrices(in, 1, scores);
		else if (in->count <= 16)
			multiply_matrices(in, 2, scores);
		else
			multiply_matrices(in, EIGHTS, scores);
		return;
	}
#endif
	multiply_portably(kind, in, scores);
}
