/*
 * index_work.c
 *	  Turns the estimate of an index's search structure into the planner's costs.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "core/build/derive.h"
#include "core/structure/registry.h"
#include "pg/planner/index_work.h"
#include "pg/storage/page.h"
#include "pg/types/column.h"

/* The time of an operator, in the unit of core/structure/request.h. */
#define OPERATOR_TIME 40

/*
 * In operators' times, for each row of dense vectors: in an approximate search, an exact one, and a
 * direct pass.  These are taken to hold for every structure, and for bits and multi-vector rows
 * too.
 */
#define DENSE_APPROXIMATE_TIME 0.05
#define DENSE_EXACT_TIME 0.5
#define DENSE_DIRECT_TIME 2

/*
 * A search gains nothing among fewer rows than these.  Those of inverted lists are short, and so
 * are quickly measured.  Without features, a few hundred that are far must all be fetched.
 */
#define LEAST_LISTED_ROWS 160
#define LEAST_CHECKED_ROWS 70
#define LEAST_HASHED_ROWS 300

/* A filter's bitmap is cleared and read for so many rows in the time of fetching one. */
#define BITMAP_ROWS 20000

/*
 * A radius is usually chosen so that few rows are within it, however large the table.  Expecting
 * more would make a sequential scan look like the quickest way to the first of them.
 */
#define USUAL_SELECTIVITY 1e-4
#define MOST_USUAL_ROWS 4

/* Only the cosine and the distances of sets have a scale that does not depend on the data. */
Selectivity
flash_radius_selectivity(FlashMetric metric, double radius, double rows)
{
	Selectivity usual = Min(USUAL_SELECTIVITY, MOST_USUAL_ROWS / Max(rows, 1));

	if (radius == INFINITY || metric == FLASH_COSINE || flash_is_set_metric(metric))
		return Max(usual, flash_share_within(radius));
	return usual;
}

/* The header of one segment with the index's rows, as far as the metapage tells. */
static FlashSegmentHeader
likely_header(const FlashMeta *meta, double tuples)
{
	FlashSegmentOptions options = flash_segment_options(meta);
	uint32 rows = (uint32) Min(Max(tuples, 1), FLASH_MAX_LIST_ROWS);
	FlashFeatureTotals features = {0};

	if (meta->keeps_features)
	{
		double mean = (double) meta->tally.features / (double) Max(meta->tally.values, 1);

		features.count = (uint64) (mean * rows);
		features.parts = (uint32) Min((uint64) flash_set_parts((uint32) mean) * rows, UINT32_MAX);
		features.size = (uint64) rows * sizeof(FlashFeatures) + features.count * sizeof(uint32);
	}
	return flash_plan_segment(&options, rows, features);
}

static double
least_rows(const FlashSegmentHeader *header)
{
	if (flash_is_list_shape(&header->shape))
		return LEAST_LISTED_ROWS;
	return flash_has_features(header) ? LEAST_CHECKED_ROWS : LEAST_HASHED_ROWS;
}

static FlashIndexWork
structure_work(const FlashSegmentHeader *header, FlashMetric metric, double radius, Cost distance)
{
	FlashEstimate estimate = flash_structure(header)->estimate(header, metric, radius);
	Cost unit = cpu_operator_cost / OPERATOR_TIME;
	Cost check = flash_has_features(header) ? flash_check_cost(header) * unit : distance;
	Cost for_top = estimate.checked_for_top * check;

	return (FlashIndexWork){
		.approximate = estimate.search * unit + for_top,
		.exact = estimate.search * unit + for_top,
		.direct = estimate.direct * unit + for_top,
		.wasted = (estimate.checked_in_radius - estimate.checked_for_top) * check,
		.setup_rows = least_rows(header) + (double) header->rows / BITMAP_ROWS,
	};
}

FlashIndexWork
flash_index_work(const IndexOptInfo *index, FlashMetric metric, double radius, Cost distance)
{
	Relation relation = index_open(index->indexoid, NoLock);
	FlashIndexWork work = {DENSE_APPROXIMATE_TIME * cpu_operator_cost,
						   DENSE_EXACT_TIME * cpu_operator_cost,
						   DENSE_DIRECT_TIME * cpu_operator_cost};

	if (flash_is_listable_kind(flash_column_type(relation)->kind))
	{
		FlashMeta meta = flash_read_meta(relation);
		FlashSegmentHeader header = likely_header(&meta, index->tuples);

		work = structure_work(&header, metric, radius, distance);
	}
	index_close(relation, NoLock);
	return work;
}
