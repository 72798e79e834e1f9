/*
 * sort.h
 *	  Sorting 64-bit keys in linear time, whatever their values.
 */
#ifndef FLASH_UTIL_SORT_H
#define FLASH_UTIL_SORT_H

#include <stdbool.h>
#include <stdint.h>

/* The most elements of a set.  One pass over this many keys needs no check for interrupts. */
#define FLASH_MAX_KEYS (1 << 24)

/* Whether each key is greater than the one before. */
extern bool flash_keys_ascend(const int64_t *keys, uint32_t count);

/* Copies 32-bit integers to keys, and returns whether each is greater than the one before. */
extern bool flash_keys_widen(int64_t *keys, const int32_t *integers, uint32_t count);

extern void flash_sort(int64_t *keys, uint32_t count);

/* Sorts and removes repeats; returns how many keys are left. */
extern uint32_t flash_sort_distinct(int64_t *keys, uint32_t count);

/* For qsort(): floats in ascending order. */
static inline int
flash_compare_floats(const void *a, const void *b)
{
	return (*(const float *) a > *(const float *) b) - (*(const float *) a < *(const float *) b);
}

#endif /* FLASH_UTIL_SORT_H */
