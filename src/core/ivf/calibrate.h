/*
 * calibrate.h
 *	  Measures, on a segment's own rows, how far from the nearest cell a query's neighbours stray.
 *
 * A cell's lag is by how much its cosine with the query falls short of the nearest cell's.  A
 * neighbour's stray is its cell's lag, over its own chord to the query.  If strays are below s as
 * often as the recall asks, then the rows of a cell are no nearer than its lag over s.
 *
 * Strays grow with a neighbour's rank, so they are measured in bands: for the 10 nearest of all
 * rows, of a tenth of them, and of a hundredth.  They are also measured for queries that lie
 * between the rows, where the rows' own neighbours may be much too close to tell anything.
 *
 * In a cluster that is narrow and has many cells, a query from outside it finds neighbours in more
 * of them than a row does.  So the first band is raised to the strays of rows pushed aside.
 *
 * Few rows are in small clusters far from all else, so pruning.h has a rule for queries there.
 *
 * None of those queries points away from the rows.  One that does has its neighbours among the odd
 * rows at the edges of many cells, and they stray several times as far.  It is known by its offset:
 * the squared distance from its direction to the rows' mean.  If that is greater than nearly every
 * row's, the strays are multiplied by a factor that grows with it.
 *
 * Where weights differ, each metric has neighbours of its own, and so strays of its own.
 */
#ifndef FLASH_BUILD_CALIBRATE_H
#define FLASH_BUILD_CALIBRATE_H

#include "core/segment/segment.h"
#include "core/ivf/pruning.h"

/* The first band is good for neighbours up to this rank, and each other for so many times more. */
#define FLASH_FIRST_BAND_RANK 32
#define FLASH_BAND_RATIO 10

/* A pushed row's neighbours stray all together, so a few such rows tell little about the tail. */
#define FLASH_ASIDE_MARGIN 1.25F

/* The most by which an offset multiplies the strays.  Negated pictures need about 3. */
#define FLASH_MAX_MARGIN_RATIO_FACTOR 6.0F

/* Sets the header's strays and offsets.  The rows are sorted by cell. */
extern void flash_calibrate(FlashSegment *segment, int threads);

/* What a query's offset multiplies the strays by: 1 for most.  May run on a thread. */
extern float flash_margin_ratio_factor(const FlashSegment *segment, const FlashHash *query);

/* The stray that a share 'miss' of a band's neighbours exceed. */
extern float flash_margin_ratio(const FlashMarginRatios *strays, uint32_t band, double miss);

/* The pruning under a metric, for a query that may miss this share of its neighbours in all. */
extern FlashPruningRule flash_pruning_rule(const FlashSegmentHeader *header, FlashMetric metric,
										   double miss);

static inline const FlashMarginRatios *
flash_margin_ratios(const FlashSegmentHeader *header, FlashMetric metric)
{
	return &header->margin_ratios[metric - FLASH_L2];
}

/* If not, every metric has about the order of the cosine. */
static inline bool
flash_norms_differ(const FlashSegmentHeader *header)
{
	return header->max_norm > header->min_norm * 1.02F;
}

#endif /* FLASH_BUILD_CALIBRATE_H */
