/*
 * numbering.h
 *	  Numbers the ids in a list of edges consecutively from 0, in ascending order.
 */
#ifndef FLASH_PAGERANK_NUMBERING_H
#define FLASH_PAGERANK_NUMBERING_H

#include "core/pagerank/edges.h"

#define FLASH_NO_NUMBER UINT32_MAX

typedef struct FlashNumbered FlashNumbered;

typedef struct FlashNumbering
{
	uint32_t count;
	int64_t *ids; /* by number */

	FlashNumbered *table; /* a hash table of the ids */
	size_t mask;
} FlashNumbering;

/* Numbers the distinct sources, and the targets too if asked.  The list must not be empty. */
extern FlashNumbering flash_number(const FlashEdges *edges, bool with_targets, int threads);

/* Replaces ids by their numbers, or by FLASH_NO_NUMBER.  May run on any thread. */
extern void flash_look_up_numbers(const FlashNumbering *numbering, int64_t *ids, size_t count);

#endif /* FLASH_PAGERANK_NUMBERING_H */
