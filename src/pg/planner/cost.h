/*
 * cost.h
 *	  The cost of a search.
 *
 * Paths are costed as exact searches, by the access method's flash_cost_estimate().
 */
#ifndef FLASH_PLANNER_COST_H
#define FLASH_PLANNER_COST_H

#include "nodes/pathnodes.h"

#include "pg/filter/steps.h"
#include "pg/planner/threshold.h"

extern void flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count,
								Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
								double *correlation, double *pages);

/* How much less the path costs, before its first row, if it need not be exact. */
extern Cost flash_approximation_saving(PlannerInfo *root, const IndexPath *path);

/* The time of the path's search that a list of the rows which pass its filter can save. */
extern FlashSearchTime flash_search_time(PlannerInfo *root, const IndexPath *path);

extern Selectivity flash_threshold_selectivity(PlannerInfo *root, IndexOptInfo *index,
											   const FlashThresholdQual *threshold);

/*
 * The planner takes a third of the rows to pass any comparison of an expression.  This gives the
 * thresholds on the index's distances the estimates of a radius instead, and corrects the sizes of
 * the table and of its paths.
 */
extern void flash_estimate_thresholds(PlannerInfo *root, IndexOptInfo *index);

/* The same for the size of the table as the inner side of a nested loop. */
extern void flash_estimate_join_thresholds(PlannerInfo *root, IndexOptInfo *index,
										   ParamPathInfo *parameters);

#endif /* FLASH_PLANNER_COST_H */
