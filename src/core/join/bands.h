/*
 * bands.h
 *	  How a self-join cuts codes into bands, and compares the rows that share one.
 */
#ifndef FLASH_JOIN_BANDS_H
#define FLASH_JOIN_BANDS_H

#include "core/join/band_selfjoin.h"

/* The nanoseconds that it takes to sort a row by a band. */
#define FLASH_BAND_KEY_COST 25

#define FLASH_MAX_BAND_SAMPLE 2048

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
