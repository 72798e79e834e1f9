/*
 * bit_scan.h
 *	  The scan stage for bit vectors.  Their blocks give the final keys, so no row is refined.
 */
#ifndef FLASH_STRUCTURE_BIT_SCAN_H
#define FLASH_STRUCTURE_BIT_SCAN_H

#include "core/structure/block_runs.h"

/* The last run prefetches the first of the following blocks.  May run on a thread. */
extern void flash_scan_bits(const FlashRequest *request, const FlashVisit *visit,
							FlashBlockRange following, FlashTopK *best);

#endif /* FLASH_STRUCTURE_BIT_SCAN_H */
