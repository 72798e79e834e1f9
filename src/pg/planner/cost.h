/*
 * cost.h
 *	  The cost of a search.
 *
 * Paths are costed as exact searches, by the access method's flash_cost_estimate().
 */
#ifndef FLASH_PLANNER_COST_H
#define FLASH_PLANNER_COST_H

#include "nodes/pathnodes.h"

extern void flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count,
								Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
								double *correlation, double *pages);

/* How much less the path costs, before its first row, if it need not be exact. */
extern Cost flash_approximation_saving(PlannerInfo *root, const IndexPath *path);

#endif /* FLASH_PLANNER_COST_H */
