/*
 * band_selfjoin.h
 *	  Finds the pairs within a narrow radius among sets or sparse vectors, a band at a time.
 *
 * A join of rows with themselves passes over them once for each block of queries, so its time is
 * quadratic however few pairs there are.  This passes over them once for each band.
 */
#ifndef FLASH_JOIN_BAND_SELFJOIN_H
#define FLASH_JOIN_BAND_SELFJOIN_H

#include "core/structure/request.h"

typedef struct FlashPair
{
	uint32_t a;
	uint32_t b;
	double estimate; /* of their distance */
} FlashPair;

typedef struct FlashBandSelfjoin FlashBandSelfjoin;
struct FlashBandSelfjoin
{
	FlashShape shape;
	FlashMetric metric;
	double radius;
	double recall;
	bool trusts_estimates; /* as in FlashJoin */

	uint32_t count;
	const FlashHash *const *hashes; /* of each row; NULL if it takes no part */

	/*
	 * Unless this is NULL, it is a forest of groups, whose roots are their own parents, and pairs
	 * of one group may be left out.  meet() may merge groups.
	 */
	const uint32_t *parents;

	/* Is given each pair whose bound is within the radius, once.  It may change the array. */
	void (*emit)(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count);

	void (*report)(FlashBandSelfjoin *selfjoin, double share_done);
};

static inline uint32_t
flash_root(const uint32_t *parents, uint32_t row)
{
	while (parents[row] != row)
		row = parents[row];
	return row;
}

/* Needs no hashes.  Under the other metrics, a radius is another gap for each pair of norms. */
static inline bool
flash_can_band_selfjoin(const FlashBandSelfjoin *selfjoin)
{
	return flash_family(&selfjoin->shape)->has_symbols && selfjoin->recall < 1 &&
		   selfjoin->radius >= 0 && selfjoin->radius < 1 &&
		   (selfjoin->metric == FLASH_JACCARD || selfjoin->metric == FLASH_COSINE);
}

/*
 * Returns false, having given no pair, unless it is quicker than joins.  It allocates 16 bytes a
 * row, and from 4 to 64 more as the resources' memory allows.
 */
extern bool flash_band_selfjoin(FlashBandSelfjoin *selfjoin, const FlashResources *resources);

#endif /* FLASH_JOIN_BAND_SELFJOIN_H */
