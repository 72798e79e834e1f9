/*
 * filter_path.h
 *	  Plans how a search applies the conditions that its index cannot.
 */
#ifndef FLASH_FILTER_FILTER_PATH_H
#define FLASH_FILTER_FILTER_PATH_H

#include "nodes/plannodes.h"

#include "pg/filter/steps.h"

/*
 * The path has been costed as if its index applied the clauses.  It could then return the share
 * 'selectivity' of the table.  This adds the filter's cost and children to the path.  It
 * returns what flash_filter_plan() needs, or NIL if the search has no filter.
 */
extern List *flash_filter_path(PlannerInfo *root, CustomPath *path,
							   const FlashFilterClauses *clauses, Selectivity selectivity,
							   FlashSearchTime search);

/* The parts of a custom scan that are its filter's.  methods.h describes the first two. */
typedef struct FlashFilterPlan
{
	List *plan;
	List *expressions;
	List *children;
	List *tested; /* the RestrictInfos that the filter tests */
} FlashFilterPlan;

/*
 * 'clauses' and 'children' are those that the planner gives to PlanCustomPath.  'tested' must be
 * taken from them anew, because a partitionwise join replaces a partition's RestrictInfos by
 * copies.
 */
extern FlashFilterPlan flash_filter_plan(List *filter, List *tested, List *clauses, List *children);

#endif /* FLASH_FILTER_FILTER_PATH_H */
