/*
 * sparse.h
 *	  Exact distances between sparse vectors.
 *
 * Sums are in double precision and in order of index, so a result has the same bits whichever of
 * the two vectors was prepared.
 */
#ifndef FLASH_VALUES_SPARSE_H
#define FLASH_VALUES_SPARSE_H

#include "core/util/static_set.h"

/* One for each value of a 32-bit hash.  A vector that is written without dimensions has these. */
#define FLASH_MAX_SPARSE_DIMENSIONS (INT64_C(1) << 32)

#define FLASH_MAX_NONZEROS 1000000

typedef struct FlashSparse
{
	int64_t dimensions;
	uint32_t count;
	const uint32_t *indices; /* from 0, ascending */
	const float *values;	 /* finite, and not 0 */
	double squares;			 /* flash_sparse_squares() of the values */
} FlashSparse;

typedef struct FlashPreparedSparse
{
	FlashSparse vector;
	FlashStaticSet static_set;
	float *values; /* by the static set's places */
} FlashPreparedSparse;

extern double flash_sparse_squares(const float *values, uint32_t count);

/* The result points into the vector's arrays, and into memory from flash_alloc(). */
extern FlashPreparedSparse flash_sparse_prepare(const FlashSparse *vector, bool roomy);

extern double flash_sparse_dot(const FlashPreparedSparse *a, const FlashSparse *b);
extern double flash_sparse_l2(const FlashPreparedSparse *a, const FlashSparse *b);

/* NaN if either vector is zero. */
extern double flash_sparse_cosine(const FlashPreparedSparse *a, const FlashSparse *b);

/* The same, from the inner product.  These may run on a thread. */
extern double flash_sparse_l2_by_dot(const FlashSparse *a, const FlashSparse *b, double dot);
extern double flash_sparse_cosine_by_dot(const FlashSparse *a, const FlashSparse *b, double dot);

/* May run on a thread. */
extern double flash_sparse_l1(const FlashSparse *a, const FlashSparse *b);

/*
 * Gives the square root of each value's magnitude, at twice its index, or at the next if it is
 * negative.  The indices must be below 2^31.  Stored records depend on this.
 */
extern void flash_sparse_roots(const FlashSparse *vector, uint32_t *indices, float *roots);

/* Whether flash_sparse_l2_by_dot() must sum the squared differences.  Only then are arrays read. */
extern bool flash_sparse_l2_cancels(const FlashSparse *a, const FlashSparse *b, double dot);

#endif /* FLASH_VALUES_SPARSE_H */
