/*
 * ivf_probe_batch.h
 *	  Chooses the cells that each seeker of a join visits in a round.
 */
#ifndef FLASH_JOIN_IVF_PROBE_BATCH_H
#define FLASH_JOIN_IVF_PROBE_BATCH_H

#include "core/join/tiling.h"
#include "core/join/probe_round.h"

typedef struct FlashProbeBatch
{
	const FlashTiling *tiling;
	uint32_t rounds;
	uint32_t round;
	size_t words;			/* for each cell */
	uint32_t *cell_queries; /* cell by cell, a bit for each seeker */
	uint32_t *totals;		/* how many bits each cell has set */
	uint32_t *marks; /* the same words, each for all cells, so that no two threads share a line */
	FlashProbeRound *plans;
	char *spaces; /* one for each thread */
} FlashProbeBatch;

/* The arrays come from flash_alloc(). */
extern FlashProbeBatch flash_probe_batch_begin(const FlashTiling *tiling, int threads);
extern void flash_probe_batch_free(FlashProbeBatch *probes);

/* Sets the visitors of the next round from the seekers' limits, or returns false after the last. */
extern bool flash_ivf_probe_batch(FlashProbeBatch *probes, int threads);

#endif /* FLASH_JOIN_IVF_PROBE_BATCH_H */
