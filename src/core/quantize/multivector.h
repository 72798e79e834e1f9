/*
 * multivector.h
 *	  The features of a multi-vector row: the code of each of its vectors, as dense.h makes it.
 *
 * The head's norm is that of the longest vector, and its count is that of the vectors.  These parts
 * follow it:
 *
 *	  error    a float: the greatest error of a code, times its vector's share of that norm
 *	  factors  a float for each vector: its levels times this are the vector over that norm
 *	  levels   those of each vector in turn, as flash_pack_row() gives them
 *
 * With the vectors of the row and of the query over their norms, the similarity is the mean of each
 * query vector's greatest product.  The dissimilarity is 1 minus that.
 *
 * A query's operand is the tiles of a FlashPack of its vectors over its norm, filled up with zero
 * vectors.  All of this may run on a thread.  Stored records depend on the features' form.
 *
 * The first function is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_MULTIVECTOR_H
#define FLASH_QUANTIZE_MULTIVECTOR_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/dense.h"
#include "core/quantize/features.h"
#include "core/quantize/pack.h"
#endif

/* Each greatest product is rounded to an integer in this unit, so that any order of adding will do.
 */
#define FLASH_PRODUCT_UNIT 65536.0F

/*
 * The least dissimilarity of a row whose greatest products have this sum.  terms->scale is 1 over
 * the number of the query's vectors.  terms->bias is the mean of their lengths, and terms->error
 * that of their errors.  terms->spread is the share of the errors that may count.
 */
FLASH_INLINE float
flash_multivector_bound(const FlashTerms *terms, int sum, float row_error)
{
	float similarity = (float) sum * terms->scale * (1 / FLASH_PRODUCT_UNIT);
	float error = terms->spread * (terms->error + terms->bias * row_error);

	return FLASH_MAX(1 - similarity - error - 1 / FLASH_PRODUCT_UNIT, 0.0F);
}

#ifndef __OPENCL_VERSION__

typedef struct FlashVectorCodes
{
	uint32_t count;
	uint32_t width;
	float error;
	const float *factors;
	const uint8_t *levels;
} FlashVectorCodes;

static inline FlashVectorCodes
flash_vector_codes(const FlashFeatures *features)
{
	const float *numbers = (const float *) features->bytes;

	return (FlashVectorCodes){features->count, features->groups * FLASH_GROUP, numbers[0],
							  numbers + 1, (const uint8_t *) (numbers + 1 + features->count)};
}

static inline FlashPack
flash_query_pack(const FlashQuery *query)
{
	return (FlashPack){flash_round_up(flash_hash_features(query->hash)->count, FLASH_TILE_LANES),
					   flash_dense_width(&query->shape), query->operand};
}

/* Gives one of a row's vectors as the hash of a dense vector, whose norm is its share of the row's.
 */
extern void flash_vector_hash(const FlashVectorCodes *codes, uint32_t number, FlashHash *hash);

#endif

#endif /* FLASH_QUANTIZE_MULTIVECTOR_H */
