/*
 * clauses.c
 *	  Reads a query's ORDER BY and LIMIT.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "pg/topk/clauses.h"

/* The nodes evaluate it too, and must get the value that the Limit gets. */
static bool
is_repeatable(Node *expression)
{
	return !contain_volatile_functions(expression) && !contain_subplans(expression);
}

bool
flash_takes_first_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;
	Node *limit = query->limitCount;

	return limit != NULL && !(IsA(limit, Const) && ((Const *) limit)->constisnull) &&
		   query->limitOption != LIMIT_OPTION_WITH_TIES && root->sort_pathkeys != NIL &&
		   query->setOperations == NULL && !query->hasTargetSRFs && root->rowMarks == NIL &&
		   is_repeatable(limit) && is_repeatable(query->limitOffset);
}

bool
flash_has_groups(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   root->hasHavingQual || query->distinctClause != NIL;
}

double
flash_row_count(const Node *clause, double otherwise)
{
	const Const *count = (const Const *) clause;

	if (clause == NULL || !IsA(clause, Const) || count->constisnull)
		return otherwise;
	return (double) Max(0, DatumGetInt64(count->constvalue));
}

List *
flash_effective_sort_clauses(PlannerInfo *root, List *clauses)
{
	List *effective = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		if (make_pathkeys_for_sortclauses(root, list_make1(lfirst(cell)), root->processed_tlist))
			effective = lappend(effective, lfirst(cell));
	return effective;
}
