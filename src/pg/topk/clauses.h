/*
 * clauses.h
 *	  What a query's ORDER BY and LIMIT ask for.
 */
#ifndef FLASH_TOPK_CLAUSES_H
#define FLASH_TOPK_CLAUSES_H

#include "nodes/pathnodes.h"

/*
 * Whether the query has an ORDER BY and a LIMIT, and needs no more rows than the LIMIT and the
 * OFFSET say.  Those are rows of its result, after any grouping.
 */
extern bool flash_takes_first_rows(const PlannerInfo *root);

/* Whether the query has aggregates, GROUP BY, HAVING or DISTINCT. */
extern bool flash_has_groups(const PlannerInfo *root);

/* The value of a LIMIT or an OFFSET, or 'otherwise' if it is absent or not known yet. */
extern double flash_row_count(const Node *clause, double otherwise);

/* The SortGroupClauses without the redundant ones, such as a column that WHERE holds constant. */
extern List *flash_effective_sort_clauses(PlannerInfo *root, List *clauses);

#endif /* FLASH_TOPK_CLAUSES_H */
