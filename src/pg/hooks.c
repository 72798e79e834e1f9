/*
 * hooks.c
 *	  Attaches the plan nodes to the planner.
 *
 * The planner loads this library when it opens a table's indexes, which is before it makes any
 * path.  So a connection's first query is planned like any other, and nothing has to be preloaded.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "pg/filter/table_scan.h"
#include "pg/hooks.h"
#include "pg/planner/batch.h"
#include "pg/planner/nodes.h"
#include "pg/planner/paths.h"
#include "pg/topk/distinct.h"
#include "pg/topk/join.h"
#include "pg/topk/topk.h"

static set_rel_pathlist_hook_type next_relation_hook;
static set_join_pathlist_hook_type next_join_hook;
static create_upper_paths_hook_type next_upper_hook;

static void
add_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (next_relation_hook)
		next_relation_hook(root, rel, rti, rte);
	if (!enable_indexscan || rte->inh || IS_DUMMY_REL(rel))
		return;

	if (rel->subroot != NULL)
		flash_add_subquery_groups(root, rel);
	else if (rel->indexlist != NIL && rte->tablesample == NULL)
	{
		flash_request_group_order(root, rel);
		flash_add_scan_paths(root, rel);
	}
}

static void
add_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
			   JoinType type, JoinPathExtraData *extra)
{
	if (next_join_hook)
		next_join_hook(root, join, outer, inner, type, extra);
	if (enable_indexscan && type == JOIN_INNER)
		flash_add_join_path(root, join, outer, inner, extra);
	flash_batch_joins(root, join);
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				void *extra)
{
	if (next_upper_hook)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_ORDERED)
		flash_choose_topk_path(root, input, output);
	else if (stage == UPPERREL_FINAL)
		flash_batch_subqueries(root, output);
}

void
flash_install_planner_hooks(void)
{
	/* A parallel worker finds the methods by their names. */
	RegisterCustomScanMethods(&flash_scan_methods);
	RegisterCustomScanMethods(&flash_filter_node_methods);
	RegisterCustomScanMethods(&flash_batch_methods);
	RegisterCustomScanMethods(&flash_topk_methods);
	RegisterCustomScanMethods(&flash_distinct_methods);

	next_relation_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_relation_paths;
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = add_join_paths;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
