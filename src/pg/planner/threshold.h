/*
 * threshold.h
 *	  Conditions that put an upper bound on a distance, such as d < r and 1 - d > s.
 *
 * A threshold tells a search where it may end.  That may be a little beyond the last row that
 * passes, so the condition itself is still tested on each row.
 */
#ifndef FLASH_PLANNER_THRESHOLD_H
#define FLASH_PLANNER_THRESHOLD_H

#include "access/skey.h"
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "pg/planner/monotone.h"

typedef struct FlashThresholdQual
{
	Expr *clause;
	FlashMonotone function; /* of the distance */
	Expr *bound;			/* what the function is compared with */
	bool keeps_nan;			/* NaN is greater than every number, so it passes 1 - d > s */
	bool is_strict;			/* the comparison is < or > */
} FlashThresholdQual;

/*
 * Returns NULL unless the clause is an upper bound on some expression that has all of its Vars with
 * this varno.  The caller has to see whether that expression is a distance.
 */
extern FlashThresholdQual *flash_parse_threshold(Expr *clause, int varno);

static inline OpExpr *
flash_threshold_distance(const FlashThresholdQual *threshold)
{
	return castNode(OpExpr, threshold->function.argument);
}

/*
 * Sets the greatest distance that passes, or NaN if there is none, for this expression in the place
 * of the bound.  Returns false if that depends on more than constants.
 */
extern bool flash_fold_threshold(const FlashThresholdQual *threshold, Node *bound, double *radius);

/*
 * What a plan keeps of a threshold.  This is the greatest distance as a float8, or else the clause,
 * from which the executor works that out.  If the threshold's query is another expression than the
 * scan's, the executor also sees whether their values are the same.
 */
extern Expr *flash_plan_threshold(const FlashThresholdQual *threshold, bool has_same_query);

/* Prepares a list of those expressions for execution. */
extern List *flash_init_thresholds(List *expressions, PlanState *scan);

/* The least of them, or NaN if there is none.  The key is that of the scan's distance. */
extern double flash_least_threshold(List *thresholds, const ScanKeyData *key, ExprContext *context);

#endif /* FLASH_PLANNER_THRESHOLD_H */
