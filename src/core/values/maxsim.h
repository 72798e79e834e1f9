/*
 * maxsim.h
 *	  The exact distance between multi-vector rows, which is ColBERT's MaxSim, negated.
 */
#ifndef FLASH_VALUES_MAXSIM_H
#define FLASH_VALUES_MAXSIM_H

#include "core/values/exact.h"

#define FLASH_MAX_VECTORS 8192
#define FLASH_MAX_MULTIVECTOR_WIDTH 4096

/* The greatest inner product of one vector with any of a row's.  Both may run on a thread. */
extern double flash_greatest_product(const FlashExact *row, const float *vector);

/* Minus the sum of those, for the query's vectors in their order. */
extern double flash_maxsim_distance(const FlashExact *row, const FlashExact *query);

#endif /* FLASH_VALUES_MAXSIM_H */
