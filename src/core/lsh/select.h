/*
 * select.h
 *	  The select stage: picks the rows that were gathered most often (count-based k-selection).
 */
#ifndef FLASH_LSH_SELECT_H
#define FLASH_LSH_SELECT_H

#include "core/structure/request.h"

/* Greater counts rank as this one. */
#define FLASH_MAX_COUNT 255

/*
 * FLASH_SELECT_COUNT counts exactly.  FLASH_SELECT_LOSSY counts in a Misra-Gries summary of fixed
 * size, split into stripes by the rows' hashes.  When a row finds its stripe full, it and all rows
 * in the stripe lose one count.
 */
#define FLASH_STRIPE_TALLIES 8

static inline uint32_t
flash_lossy_stripes(size_t wanted)
{
	return (uint32_t) wanted * 2;
}

/*
 * Overwrites the gathered rows with the 'wanted' most frequent of them, each once and in no
 * particular order, and returns how many that is.  Of rows with equal counts, those with the least
 * flash_mix32() are taken, which favours no part of the segment.
 *
 * Sets *cut to 1 more than the greatest count that a row left out can have had; 1 if none was.
 */
extern size_t flash_select(FlashSelection selection, uint32_t *rows, size_t count, size_t wanted,
						   uint32_t *cut);

#endif /* FLASH_LSH_SELECT_H */
