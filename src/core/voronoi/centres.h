/*
 * centres.h
 *	  The centres of Voronoi cells, and the distances to them.  All of this may run on a thread.
 *
 * The centres are laid out like a segment's rows, with blocks if the rows have those.  Whatever a
 * query's metric, the distance to a centre is in the first of flash_cell_metrics().
 */
#ifndef FLASH_VORONOI_CENTRES_H
#define FLASH_VORONOI_CENTRES_H

#include "core/quantize/dense.h"
#include "core/segment/segment.h"

/* Has room for the operand of any query whose family has centres. */
typedef struct FlashCentreOperand
{
	uint64_t words[FLASH_MAX_WIDTH * sizeof(int16_t) / sizeof(uint64_t)];
} FlashCentreOperand;

/* The metrics that a shape's values have.  Returns their number. */
extern uint32_t flash_cell_metrics(const FlashShape *shape, FlashMetric *metrics);

/* The segment, but with the centres as its rows.  Their number is its cells. */
extern FlashSegment flash_centres(const FlashSegment *segment);

/* Brings the block of a centre up to date with its hash. */
extern void flash_note_centre(const FlashSegment *centres, uint32_t cell);

/*
 * Returns a bit for each of the first 'count' rows of a block whose key is within the limit, and
 * gives the keys of those.
 */
extern uint32_t flash_key_rows(const FlashQuery *query, const FlashSegment *segment, size_t block,
							   uint32_t count, float limit, float *keys);

/* Gives a query's distance to each centre. */
extern void flash_measure_centres(const FlashSegment *centres, const FlashQuery *query,
								  float *distances);

/* The first of the centres that are nearest to a hash. */
extern uint32_t flash_nearest_centre(const FlashSegment *centres, const FlashHash *hash);

#endif /* FLASH_VORONOI_CENTRES_H */
