/*
 * unicode.h
 *	  White space and letter case, as Unicode 15.0 has them.
 *
 * Stored shingles depend on these functions, so they never follow a later version.
 */
#ifndef FLASH_VALUES_UNICODE_H
#define FLASH_VALUES_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

/* The property White_Space. */
static inline bool
flash_is_space(uint32_t c)
{
	if (c < 0x80)
		return (c == ' ') | (c - '\t' <= '\r' - '\t');
	return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
		   c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

extern uint32_t flash_fold_by_table(uint32_t c);

/* Simple case folding, which maps one code point to one. */
static inline uint32_t
flash_fold_case(uint32_t c)
{
	if (c < 0x80)
		return c + (c - 'A' <= 'Z' - 'A') * ('a' - 'A');
	return flash_fold_by_table(c);
}

#endif /* FLASH_VALUES_UNICODE_H */
