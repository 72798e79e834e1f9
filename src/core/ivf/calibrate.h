/*
 * calibrate.h
 *	  Measures, on a segment's own rows, how far from the nearest cell a query's neighbours lie.
 *
 * A cell's centroid margin, and a neighbour's margin ratio, are
 *
 *	  margin = cos(query, nearest centroid) - cos(query, the cell's centroid)
 *	  ratio  = the margin of the neighbour's cell / the neighbour's chord to the query
 *
 * where a chord is the Euclidean distance between two directions.  If the ratio is below s as often
 * as the recall asks, then the rows of a cell can be taken to be at least margin / s away.
 * pruning.h applies that rule.
 *
 * Ratios grow with a neighbour's rank, so they are measured in three bands: for the 10 nearest of
 * all rows, of a tenth of the rows, and of a hundredth.  A fourth band is for queries that lie
 * halfway between two rows, since the rows' own neighbours may be much too close to tell anything
 * about those.
 *
 * If a narrow cluster has many cells, a query from outside it has neighbours in more of them than a
 * row has.  So the first band is raised to the ratios of rows that were pushed aside in a random
 * direction.
 *
 * None of those queries points away from the rows.  One that does has its neighbours among the
 * outliers at the edges of many cells, with ratios several times as large.  It is recognised by its
 * offset: the squared distance from its direction to the rows' mean.  If that is greater than
 * nearly every row's, the ratios are multiplied by a factor that grows with it.
 *
 * If the rows' norms differ, each metric has neighbours of its own, and so ratios of its own.
 */
#ifndef FLASH_IVF_CALIBRATE_H
#define FLASH_IVF_CALIBRATE_H

#include "core/ivf/pruning.h"
#include "core/structure/builder.h"

/*
 * The first band is measured on 10 neighbours, and is used for ranks up to 32, about halfway on a
 * logarithmic scale to the next band's 100.  Each further band serves 10 times that rank.
 */
#define FLASH_FIRST_BAND_RANK 32
#define FLASH_BAND_RATIO 10

/*
 * A safety factor for the ratios of pushed rows.  The neighbours of one such row have correlated
 * ratios, so a few rows tell little about the tail.
 */
#define FLASH_ASIDE_MARGIN 1.25F

/* The most by which an offset multiplies the ratios.  Negated images need about 3. */
#define FLASH_MAX_MARGIN_RATIO_FACTOR 6.0F

typedef struct FlashCalibration FlashCalibration;

/*
 * The first takes its queries from the segment's sample, and sets the header's offsets.  The second
 * gets every row once, in its final place.  The last sets the margin ratios, and frees the state.
 */
extern FlashCalibration *flash_calibration_start(FlashSegment *segment,
												 const FlashResources *resources);
extern void flash_calibration_add(FlashCalibration *calibration, FlashWindow window);
extern void flash_calibration_finish(FlashCalibration *calibration);

/* The factor for a query's offset, which is 1 for most queries.  May run on a thread. */
extern float flash_margin_ratio_factor(const FlashSegment *segment, const FlashHash *query);

/* The margin ratio that the share 'miss' of a band's neighbours exceed. */
extern float flash_margin_ratio(const FlashMarginRatios *ratios, uint32_t band, double miss);

/* The pruning under a metric, for a query that may miss this share of its neighbours in all. */
extern FlashPruningRule flash_pruning_rule(const FlashSegmentHeader *header, FlashMetric metric,
										   double miss);

static inline const FlashMarginRatios *
flash_margin_ratios(const FlashSegmentHeader *header, FlashMetric metric)
{
	return &header->margin_ratios[metric - FLASH_L2];
}

/* If the norms do not differ, every metric has about the order of the cosine. */
static inline bool
flash_norms_differ(const FlashSegmentHeader *header)
{
	return header->max_norm > header->min_norm * 1.02F;
}

#endif /* FLASH_IVF_CALIBRATE_H */
