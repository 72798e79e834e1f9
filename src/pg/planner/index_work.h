/*
 * index_work.h
 *	  What a search of an index costs for each row, which depends on its structure and its values.
 */
#ifndef FLASH_PLANNER_INDEX_WORK_H
#define FLASH_PLANNER_INDEX_WORK_H

#include "nodes/pathnodes.h"

#include "core/quantize/query.h"

typedef struct FlashIndexWork
{
	/* For each row of the index, in an approximate and in an exact search. */
	Cost approximate;
	Cost exact;

	/* For each row that passes a filter, if only those are looked at. */
	Cost direct;

	/* For each row that passes, in an exact search within the radius: its check, if in vain. */
	Cost wasted;

	/* Starting a search takes about as long as fetching this many rows from cached pages. */
	double setup_rows;
} FlashIndexWork;

/*
 * 'radius' is NaN if there is none, or if it is not known.  'distance' is the cost of measuring one
 * row of the table.  This may read the index's metapage.
 */
extern FlashIndexWork flash_index_work(const IndexOptInfo *index, FlashMetric metric, double radius,
									   Cost distance);

/* The share of a table's rows that lie within a radius.  Pass NaN if that is not known. */
extern Selectivity flash_radius_selectivity(FlashMetric metric, double radius, double rows);

#endif /* FLASH_PLANNER_INDEX_WORK_H */
