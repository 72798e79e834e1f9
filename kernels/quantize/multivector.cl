/*
 * multivector.cl
 *	  MaxSim between the codes of a multi-vector row and a query's operand, which is a FlashPack.
 */

/* Flipping these bits takes FLASH_ROW_BIAS off four levels. */
#define ROW_BIASES 0x80808080U

#define TILE_UNITS (FLASH_TILE_LANES / 4)

/* The levels follow: for each four coordinates, a uint4 for each unit of four vectors. */
typedef struct PackTile
{
	float4 scale[TILE_UNITS];
	int4 bias[TILE_UNITS];
} PackTile;

typedef struct VectorCodes
{
	uint count;
	float error;
	__global const float *factors;
} VectorCodes;

/* Features that do not lie within the segment's are read as having no vectors. */
static VectorCodes
open_vector_codes(__global const FlashJob *job, __global const char *segment,
				  __global const FlashRow *row)
{
	ulong start = (ulong) row->features * FLASH_FEATURES_ALIGNMENT + sizeof(FlashFeatures);
	__global const char *features = segment + job->features_at;
	VectorCodes codes = {0, 0, AT(const float, features, 0)};
	uint count;

	if (start + sizeof(float) > job->features_size)
		return codes;
	count = AT(const FlashFeatures, features, start)[-1].count;
	if (start + sizeof(float) + count * (ulong) (sizeof(float) + job->width) > job->features_size)
		return codes;
	codes.count = count;
	codes.error = *AT(const float, features, start);
	codes.factors = AT(const float, features, start) + 1;
	return codes;
}

/* One work-item's part of the sum of the greatest products.  It takes four query vectors at a time.
 */
static int
multivector_compare(VectorCodes codes, __global const char *operand, uint operand_size, uint width,
					uint lane)
{
	uint tile_size = sizeof(PackTile) + width * FLASH_TILE_LANES;
	uint units = codes.count > 0 ? operand_size / tile_size * TILE_UNITS : 0;
	int4 total = 0;

	for (uint unit = lane; unit < units; unit += FLASH_SUB_GROUP_SIZE)
	{
		__global const PackTile *tile = AT(const PackTile, operand, unit / TILE_UNITS * tile_size);
		__global const uint4 *levels = (__global const uint4 *) (tile + 1) + unit % TILE_UNITS;
		__global const uint *words = (__global const uint *) (codes.factors + codes.count);
		float4 scale = tile->scale[unit % TILE_UNITS];
		float4 greatest = -INFINITY;

		for (uint n = 0; n < codes.count; n++)
		{
			int4 sums = 0;

#pragma unroll 8
			for (uint quad = 0; quad < width / 4; quad++)
			{
				uint own = *words++ ^ ROW_BIASES;
				uint4 query = levels[quad * TILE_UNITS];

				sums =
					(int4) (add_product(sums.x, own, query.x), add_product(sums.y, own, query.y),
							add_product(sums.z, own, query.z), add_product(sums.w, own, query.w));
			}
			greatest = fmax(greatest, convert_float4(sums) * scale * codes.factors[n]);
		}
		total += convert_int4_sat_rte(greatest * FLASH_PRODUCT_UNIT);
	}
	return total.x + total.y + total.z + total.w;
}
