/*
 * join_path.c
 *	  Plans an ORDER BY distance whose query comes from another table, as in b.v <=> a.v.
 *
 * A nested loop searches the index once for each outer row.  If there is sure to be only one, the
 * loop has the order of that search, and the rest of the query is planned as for any other.
 *
 * Otherwise the first k rows of the join are among the first k of each search, so each search ends
 * there and a Sort merges them.  These searches are exact.  A row that one of them found late would
 * be sorted into an earlier page, and would push another row of that page onto the next.
 */
#include "postgres.h"

#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/memutils.h"

#include "pg/planner/paths.h"
#include "pg/topk/clauses.h"
#include "pg/topk/join.h"

/* The expression of the query's first sort key that needs both sides of a join, or NULL. */
static Expr *
joined_sort_expression(PlannerInfo *root, const RelOptInfo *join, const RelOptInfo *outer,
					   const RelOptInfo *inner)
{
	ListCell *cell;

	foreach (cell, linitial_node(PathKey, root->query_pathkeys)->pk_eclass->ec_members)
	{
		EquivalenceMember *member = lfirst(cell);

		if (bms_is_subset(member->em_relids, join->relids) &&
			bms_overlap(member->em_relids, outer->relids) &&
			bms_overlap(member->em_relids, inner->relids))
			return member->em_expr;
	}
	return NULL;
}

/* Whether all that is left to do with the rows of a join is to sort them and to take the first. */
static bool
feeds_limit(const PlannerInfo *root, const RelOptInfo *join)
{
	return bms_is_subset(root->all_baserels, join->relids) && flash_takes_first_rows(root) &&
		   !flash_has_groups(root) && !root->parse->hasWindowFuncs;
}

static Path *first_rows(PlannerInfo *root, RelOptInfo *rel, Expr *key, Relids outer);

/* Partitions without an index are read whole. */
static Path *
first_rows_of_partitions(PlannerInfo *root, RelOptInfo *rel, Expr *key, Relids outer)
{
	List *paths = NIL;
	bool has_search = false;
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *member = lfirst_node(AppendRelInfo, cell);
		RelOptInfo *part = root->simple_rel_array[member->child_relid];
		Path *path;

		if (member->parent_relid != rel->relid || part == NULL || IS_DUMMY_REL(part))
			continue;
		path = first_rows(root, part,
						  (Expr *) adjust_appendrel_attrs(root, (Node *) key, 1, &member), outer);
		has_search |= path != NULL;
		if (path == NULL)
			path = reparameterize_path(root, part->cheapest_total_path, outer, 1);
		if (path == NULL)
			return NULL;
		paths = lappend(paths, path);
	}
	if (!has_search)
		return NULL;
	return (Path *) create_append_path(root, rel, paths, NIL, NIL, outer, 0, false, -1);
}

/*
 * A path that has the rows of a table which the LIMIT may want for one outer row, or NULL.  Later
 * sort keys choose among the rows that tie on the first, so they need all of those.
 */
static Path *
first_rows(PlannerInfo *root, RelOptInfo *rel, Expr *key, Relids outer)
{
	bool needs_ties = list_length(root->sort_pathkeys) > 1;
	Path *search;

	if (root->simple_rte_array[rel->relid]->inh)
		return first_rows_of_partitions(root, rel, key, outer);
	search = flash_inner_scan_path(root, rel, key, outer);
	return search ? flash_limit_path(root, search, needs_ties ? key : NULL) : NULL;
}

/*
 * The inner side of the loop, or NULL.  It leaves a ParamPathInfo in the table's RelOptInfo, which
 * outlasts the memory in which the genetic optimizer tries a join.
 */
static Path *
inner_path(PlannerInfo *root, RelOptInfo *rel, Expr *key, Relids outer, bool is_limited)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(rel));
	Path *path = is_limited ? first_rows(root, rel, key, bms_copy(outer))
							: flash_inner_scan_path(root, rel, key, bms_copy(outer));

	MemoryContextSwitchTo(caller);
	return path;
}

static NestPath *
nested_loop(PlannerInfo *root, RelOptInfo *join, Path *outer, Path *inner, List *pathkeys,
			JoinPathExtraData *extra)
{
	JoinCostWorkspace workspace;

	initial_cost_nestloop(root, &workspace, JOIN_INNER, outer, inner, extra);
	return create_nestloop_path(root, join, JOIN_INNER, &workspace, extra, outer, inner,
								extra->restrictlist, pathkeys, NULL);
}

void
flash_add_join_path(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
					JoinPathExtraData *extra)
{
	Path *outer_path = outer->cheapest_total_path;
	Path *search;
	NestPath *loop;
	Expr *key;

	if (root->query_pathkeys == NIL || inner->reloptkind != RELOPT_BASEREL ||
		(key = joined_sort_expression(root, join, outer, inner)) == NULL ||
		outer_path->param_info != NULL || !bms_is_subset(inner->lateral_relids, outer->relids))
		return;

	if (flash_is_single_row(root, outer->relids) &&
		(search = inner_path(root, inner, key, outer->relids, false)) != NULL)
	{
		loop = nested_loop(root, join, outer_path, search, search->pathkeys, extra);
		add_path(join, (Path *) loop);
		return;
	}

	if (!feeds_limit(root, join) ||
		(search = inner_path(root, inner, key, outer->relids, true)) == NULL)
		return;
	loop = nested_loop(root, join, outer_path, search, NIL, extra);
	loop->jpath.path.rows = Min(join->rows, clamp_row_est(outer_path->rows * search->rows));

	/* A search must not count rows that the join would go on to reject. */
	if (extract_actual_clauses(loop->jpath.joinrestrictinfo, false) == NIL)
		add_path(join, (Path *) loop);
}

/* The planner's own nested loops take their sort keys from the outer side. */
bool
flash_has_inner_order(const NestPath *path)
{
	return path->jpath.path.pathkeys != NIL &&
		   path->jpath.path.pathkeys == path->jpath.innerjoinpath->pathkeys &&
		   path->jpath.path.pathkeys != path->jpath.outerjoinpath->pathkeys;
}
