/*
 * cost.c
 *	  Tells the planner when the index may be used, and what that costs.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "index/am.h"
#include "index/compat.h"

/* A signature is scanned in about this share of the time of an operator. */
#define SIGNATURE_COST 0.05

/* The rows that are checked before the first can be returned. */
#define STARTUP_CHECKS 4

/* Finite, so that the planner's arithmetic stays meaningful; far above disable_cost. */
#define PROHIBITIVE_COST 1e30

/* The planner turns min(x) into ORDER BY x LIMIT 1, and leaves no other mark than this name. */
static bool
computes_minimum(const Query *query)
{
	const TargetEntry *first =
		list_length(query->targetList) == 1 ? linitial(query->targetList) : NULL;

	return first && first->resname && strcmp(first->resname, "agg_target") == 0;
}

/* Whether rows leave a window in the order of the scan, so that the LIMIT ends the scan too. */
static bool
window_keeps_order(const PlannerInfo *root)
{
	List *windows = root->parse->windowClause;

	return list_length(windows) == 1 &&
		   linitial_node(WindowClause, windows)->partitionClause == NIL &&
		   (root->sort_pathkeys == NIL ||
			linitial(root->sort_pathkeys) == linitial(root->query_pathkeys));
}

/*
 * A scan may miss a near row and return it last.  That is what a search for the first few rows
 * accepts, but it would make a complete ordering, a minimum or a grouping wrong.
 */
static bool
wants_first_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 &&
		   (query->hasWindowFuncs ? window_keeps_order(root) : query->sortClause != NIL) &&
		   !query->hasAggs && query->groupClause == NIL && query->distinctClause == NIL &&
		   !computes_minimum(query);
}

void
flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
					Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	QualCost distance;
	Cost check;

	*correlation = 0;
	*pages = index->pages;
	*selectivity =
		clauselist_selectivity(root, index->indpred, (int) index->rel->relid, JOIN_INNER, NULL);

	if (list_length(path->indexorderbys) != 1 || !wants_first_rows(root))
	{
		*startup_cost = *total_cost = PROHIBITIVE_COST;
		flash_disable_path(&path->path);
		return;
	}

	/* Every row is checked against the heap, whether or not it then passes the query's filter. */
	cost_qual_eval(&distance, path->indexorderbys, root);
	check = cpu_index_tuple_cost + cpu_tuple_cost + distance.per_tuple;

	*startup_cost = distance.startup + index->tuples * SIGNATURE_COST * cpu_operator_cost +
					STARTUP_CHECKS * (check + seq_page_cost);
	*total_cost = *startup_cost + index->tuples * check + index->pages * seq_page_cost;
}

static set_rel_pathlist_hook_type next_hook;

/*
 * Adds paths for the distance alone in ORDER BY distance, id, for an incremental sort to finish.
 * PostgreSQL 17 does so itself, but not if the second key is a distance too.
 */
static void
add_prefix_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	List *all_keys = root->query_pathkeys;
	List *all_indexes = rel->indexlist;
	List *ours = NIL;
	ListCell *cell;

	if (next_hook)
		next_hook(root, rel, rti, rte);
	if (list_length(all_keys) < 2 || rte->inh || rte->tablesample || IS_DUMMY_REL(rel))
		return;

	foreach (cell, all_indexes)
		if (lfirst_node(IndexOptInfo, cell)->amcostestimate == flash_cost_estimate)
			ours = lappend(ours, lfirst(cell));

	root->query_pathkeys = list_make1(linitial(all_keys));
	rel->indexlist = ours;
	create_index_paths(root, rel);
	root->query_pathkeys = all_keys;
	rel->indexlist = all_indexes;
}

void
flash_install_planner_hook(void)
{
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_prefix_paths;
}
