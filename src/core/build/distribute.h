/*
 * distribute.h
 *	  Moves each row into the window that has its final place, in place and in sequence.
 */
#ifndef FLASH_BUILD_DISTRIBUTE_H
#define FLASH_BUILD_DISTRIBUTE_H

#include "core/build/observer.h"

typedef struct FlashDistributionLimits
{
	uint32_t window_rows;
	uint32_t streams; /* at least 2 */
	int threads;
} FlashDistributionLimits;

/*
 * places[i] is the final place of row i, and moves with the row.  Afterwards i and places[i] have
 * the same quotient by 'window_rows'.
 *
 * One pass reads and writes each row once, in at most 'streams' ascending runs that advance
 * together.  If the windows are more than that, it takes several passes.
 */
extern void flash_distribute_rows(const FlashSegment *segment, uint32_t *places,
								  FlashDistributionLimits limits, const FlashObserver *observer);

#endif /* FLASH_BUILD_DISTRIBUTE_H */
