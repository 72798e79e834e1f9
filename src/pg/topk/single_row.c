/*
 * single_row.c
 *	  Proves that part of a query has at most one row.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "pg/topk/join.h"

static bool
query_is_single_row(PlannerInfo *root)
{
	const Query *query = root->parse;
	Const *limit = (Const *) query->limitCount;

	if (limit != NULL && IsA(limit, Const) && !limit->constisnull &&
		DatumGetInt64(limit->constvalue) <= 1 && query->limitOption != LIMIT_OPTION_WITH_TIES)
		return true;
	if (query->commandType != CMD_SELECT || query->setOperations != NULL || query->hasTargetSRFs ||
		query->groupingSets != NIL)
		return false;
	if (query->hasAggs && query->groupClause == NIL)
		return true;

	/* A query without FROM is planned before its tables are counted. */
	if (root->all_baserels == NULL)
		return list_length(query->rtable) == 1 &&
			   linitial_node(RangeTblEntry, query->rtable)->rtekind == RTE_RESULT;
	return flash_is_single_row(root, root->all_baserels);
}

/* Returns NULL for a CTE that refers to itself, and so has no plan yet. */
static PlannerInfo *
cte_root(PlannerInfo *root, const RangeTblEntry *entry)
{
	ListCell *cte;
	ListCell *plan;

	for (Index level = 0; level < entry->ctelevelsup; level++)
		root = root->parent_root;
	forboth (cte, root->parse->cteList, plan, root->cte_plan_ids)
		if (strcmp(lfirst_node(CommonTableExpr, cte)->ctename, entry->ctename) == 0 &&
			lfirst_int(plan) > 0)
			return list_nth(root->glob->subroots, lfirst_int(plan) - 1);
	return NULL;
}

static bool
table_is_single_row(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	PlannerInfo *subquery;

	switch (entry->rtekind)
	{
		case RTE_RELATION:
			return relation_has_unique_index_for(root, rel, NIL, NIL, NIL);
		case RTE_SUBQUERY:
		case RTE_CTE:
			subquery = entry->rtekind == RTE_CTE ? cte_root(root, entry) : rel->subroot;
			return subquery != NULL && query_is_single_row(subquery);
		case RTE_FUNCTION:
			return !expression_returns_set((Node *) entry->functions);
		case RTE_VALUES:
			return list_length(entry->values_lists) == 1;
		case RTE_RESULT:
			return true;
		default:
			return false;
	}
}

bool
flash_is_single_row(PlannerInfo *root, Relids relids)
{
	ListCell *cell;

	/* A full join of two single rows may have two. */
	foreach (cell, root->join_info_list)
	{
		SpecialJoinInfo *join = lfirst_node(SpecialJoinInfo, cell);

		if (join->jointype == JOIN_FULL && bms_overlap(join->syn_lefthand, relids))
			return false;
	}

	/* Outer joins have numbers among the tables' too. */
	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
		if (bms_is_member(relid, root->all_baserels) &&
			!table_is_single_row(root, find_base_rel(root, relid)))
			return false;
	return true;
}
