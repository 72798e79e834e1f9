/*
 * bands.h
 *	  What a self-join is asked, how it cuts codes into bands, and how it compares their rows.
 */
#ifndef FLASH_JOIN_BANDS_H
#define FLASH_JOIN_BANDS_H

#include "core/structure/request.h"

/* The nanoseconds that it takes to sort a row by a band. */
#define FLASH_BAND_KEY_COST 25

#define FLASH_MAX_BAND_SAMPLE 2048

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
	 * Unless this is NULL, it is a union-find forest whose roots are their own parents.  Pairs
	 * within one group may then be left out.  emit() may merge groups.
	 */
	const uint32_t *parents;

	/* Receives each pair whose bound is within the radius, once.  It may change the array. */
	void (*emit)(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count);

	void (*report)(FlashBandSelfjoin *selfjoin, double share_done);
};

/* A scheme's own state follows this, in one piece of memory.  Its functions may run on a thread. */
typedef struct FlashBands FlashBands;
struct FlashBands
{
	const FlashBandSelfjoin *selfjoin;
	uint32_t count;
	size_t code_size;
	size_t stride; /* the bytes from one band to the next, or 0 if each is spread over the code */

	/* Gives the hashes of consecutive bands.  Rows that share a band have the same. */
	void (*hash)(const FlashBands *bands, const FlashHash *hash, uint32_t first, uint32_t count,
				 uint32_t *keys);

	/*
	 * Whether two rows may be within the radius, and this is the first band that they share.  If
	 * so, gives the estimate of their distance.
	 */
	bool (*compare)(const FlashBands *bands, uint32_t band, const FlashHash *a, const FlashHash *b,
					double *estimate);
};

/* Some of the rows that take part.  A plan estimates its cost from all pairs of these. */
typedef struct FlashBandSample
{
	uint32_t rows; /* all that take part */
	uint32_t count;
	const FlashHash *hashes[FLASH_MAX_BAND_SAMPLE];
} FlashBandSample;

/* These choose the bands with the least cost.  They return NULL if flash_join() costs less. */
extern FlashBands *flash_plan_symbol_bands(const FlashBandSelfjoin *selfjoin,
										   const FlashBandSample *sample);
extern FlashBands *flash_plan_bit_bands(const FlashBandSelfjoin *selfjoin,
										const FlashBandSample *sample);

static inline double
flash_count_pairs(uint32_t rows)
{
	return rows * (rows - 1.0) / 2;
}

#endif /* FLASH_JOIN_BANDS_H */
