/*
 * overlap.cl
 *	  Compares a query with the features of a row.
 *
 * An overlap is an integer, so work-items can add up their parts in any order.  For sets it is the
 * number of shared elements, and the dissimilarity equals the CPU's.  For vectors the CPU uses
 * double precision, which a device may lack.  Their overlap is therefore an upper bound on the
 * cosine, in fixed point, and the host computes the keys of the best rows again.
 */

/* A work-item takes so many consecutive features at a time. */
#define ITEM_FEATURES 8

/* An overlap of 2^COSINE_BITS is a cosine of 1. */
#define COSINE_BITS 40
#define COSINE_ONE (1L << COSINE_BITS)

/* Covers the rounding of a product here, and FLASH_COSINE_ROUNDING. */
#define PRODUCT_ROUNDING 1e-6F

/* Below this norm, a row's weights may be too small for a device's floats. */
#define LEAST_NORM 0x1p-60F

/* The query's keys ascend as signed numbers. */
typedef struct SortedKeys
{
	__global const long *keys;
	__global const float *shares; /* each weight over the query's norm */
	uint count;
	bool has_weights;
	float rounding; /* of a FlashQuery */
} SortedKeys;

/* What one shared feature adds to the overlap of two vectors. */
FLASH_INLINE long
product_bound(const SortedKeys *query, float share, float weight, float norm)
{
	float product = share * (weight / norm * (float) (COSINE_ONE / (long) FLASH_NORM_UNIT));
	float error = fabs(product) * (PRODUCT_ROUNDING + (product < 0 ? 2 * query->rounding : 0));

	return norm < LEAST_NORM ? COSINE_ONE : convert_long_sat_rtp(product + error) + 1;
}

/* The overlap of a work-item's features.  Their searches are interleaved, to hide the latency. */
FLASH_INLINE ulong
look_up_keys(const SortedKeys *query, const FeatureReader *row, uint first,
			 const ulong keys[ITEM_FEATURES])
{
	uint places[ITEM_FEATURES] = {0};
	ulong overlap = 0;

	for (uint count = query->count; count > 1; count -= count / 2)
	{
#pragma unroll
		for (uint i = 0; i < ITEM_FEATURES; i++)
			places[i] += query->keys[places[i] + count / 2] <= (long) keys[i] ? count / 2 : 0;
	}

#pragma unroll
	for (uint i = 0; i < ITEM_FEATURES; i++)
	{
		if (first + i < row->head.count && query->keys[places[i]] == (long) keys[i])
			overlap += query->has_weights
						   ? product_bound(query, query->shares[places[i]],
										   feature_weight(row, first + i), row->head.norm)
						   : 1;
	}
	return overlap;
}

/* The whole work-group must call this, with the same query and row. */
FLASH_INLINE long
find_overlap(const SortedKeys *query, const FeatureReader *row, __local PrefixSums *sums)
{
	uint count = query->count > 0 ? row->head.count : 0;
	ulong last_key = 0;
	ulong overlap = 0;
	ulong total;

	for (uint start = 0; start < count; start += FLASH_WORK_GROUP_SIZE * ITEM_FEATURES)
	{
		uint first = start + get_local_id(0) * ITEM_FEATURES;
		ulong keys[ITEM_FEATURES];
		ulong own = 0;
		ulong before;

#pragma unroll
		for (uint i = 0; i < ITEM_FEATURES; i++)
			keys[i] = own += first + i < count ? key_step(row, first + i) : 0;

		before = last_key + prefix_sum(own, &total, sums);
		last_key += total;
#pragma unroll
		for (uint i = 0; i < ITEM_FEATURES; i++)
			keys[i] += before;
		if (first < count)
			overlap += look_up_keys(query, row, first, keys);
	}
	(void) prefix_sum(overlap, &total, sums);
	return (long) total;
}

/* As flash_set_dissimilarity().  The quotient of the integers has more bits than a float. */
static float
set_dissimilarity(uint a_size, uint b_size, uint shared)
{
	uint in_either = a_size + b_size - shared;
	ulong in_one = in_either - shared;
	int shift = clz(in_one | 1);

	return ldexp(convert_float_rtz((in_one << shift) / max(in_either, 1U)), -shift);
}

/* No more than flash_vector_dissimilarity(), and also exactly 1 if no feature is shared. */
static float
vector_dissimilarity(long overlap)
{
	ulong rest = COSINE_ONE - clamp(overlap, -COSINE_ONE, COSINE_ONE);
	float dissimilarity = convert_float_rtz(rest) * (1 / (float) COSINE_ONE);

	return overlap > 0 ? FLASH_MIN(dissimilarity, 1 - FLASH_SIMILARITY_ROUNDING) : dissimilarity;
}
