/*
 * calibrate.h
 *	  Measures, on a segment's own rows, how far from the nearest centre a query's neighbours lie.
 *
 * This follows ivf/calibrate.h, and also has bands of ranks.  Here
 *
 *	  margin = the query's distance to a cell's centre - its distance to the nearest centre
 *	  weight = the fourth root of the cell's place among all cells, in the order of their margins
 *	  ratio  = the margin * the weight of a neighbour's cell / the square root of its key
 *
 * The square root is there because each coordinate in which a neighbour differs adds to the margin
 * or takes from it, as in a random walk.  The weight keeps a query that is about as far from many
 * centres from reading them all.  On embeddings, that saves a third of the rows at one recall.
 *
 * Nothing is assumed of neighbours that are farther than those that were measured.  So each band
 * has a reach, and a query whose limit is beyond that takes a higher band, or in the end a full
 * scan.  The rows with the farthest neighbours are also measured by themselves, because a table in
 * which most rows have near-copies would otherwise tell nothing about a new value.
 *
 * A query that is farther from its nearest centre than the rows are is unlike them.  It never takes
 * the first band, and if it is much farther it scans all rows.  Under the Jaccard distance it
 * always does, because margins say little about the neighbours of a query with more ones than the
 * rows.
 */
#ifndef FLASH_VORONOI_CALIBRATE_H
#define FLASH_VORONOI_CALIBRATE_H

#include "core/structure/builder.h"

typedef struct FlashVoronoiCalibration FlashVoronoiCalibration;

/* The nearest cell has the place 1. */
static inline float
flash_cell_weight(float place)
{
	return sqrtf(sqrtf(place));
}

/*
 * The first copies its queries from the rows.  The second gets every row once, in its final place.
 * The last sets the header's margin ratios and reaches, and frees the state.
 */
extern FlashVoronoiCalibration *flash_voronoi_calibration_start(FlashSegment *segment,
																const FlashResources *resources);
extern void flash_voronoi_calibration_add(FlashVoronoiCalibration *calibration, FlashWindow window);
extern void flash_voronoi_calibration_finish(FlashVoronoiCalibration *calibration);

/*
 * The margin ratio for the neighbours up to this rank and this key, of a query that is 'least' from
 * its nearest centre.  It is infinite if none was measured.  May run on a thread.
 */
extern float flash_voronoi_ratio(const FlashSegmentHeader *header, const FlashQuery *query,
								 float least, float rank, float limit);

#endif /* FLASH_VORONOI_CALIBRATE_H */
