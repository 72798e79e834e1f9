/*
 * popcount.h
 *	  Counts the bits in which each of 32 rows differs from a query.  May run on a thread.
 */
#ifndef FLASH_QUANTIZE_POPCOUNT_H
#define FLASH_QUANTIZE_POPCOUNT_H

#include "core/quantize/hash.h"

typedef struct FlashBitPattern
{
	uint32_t count;
	const uint32_t *words;
	const uint32_t *mask; /* the bits that count, or NULL for all */
} FlashBitPattern;

/*
 * Word w of row i is rows[w][i].  Returns a bit for each row that differs in at most 'most' bits.
 * If there is none, the counts may be too low, because long rows are not read to their ends.
 */
extern uint32_t flash_compare_bits(const FlashBitPattern *pattern,
								   const uint32_t (*rows)[FLASH_BLOCK_ROWS], int32_t most,
								   int32_t *differing);

#endif /* FLASH_QUANTIZE_POPCOUNT_H */
