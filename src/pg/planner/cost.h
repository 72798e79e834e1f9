/*
 * cost.h
 *	  The cost of a search.
 *
 * Paths are costed as exact searches, by the access method's flash_cost_estimate().
 */
#ifndef FLASH_PLANNER_COST_H
#define FLASH_PLANNER_COST_H

#include "nodes/pathnodes.h"

/* How much less the path costs, before its first row, if it need not be exact. */
extern Cost flash_approximation_saving(PlannerInfo *root, const IndexPath *path);

#endif /* FLASH_PLANNER_COST_H */
