/*
 * banding.h
 *	  The banding technique of LSH, for codes of symbols.
 *
 * A code is cut into bands of a few bytes each.  Two codes that agree in a share s of their symbols
 * have the same band of r symbols with probability s^r, so b bands miss them with probability
 * (1 - s^r)^b.  A join compares only the codes that share a band, and chooses r and b itself.
 */
#ifndef FLASH_LSH_BANDING_H
#define FLASH_LSH_BANDING_H

#include <string.h>

#include "core/quantize/projection.h"

/* The size of a code of symbols, and the greatest size of a band, in bytes. */
#define FLASH_BANDED_SIZE 512
#define FLASH_MAX_BAND_SIZE 8

static_assert(FLASH_BANDED_SIZE * 8 == FLASH_PROJECTIONS, "both families have codes of this size");

/*
 * The probability that two codes of 'width' symbols share a given band of 'size' bytes, if they
 * agree in this share of their symbols.
 */
static inline double
flash_band_chance(uint32_t width, double share, uint32_t size)
{
	return pow(share, (double) size * width / FLASH_BANDED_SIZE);
}

/*
 * The number of bands that miss no more than a share 'miss' of the pairs whose expected agreement
 * is 'share'.  The result may be more than a code has room for.
 */
static inline double
flash_bands_needed(uint32_t width, double share, double miss, uint32_t size)
{
	/* Pairs differ in their actual agreement, and those with less are missed more often. */
	share -= sqrt(share * (1 - share) / width / 2);
	return fmax(1, ceil(log(miss) / log1p(-flash_band_chance(width, share, size))));
}

/* Hashes a band one-to-one, so two codes share the band if and only if the results are equal. */
static inline uint64_t
flash_hash_band(const FlashHash *hash, size_t band, uint32_t size)
{
	size_t start = band * size;
	size_t read = FLASH_MIN(start, FLASH_BANDED_SIZE - sizeof(uint64_t));
	uint64_t word;

	memcpy(&word, hash->code + read, sizeof(word));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	word = __builtin_bswap64(word);
#endif
	word = (word >> 8 * (start - read) & UINT64_MAX >> (64 - 8 * size)) * 0x9e3779b97f4a7c15U;
	return (word ^ word >> 32) * 0x9e3779b97f4a7c15U;
}

#endif /* FLASH_LSH_BANDING_H */
