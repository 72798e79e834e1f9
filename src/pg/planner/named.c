/*
 * named.c
 *	  Chooses among a table's flash indexes, which may differ in their options and their rows.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "pg/common/compat.h"
#include "pg/planner/cost.h"
#include "pg/planner/named.h"

FlashNamedIndex flash_named_index;
uint64 flash_named_scans;

static bool
is_named(Oid index)
{
	return index == flash_named_index.index ||
		   (get_rel_relispartition(index) &&
			list_member_oid(get_partition_ancestors(index), flash_named_index.index));
}

void
flash_count_named_scan(Oid index)
{
	if (OidIsValid(flash_named_index.index) && is_named(index))
		flash_named_scans++;
}

/*
 * The planner proves a predicate from the query's conditions alone.  It takes no account of NOT
 * NULL constraints, although from PostgreSQL 17 on it drops the conditions that follow from them.
 */
static bool
has_all_rows(PlannerInfo *root, const IndexOptInfo *index)
{
	List *facts;
	ListCell *cell;

	if (index->indpred == NIL || index->predOK)
		return true;

	facts = list_copy(index->rel->baserestrictinfo);
	foreach (cell, pull_var_clause((Node *) index->indpred, 0))
		if (flash_column_is_not_null(root, index->rel, lfirst_node(Var, cell)->varattno))
		{
			NullTest *test = makeNode(NullTest);

			test->arg = lfirst(cell);
			test->nulltesttype = IS_NOT_NULL;
			test->location = -1;
			facts = lappend(facts, test);
		}
	return predicate_implied_by(index->indpred, facts, false);
}

List *
flash_usable_indexes(PlannerInfo *root, RelOptInfo *rel)
{
	bool is_held = flash_named_index.parameters != NULL && root->query_level == 1 &&
				   root->glob->boundParams == flash_named_index.parameters;
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->amcostestimate != flash_cost_estimate || !has_all_rows(root, index))
			continue;
		if (is_held && is_named(index->indexoid))
			return list_make1(index);
		indexes = lappend(indexes, index);
	}

	/* Any will do if REINDEX CONCURRENTLY has replaced the named one since it was opened. */
	return indexes;
}
