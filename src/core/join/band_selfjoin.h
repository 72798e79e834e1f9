/*
 * band_selfjoin.h
 *	  Finds all pairs of rows within a small radius, among sets, sparse vectors or bit vectors.
 *
 * flash_join() reads all rows once for each block of queries, so its time is quadratic in the rows
 * however few pairs there are.  This reads them once for each band (bands.h).
 */
#ifndef FLASH_JOIN_BAND_SELFJOIN_H
#define FLASH_JOIN_BAND_SELFJOIN_H

#include "core/join/bands.h"

static inline uint32_t
flash_root(const uint32_t *parents, uint32_t row)
{
	while (parents[row] != row)
		row = parents[row];
	return row;
}

/*
 * Whether the method applies.  This does not read the hashes.  Under the other metrics, the
 * dissimilarity that a radius stands for depends on the norms of each pair.
 */
static inline bool
flash_can_band_selfjoin(const FlashBandSelfjoin *selfjoin)
{
	if (selfjoin->shape.kind == FLASH_BITS)
		return selfjoin->radius >= 0 && (selfjoin->metric == FLASH_HAMMING || selfjoin->radius < 1);
	return flash_family(&selfjoin->shape)->has_symbols && selfjoin->recall < 1 &&
		   selfjoin->radius >= 0 && selfjoin->radius < 1 &&
		   (selfjoin->metric == FLASH_JACCARD || selfjoin->metric == FLASH_COSINE);
}

/*
 * Returns false without emitting any pair, unless it expects to be faster than flash_join().  It
 * allocates 16 bytes for each row, and 4 to 64 more as the resources' memory allows.
 */
extern bool flash_band_selfjoin(FlashBandSelfjoin *selfjoin, const FlashResources *resources);

#endif /* FLASH_JOIN_BAND_SELFJOIN_H */
