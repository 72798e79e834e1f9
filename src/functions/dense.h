/*
 * dense.h
 *	  real[] as a dense vector.
 */
#ifndef FLASH_DENSE_H
#define FLASH_DENSE_H

#include "utils/array.h"

#define FLASH_MAX_DIMENSIONS 16000

/*
 * Returns the elements of a detoasted real[], which stay inside it, and sets *dimensions to their
 * number.  Raises an error unless they are 1 to FLASH_MAX_DIMENSIONS finite numbers in one row.
 */
extern const float *flash_dense_values(ArrayType *array, int *dimensions);

#endif /* FLASH_DENSE_H */
