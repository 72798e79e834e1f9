/*
 * overlap.h
 *	  Compares a query with the features of rows.
 *
 * This gives a row's dissimilarity exactly, and only rounds it down.  So it is the refine stage of
 * the shapes that have inverted lists.  All of it may run on a thread.
 */
#ifndef FLASH_QUANTIZE_OVERLAP_H
#define FLASH_QUANTIZE_OVERLAP_H

#include "core/quantize/key_merge.h"
#include "core/quantize/query.h"

/* The operand of a query whose shape has inverted lists.  It is one piece of memory. */
typedef struct FlashKeyTable
{
	uint32_t count;
	uint32_t slot_bits; /* the table has 2^slot_bits slots */
	double norm;		/* of a vector, not in FLASH_NORM_UNIT */
	double squares;		/* its square, as flash_sparse_squares() gives it */
	uint64_t *keys;		/* in the order of the features */
	float *weights;		/* NULL for a set */
	uint32_t *slots;	/* 1 + a key's position, or 0; collisions go to the next slot */
	uint32_t *filter;	/* a word for each slot, with a bit for each key whose hash leads there */
	FlashNarrowKeys narrow;
} FlashKeyTable;

typedef struct FlashMeasure
{
	double distance; /* as flash_exact_distance() gives it, or just below if there are roots */
	double bound;	 /* on the host's distance, which is that one unless the query has 'rounding' */
} FlashMeasure;

/* The bytes of the operand of a query with so many features. */
extern size_t flash_key_table_size(uint32_t count);
extern void flash_fill_key_table(FlashKeyTable *table, const FlashFeatures *features);

/*
 * Prepares a query without allocating.  'shape' has inverted lists, and 'operand' is aligned to 8
 * bytes and has flash_key_table_size().  The query points to that and to the features.  Its bounds
 * are certain whatever the recall.
 */
extern void flash_prepare_features(FlashQuery *query, const FlashShape *shape,
								   const FlashFeatures *features, FlashMetric metric,
								   void *operand);

/* The 'bound_codes' of a FlashFamily. */
extern void flash_bound_features(const FlashQuery *query, const FlashHash *const *hashes,
								 uint32_t count, float *dissimilarities);

/* The number of elements that a query and a set share. */
extern uint32_t flash_count_shared(const FlashQuery *query, const FlashFeatures *row);

/* The inner product of a query and a vector, with the same bits as flash_sparse_dot() gives. */
extern double flash_features_dot(const FlashQuery *query, const FlashFeatures *row);

/* The key of a row. */
extern float flash_features_key(const FlashQuery *query, const FlashFeatures *row);

/*
 * If a row is certain to be beyond the limit, both members may be any bound that shows it.  For the
 * cosine, neither vector may be zero.
 */
extern FlashMeasure flash_measure_features(const FlashQuery *query, const FlashFeatures *row,
										   double limit);

/* The greatest float that is no greater than a number which is not negative. */
static inline float
flash_round_down(double number)
{
	float nearest = (float) number;

	return flash_float_from_bits(flash_float_bits(nearest) - (nearest > number));
}

/* The dissimilarity of two sets with these sizes that share so many elements. */
static inline float
flash_set_dissimilarity(uint32_t a_size, uint32_t b_size, uint32_t shared)
{
	uint32_t in_either = a_size + b_size - shared;

	return in_either == 0 ? 0 : flash_round_down((double) (in_either - shared) / in_either);
}

/* Covers the rounding of a stored norm, and of the operations that a key then takes. */
#define FLASH_COSINE_ROUNDING 3e-7

/*
 * The least dissimilarity of two vectors with at most this cosine.  It is exactly 1 for a cosine of
 * 0, so that the many rows that share nothing with a query are known to tie.
 */
static inline float
flash_vector_dissimilarity(double cosine)
{
	double dissimilarity = 1 - cosine - fabs(cosine) * FLASH_COSINE_ROUNDING;

	if (cosine > 0)
		dissimilarity = FLASH_MIN(dissimilarity, 1 - FLASH_SIMILARITY_ROUNDING);
	return flash_round_down(FLASH_MAX(dissimilarity, 0.0));
}

#endif /* FLASH_QUANTIZE_OVERLAP_H */
