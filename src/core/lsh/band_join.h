/*
 * band_join.h
 *	  A band is a few bytes of a code of symbols.  Near codes are likely to share some band.
 */
#ifndef FLASH_LSH_BAND_JOIN_H
#define FLASH_LSH_BAND_JOIN_H

#include <string.h>

#include "core/join/tile_query.h"

#define FLASH_BANDED_SIZE 512 /* of a code, in bytes */
#define FLASH_MAX_BAND_SIZE 8

static_assert(FLASH_BANDED_SIZE * 8 == FLASH_PROJECTIONS, "both families have codes of this size");

/* Half the nanoseconds of a symbol in bitslice.c, since tiles miss nothing and may have a device.
 */
#define FLASH_TILE_SYMBOL_COST 0.001

/* The chance that codes share a given band, if they agree in this share of their symbols. */
static inline double
flash_band_chance(const FlashJoinParams *params, double share, uint32_t size)
{
	return pow(share, (double) size * params->width / FLASH_BANDED_SIZE);
}

/* The share of symbols in which two codes at a gap agree, on average. */
extern double flash_expected_agreement(const FlashJoinParams *params, double gap);

/* So many bands of this size miss that share of the pairs at the gap.  They may not fit a code. */
extern double flash_bands_needed(const FlashJoinParams *params, double gap, double miss,
								 uint32_t size);

/* One-to-one, so codes share a band if and only if these are equal. */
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

#endif /* FLASH_LSH_BAND_JOIN_H */
