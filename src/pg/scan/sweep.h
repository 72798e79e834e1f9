/*
 * sweep.h
 *	  Gives all rows of some kind that a search's sources have left, without regard to distance.
 *
 * The rows come source by source, in about the order of the heap, and count as offered.  So the
 * sources must offer no other rows until the sweep is over, but they may get a new list.
 */
#ifndef FLASH_SCAN_SWEEP_H
#define FLASH_SCAN_SWEEP_H

#include "core/quantize/query.h"
#include "pg/scan/source.h"

/* Which rows a sweep gives.  The last two may be combined. */
#define FLASH_SWEEP_NULLS 1		/* those whose value is NULL */
#define FLASH_SWEEP_VALUES 2	/* all the others */
#define FLASH_SWEEP_ZERO 4		/* those whose norm is 0 */
#define FLASH_SWEEP_UNBOUNDED 8 /* those that flash_bounds_cover() rejects */

typedef struct FlashSweep FlashSweep;

/*
 * It takes about 'memory' bytes, and a bit for each row of a segment.  Only FLASH_SWEEP_UNBOUNDED
 * needs the query, whose own norm must have bounds.
 */
extern FlashSweep *flash_sweep_begin(FlashSources *sources, int kinds, const FlashQuery *query,
									 size_t memory);
extern bool flash_sweep_next(FlashSweep *sweep, ItemPointer tid);
extern void flash_sweep_end(FlashSweep *sweep);

#endif /* FLASH_SCAN_SWEEP_H */
