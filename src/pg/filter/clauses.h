/*
 * clauses.h
 *	  Sorts a table's clauses by how a search applies them, and sees to row-level security.
 */
#ifndef FLASH_FILTER_CLAUSES_H
#define FLASH_FILTER_CLAUSES_H

#include "nodes/pathnodes.h"

/* Lists of a table's RestrictInfos.  Each list is a part of the one before it. */
typedef struct FlashFilterClauses
{
	List *tested;	 /* all that can be tested on a row before its distance, and more than once */
	List *unapplied; /* those that the index does not apply */
	List *policies;	 /* those of row-level security: a row that fails one must be no candidate */

	/*
	 * Whether every row that a policy hides can be left out before any distance is looked at.  If
	 * not, the index must not be used: the number of hidden rows that a search passed over would
	 * tell how near they are to the query.  If so, it may apply any condition, leakproof or not.
	 */
	bool is_safe;
} FlashFilterClauses;

/*
 * 'applied' are the RestrictInfos that the index applies to its filter columns, and 'measured' are
 * those that need the distance.
 */
extern FlashFilterClauses flash_filter_clauses(PlannerInfo *root, const IndexOptInfo *index,
											   List *applied, List *measured);

/* Whether the rows that pass a filter can be listed, which needs a table of the heap method. */
extern bool flash_can_prefilter(PlannerInfo *root, const RelOptInfo *rel);

/* Whether an expression may be put in two places of a plan, and has the same value in both. */
extern bool flash_can_duplicate(PlannerInfo *root, Node *expression);

/* The planner treats such a clause as a one-time filter, unless it comes from a policy. */
extern bool flash_is_one_time_filter(const RestrictInfo *rinfo);

#endif /* FLASH_FILTER_CLAUSES_H */
