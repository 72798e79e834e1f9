/*
 * query.cl
 *	  The keys by which rows are ranked.  flash_key() in query.h gives their formulas.
 *
 * A rank is a key and a row number in one integer, whose order is that of core/util/topk.h.
 */

#define SIGN_BIT 0x80000000U

static float
compute_key(const FlashTerms *terms, float dissimilarity, float norm)
{
	float ratio = FLASH_MIN(norm * terms->inverse_norm, FLASH_MAX_RATIO);

	switch (terms->metric)
	{
		case FLASH_L2:
			return (ratio - terms->unit) * (ratio - terms->unit) +
				   2 * terms->unit * ratio * dissimilarity;
		case FLASH_COSINE:
			return norm > 0 ? dissimilarity : INFINITY;
		case FLASH_JACCARD:
		{
			float larger = FLASH_MAX(norm, terms->unit);
			float least = fabs(norm - terms->unit) / FLASH_MAX(larger, 1.0F);
			float shared = (1 - dissimilarity) * FLASH_MAX(norm + terms->unit - 1, 1.0F);

			return shared < FLASH_LEAST_SHARED ? 1 : FLASH_MAX(dissimilarity, least);
		}
		case FLASH_CONTAINMENT:
		{
			float similarity = FLASH_MAX(1 - dissimilarity, 0.0F) + FLASH_DISSIMILARITY_STEP;
			float shared = similarity * (norm + terms->unit) / (1 + similarity);

			shared = FLASH_MIN(shared, norm) * (1 + FLASH_SIMILARITY_ROUNDING);
			shared = floor(shared + (1 - FLASH_LEAST_SHARED));
			return FLASH_MAX(terms->unit - shared, 0.0F) / FLASH_MAX(terms->unit, 1.0F);
		}
		case FLASH_HAMMING:
		case FLASH_L1:
			return dissimilarity;
		default:
			return norm * (dissimilarity - 1) + 0.0F;
	}
}

static uint
key_order(float key)
{
	uint bits = as_uint(key);

	return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static ulong
make_rank(float key, uint row)
{
	return upsample(key_order(key), row);
}

static float
rank_key(ulong rank)
{
	uint order = (uint) (rank >> 32);

	return as_float(order & SIGN_BIT ? order & ~SIGN_BIT : ~order);
}

/* The greatest rank that a request accepts. */
static ulong
limit_rank(__global const FlashJob *job)
{
	return make_rank(job->limit, UINT_MAX);
}
