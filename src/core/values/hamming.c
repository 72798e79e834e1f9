/*
 * hamming.c
 *	  Counts the bits of vectors, a word at a time.
 */
#include "core/values/hamming.h"

/* Counts the ones of a XOR b, or of a if b is NULL. */
FLASH_INLINE uint64_t
count_bits(const uint8_t *a, const uint8_t *b, size_t size)
{
	uint64_t count = 0;
	size_t i = 0;

	for (; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t))
	{
		uint64_t x;
		uint64_t y = 0;

		memcpy(&x, a + i, sizeof(x));
		if (b != NULL)
			memcpy(&y, b + i, sizeof(y));
		count += __builtin_popcountll(x ^ y);
	}
	for (; i < size; i++)
		count += __builtin_popcount(b != NULL ? a[i] ^ b[i] : a[i]);
	return count;
}

FLASH_SIMD_VARIANTS(uint64_t, count_bits, (const uint8_t *a, const uint8_t *b, size_t size),
					return b != NULL ? count_bits(a, b, size) : count_bits(a, NULL, size))

uint64_t
flash_count_ones(const uint8_t *bits, size_t size)
{
	return FLASH_SIMD_PICK(count_bits)(bits, NULL, size);
}

uint64_t
flash_count_differing(const uint8_t *a, const uint8_t *b, size_t size)
{
	return FLASH_SIMD_PICK(count_bits)(a, b, size);
}

double
flash_bits_distance(FlashMetric metric, const uint8_t *a, const uint8_t *b, size_t size)
{
	uint64_t differing = flash_count_differing(a, b, size);

	if (metric == FLASH_HAMMING)
		return (double) differing;
	return flash_bits_jaccard(flash_count_ones(a, size) + flash_count_ones(b, size), differing);
}
