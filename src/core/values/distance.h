/*
 * distance.h
 *	  Exact distances between dense vectors.
 *
 * Sums are taken in double precision and in a fixed order.  So finite floats never overflow or
 * underflow, and a result is the same, bit for bit, on every processor and with the vectors
 * swapped.  If an element is NaN or infinite, so is the result.  All of this may run on a thread.
 */
#ifndef FLASH_VALUES_DISTANCE_H
#define FLASH_VALUES_DISTANCE_H

extern double flash_dense_l1(const float *a, const float *b, int dimensions);
extern double flash_dense_l2(const float *a, const float *b, int dimensions);
extern double flash_dense_dot(const float *a, const float *b, int dimensions);

/* One minus the cosine, from 0 to 2; NaN if either vector is zero. */
extern double flash_dense_cosine(const float *a, const float *b, int dimensions);

#endif /* FLASH_VALUES_DISTANCE_H */
