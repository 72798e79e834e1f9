/*
 * array.h
 *	  Plain arrays: one-dimensional or empty, with no NULL and at most FLASH_MAX_KEYS elements.
 */
#ifndef FLASH_TYPES_ARRAY_H
#define FLASH_TYPES_ARRAY_H

#include "utils/array.h"

/*
 * Finds the first NULL in a one-dimensional array that has a null bitmap.  There may be none, since
 * an array keeps its bitmap when a NULL element is overwritten.
 */
extern bool flash_first_null(ArrayType *array, int *subscript);

/* Raises an error, which calls the array 'name', unless it is plain. */
extern uint32 flash_array_length(ArrayType *array, const char *name);

/* A plain array of zeros, of a type whose values have a fixed size and need no padding. */
extern ArrayType *flash_array_create(Oid type, size_t size, uint32 count);

#endif /* FLASH_TYPES_ARRAY_H */
