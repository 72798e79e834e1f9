/*
 * block_formats.h
 *	  The 16-bit floating-point formats of the numbers that go with a signature.
 *
 * Each is a run of the bits of a float, so a shift widens it exactly.  This file is compiled both
 * as C and as OpenCL C, where the macros also take vectors.
 */
#ifndef FLASH_QUANTIZE_BLOCK_FORMATS_H
#define FLASH_QUANTIZE_BLOCK_FORMATS_H

/*
 * A length has no sign, 5 bits of exponent and 11 of fraction, and lies between 2^-24 and 2^8.  It
 * is rounded to the nearest, by at most FLASH_LENGTH_ROUNDING of itself.
 */
#define FLASH_LENGTH_SHIFT 12
#define FLASH_LEAST_LENGTH_BITS 0x33800000U
#define FLASH_LENGTH_ROUNDING (1.0F / 4096)
#define FLASH_LENGTH_BITS(length) (((length) << FLASH_LENGTH_SHIFT) + FLASH_LEAST_LENGTH_BITS)

/* An offset is a bfloat16.  It is rounded down, which can only lower a bound. */
#define FLASH_OFFSET_SHIFT 16
#define FLASH_OFFSET_BITS(offset) ((offset) << FLASH_OFFSET_SHIFT)

#endif /* FLASH_QUANTIZE_BLOCK_FORMATS_H */
