/*
 * ivf_probe_batch.h
 *	  Chooses the cells that each query of a join probes in a round, on the CPU.
 */
#ifndef FLASH_JOIN_IVF_PROBE_BATCH_H
#define FLASH_JOIN_IVF_PROBE_BATCH_H

#include "core/join/probe_round.h"
#include "core/join/tiling.h"

typedef struct FlashProbeBatch
{
	const FlashTiling *tiling;
	uint32_t rounds;
	uint32_t round;
	size_t words;			/* in a bitmap of the queries */
	uint32_t *cell_queries; /* for each cell, a bitmap of the queries that probe it */
	uint32_t *totals;		/* how many bits each cell has set */
	uint32_t *marks;		/* transposed, so that threads write to different cache lines */
	FlashProbeRound *plans;
	char *spaces; /* one for each thread */
} FlashProbeBatch;

/* The arrays come from flash_alloc(). */
extern FlashProbeBatch flash_probe_batch_begin(const FlashTiling *tiling, int threads);
extern void flash_probe_batch_free(FlashProbeBatch *probes);

/* Fills cell_queries for the next round from the current limits.  Returns false after the last. */
extern bool flash_ivf_probe_batch(FlashProbeBatch *probes, int threads);

#endif /* FLASH_JOIN_IVF_PROBE_BATCH_H */
