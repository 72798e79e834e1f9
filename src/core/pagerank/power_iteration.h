/*
 * power_iteration.h
 *	  Computes the visits that walks from every node are expected to make, without making them.
 */
#ifndef FLASH_PAGERANK_POWER_ITERATION_H
#define FLASH_PAGERANK_POWER_ITERATION_H

#include "core/pagerank/walk.h"

/* The most by which the ranks of all nodes together may be wrong, before they are rounded. */
#define FLASH_RANK_TOLERANCE 1e-4

/*
 * Gives results as flash_walk() does, for walks that have no table of starts and want all nodes.
 * They do not depend on the seed or the number of threads.  Returns the number of iterations.
 */
extern uint64_t flash_power_iteration(FlashWalks *walks, int threads);

#endif /* FLASH_PAGERANK_POWER_ITERATION_H */
