/*
 * dense.cl
 *	  The arithmetic of dense vectors: comparing a code with a query.
 */

#define PACKED_OFFSET 8
#define GAP_ROUNDING 1e-6F

static bool
dense_is_packed(uint width)
{
	return width > FLASH_MAX_CODE_SIZE;
}

static int
product16(char16 levels, short16 operand)
{
	int8 eight = convert_int8(levels.lo) * convert_int8(operand.lo) +
				 convert_int8(levels.hi) * convert_int8(operand.hi);
	int4 four = eight.lo + eight.hi;

	return four.x + four.y + four.z + four.w;
}

/* One team member's share of the product of a code and the operand. */
static int
dense_compare(__global const char *code, __global const char *query, uint width, uint member)
{
	__global const short16 *operand = AT(const short16, query, 0);
	int sum = 0;

	if (dense_is_packed(width))
	{
		for (uint i = member; i < width / 32; i += FLASH_TEAM_ITEMS)
		{
			uchar16 bytes = AT(const uchar16, code, 0)[i];
			char16 low = as_char16(bytes & (uchar16) 15);
			char16 high = as_char16(bytes >> (uchar16) 4);

			sum += product16(low - (char16) PACKED_OFFSET, operand[i]);
			sum += product16(high - (char16) PACKED_OFFSET, operand[i + width / 32]);
		}
	}
	else
	{
		for (uint i = member; i < width / 16; i += FLASH_TEAM_ITEMS)
			sum += product16(AT(const char16, code, 0)[i], operand[i]);
	}
	return sum;
}

static float
dense_bound_gap(const FlashTerms *terms, __global const FlashHash *hash, int product)
{
	float error = hash->error + terms->error;
	float similarity = (float) product * terms->scale * hash->scale;
	float gap = FLASH_MAX(1 - similarity, 0.0F);

	gap -=
		error * (terms->bias * similarity * error + terms->spread * sqrt(2 * (gap + GAP_ROUNDING)));
	return FLASH_MAX(gap - GAP_ROUNDING, 0.0F);
}
