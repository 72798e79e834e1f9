/*
 * least.h
 *	  Finds the least of some floats, none of which is negative or NaN.  May run on a thread.
 */
#ifndef FLASH_UTIL_LEAST_H
#define FLASH_UTIL_LEAST_H

#include <stdint.h>

/* The place of the first of the least numbers. */
extern uint32_t flash_least_place(const float *numbers, uint32_t count);

/*
 * Lists the places of the numbers that are no greater than this, and returns how many there are.
 * 'count' is a multiple of 16.
 */
extern uint32_t flash_list_within(const float *numbers, uint32_t count, float greatest,
								  uint32_t *places);

#endif /* FLASH_UTIL_LEAST_H */
