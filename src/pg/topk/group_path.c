/*
 * group_path.c
 *	  Makes the path that gives a query's groups in the order of their nearest rows.
 *
 * A FlashDistinct takes the first row of each group from a search.  That is all that a DISTINCT
 * needs.  For a GROUP BY, an ordinary aggregation follows, whose groups then have one row each.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "pg/topk/distinct.h"
#include "pg/topk/grouping.h"
#include "pg/topk/search_path.h"
#include "pg/topk/sort_keys.h"
#include "pg/topk/topk.h"

/* A path's custom_private has the bounds after the elements that the plan has too. */
#define PATH_BOUNDS (FLASH_DISTINCT_SKIPS + 1)

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	Plan *input = linitial(children);
	List *private = path->custom_private;

	plan->scan.plan.targetlist = targets;
	plan->custom_plans = children;
	plan->custom_exprs = list_nth(private, PATH_BOUNDS);
	plan->custom_private =
		list_make4(flash_make_sort_keys(list_nth(private, FLASH_DISTINCT_KEYS), input),
				   flash_make_sort_keys(list_nth(private, FLASH_DISTINCT_ORDER), input),
				   flash_make_sort_keys(list_nth(private, FLASH_DISTINCT_BY_GROUP), input),
				   list_nth(private, FLASH_DISTINCT_SKIPS));
	plan->custom_scan_tlist = copyObject(input->targetlist);
	plan->methods = &flash_distinct_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {"FlashDistinct", make_plan};

bool
flash_is_group_path(const Path *path)
{
	if (IsA(path, ProjectionPath))
		path = ((const ProjectionPath *) path)->subpath;
	if (IsA(path, AggPath))
		path = ((const AggPath *) path)->subpath;
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods;
}

/* The planner leaves out the keys of a GROUP BY that are constant, or that follow from others. */
static List *
keys_in_target(List *keys, const PathTarget *target)
{
	List *present = NIL;

	for (int i = 0; i < list_length(target->exprs); i++)
	{
		SortGroupClause *key =
			get_sortgroupref_clause_noerr(get_pathtarget_sortgroupref(target, i), keys);

		if (key != NULL)
			present = lappend(present, key);
	}
	return present;
}

/* Whether the statistics have seen a NULL in the column, and no condition rejects it. */
static bool
expects_nulls(PlannerInfo *root, Var *column)
{
	NullTest *test = makeNode(NullTest);
	VariableStatData statistics;
	bool has_nulls;

	examine_variable(root, (Node *) column, 0, &statistics);
	has_nulls = HeapTupleIsValid(statistics.statsTuple) &&
				((Form_pg_statistic) GETSTRUCT(statistics.statsTuple))->stanullfrac > 0;
	ReleaseVariableStats(statistics);

	test->arg = (Expr *) column;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return has_nulls &&
		   !predicate_implied_by(list_make1(test),
								 find_base_rel(root, column->varno)->baserestrictinfo, false);
}

/* Whether it is likely that the search has to be read to its end. */
static bool
reads_all_rows(PlannerInfo *root, const FlashGrouping *grouping, double groups)
{
	ListCell *cell;

	if (grouping->skips & FLASH_SKIPS_NULL)
		foreach (cell, pull_var_clause((Node *) grouping->first->expr, PVC_RECURSE_PLACEHOLDERS))
			if (expects_nulls(root, lfirst(cell)))
				return true;
	return grouping->has_other_conditions || (grouping->bounds == NIL && grouping->limit >= groups);
}

/*
 * How many rows are read for each group that is returned.  It is the size of a group if its rows
 * lie together, as they do if the distance is a key, and one if the groups are unrelated to the
 * distance.  No statistics tell which, so this takes the geometric mean.  That holds only for the
 * first half of the groups, because the last ones are slow to appear.
 */
static double
rows_per_group(const FlashGrouping *grouping, double rows, double groups)
{
	bool wants_few = 2 * Max(FLASH_USUAL_ROWS, grouping->limit) <= groups;

	return wants_few && grouping->picking != NIL ? sqrt(rows / groups) : rows / groups;
}

static Path *
make_distinct_path(PlannerInfo *root, RelOptInfo *rel, const FlashGrouping *grouping, List *keys,
				   Path *input)
{
	CustomPath *path = makeNode(CustomPath);
	double groups = estimate_num_groups(root, get_sortgrouplist_exprs(keys, root->processed_tlist),
										input->rows, NULL, NULL);

	path->path = *input;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.parallel_safe = false; /* processes might not agree on a group's first row */
	path->path.total_cost += input->rows * list_length(keys) * cpu_operator_cost;
	if (reads_all_rows(root, grouping, groups))
		path->path.startup_cost = path->path.total_cost;
	else
		path->path.total_cost = flash_cost_of_first(
			&path->path, groups * rows_per_group(grouping, input->rows, groups));
	path->path.rows = groups;
	path->custom_paths = list_make1(input);
	path->custom_private =
		list_make5(keys, grouping->order, list_concat_copy(keys, grouping->picking),
				   makeInteger(grouping->skips), grouping->bounds);
	path->methods = &path_methods;
	return &path->path;
}

Path *
flash_group_path(PlannerInfo *root, RelOptInfo *rel, const FlashGrouping *grouping, Cost *saving)
{
	RelOptInfo *joined = flash_joined_relation(root);
	FlashOrderedSearch search =
		flash_cheapest_search(root, joined->pathlist, Max(FLASH_USUAL_ROWS, grouping->limit));
	List *pathkeys = search.exact != NULL ? flash_grouping_pathkeys(root, grouping) : NIL;
	List *keys = keys_in_target(grouping->keys, joined->reltarget);
	Path *path = search.exact;

	if (pathkeys == NIL || linitial(pathkeys) != linitial(path->pathkeys) || keys == NIL)
		return NULL;

	if (saving != NULL && grouping->picking == NIL)
	{
		path = search.approximate;
		*saving = search.saving;
	}
	path = flash_project(root, joined, path, grouping->columns);
	if (!pathkeys_contained_in(pathkeys, path->pathkeys))
		path = (Path *) create_incremental_sort_path(root, rel, path, pathkeys, 1, -1);
	path = make_distinct_path(root, rel, grouping, keys, path);

	if (root->parse->groupClause == NIL)
		return path;
	return (Path *) create_agg_path(root, rel, path, root->upper_targets[UPPERREL_GROUP_AGG],
									AGG_SORTED, AGGSPLIT_SIMPLE, keys,
									(List *) root->parse->havingQual, NULL, path->rows);
}

/* The search is exact, because the conditions and joins of the outer query come between. */
void
flash_add_subquery_groups(PlannerInfo *root, RelOptInfo *rel)
{
	PlannerInfo *subroot = rel->subroot;
	FlashGrouping *grouping = flash_find_grouping(subroot);
	SubqueryScanPath *scan;
	RelOptInfo *final;
	Path *groups;

	if (grouping == NULL || grouping->outer_column == NULL ||
		grouping->outer_column->varno != rel->relid || !flash_reads_indexed_table(subroot) ||
		!IsA(linitial(rel->pathlist), SubqueryScanPath))
		return;

	flash_add_group_bounds(grouping, extract_actual_clauses(rel->baserestrictinfo, false),
						   (Expr *) grouping->outer_column);
	final = fetch_upper_rel(subroot, UPPERREL_FINAL, NULL);
	groups = flash_group_path(subroot, final, grouping, NULL);
	if (groups == NULL)
		return;
	groups = (Path *) create_projection_path(subroot, final, groups,
											 subroot->upper_targets[UPPERREL_FINAL]);

	/* The scan differs from those that the planner has made only in its input. */
	scan = makeNode(SubqueryScanPath);
	*scan = *linitial_node(SubqueryScanPath, rel->pathlist);
	scan->path.startup_cost += groups->startup_cost - scan->subpath->startup_cost;
	scan->path.total_cost += groups->total_cost - scan->subpath->total_cost;
	scan->path.parallel_safe = false;
	scan->path.pathkeys = list_make1(linitial(root->sort_pathkeys));
	scan->subpath = groups;
	add_path(rel, &scan->path);
}
