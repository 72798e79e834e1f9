/*
 * half.h
 *	  Converts IEEE 754 binary16 numbers to floats.
 */
#ifndef FLASH_VALUES_HALF_H
#define FLASH_VALUES_HALF_H

#include <stddef.h>

/*
 * The conversion is exact, and an infinity or a NaN gives an infinity.  The halves need not be
 * aligned.  This may run on a thread.
 */
extern void flash_widen_halves(const void *halves, size_t count, float *numbers);

#endif /* FLASH_VALUES_HALF_H */
