/*
 * match.h
 *	  Finds the parts of a query that a flash index can answer.
 */
#ifndef FLASH_PLANNER_MATCH_H
#define FLASH_PLANNER_MATCH_H

#include "nodes/pathnodes.h"

#include "pg/filter/clauses.h"
#include "pg/planner/threshold.h"

/*
 * Returns an IndexClause for each RestrictInfo that the index can apply.  Each has one qual, with
 * the indexed value on its left: an OpExpr, a ScalarArrayOpExpr or a NullTest.  The caller has to
 * see to row-level security.
 */
extern List *flash_match_conditions(PlannerInfo *root, IndexOptInfo *index, List *clauses);

/* How a search with those conditions applies the table's clauses that do not need a distance. */
extern FlashFilterClauses flash_match_filter(PlannerInfo *root, IndexOptInfo *index,
											 List *conditions);

static inline Expr *
flash_condition(const IndexClause *clause)
{
	return linitial_node(RestrictInfo, clause->indexquals)->clause;
}

/* The condition value <@> ball that a clause comes to, or NULL if it is a filter. */
static inline OpExpr *
flash_radius_condition(const IndexClause *clause)
{
	Expr *condition = flash_condition(clause);

	return clause->indexcol == 0 && IsA(condition, OpExpr) ? (OpExpr *) condition : NULL;
}

/*
 * The distance by which the index can give the order of a sort key, as the query has it, or NULL if
 * there is none.  The key is that distance or a monotone function of it, with the nearest rows
 * first.
 */
extern OpExpr *flash_match_ordering(PlannerInfo *root, IndexOptInfo *index, PathKey *key);

/* The same for one expression of the key, whose query may come from other tables. */
extern OpExpr *flash_match_sort_expression(PlannerInfo *root, IndexOptInfo *index, PathKey *key,
										   Expr *expression);

extern FlashMetric flash_ordering_metric(IndexOptInfo *index, OpExpr *ordering);

/* The operand of such a distance that is not the indexed value. */
extern Expr *flash_ordering_query(IndexOptInfo *index, OpExpr *ordering);

/* Whether a radius condition limits that distance, as far as can be told before execution. */
extern bool flash_radius_limits_ordering(IndexOptInfo *index, OpExpr *radius, OpExpr *ordering);

/*
 * Returns NULL unless the clause is a threshold on a distance that the index has.  If an ordering
 * is given, it must limit that one, as far as can be told before execution.
 */
extern FlashThresholdQual *flash_match_threshold(PlannerInfo *root, IndexOptInfo *index,
												 OpExpr *ordering, RestrictInfo *rinfo);

/* Whether two distances have one expression for their queries. */
extern bool flash_have_same_query(IndexOptInfo *index, OpExpr *a, OpExpr *b);

#endif /* FLASH_PLANNER_MATCH_H */
