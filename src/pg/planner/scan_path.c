/*
 * scan_path.c
 *	  Makes the paths of FlashScan, and turns the chosen one into a plan.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "pg/common/compat.h"
#include "pg/filter/filter_path.h"
#include "pg/planner/cost.h"
#include "pg/planner/match.h"
#include "pg/planner/named.h"
#include "pg/planner/nodes.h"
#include "pg/planner/paths.h"
#include "pg/scan/scan.h"

/* The elements of a path's custom_private.  The planner copies paths, so all state is in there. */
typedef enum PathPrivate
{
	PATH_SEARCH,	  /* an IndexPath, which describes the search and has costed it */
	PATH_APPROXIMATE, /* a Boolean */
	PATH_FILTER,	  /* from flash_filter_path() */
	PATH_LINK		  /* an Integer, FLASH_SCAN_LINK */
} PathPrivate;

static Plan *make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
					   List *clauses, List *children);

static const CustomPathMethods path_methods = {"FlashScan", make_plan};

/* Whether there is a radius among the conditions; if an ordering is given, one that limits it. */
static bool
has_radius(IndexOptInfo *index, List *conditions, OpExpr *ordering)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		OpExpr *radius = flash_radius_condition(lfirst(cell));

		if (radius && (ordering == NULL || flash_radius_limits_ordering(index, radius, ordering)))
			return true;
	}
	return false;
}

/* Whether one of the clauses is a threshold on the ordering. */
static bool
has_threshold(PlannerInfo *root, IndexOptInfo *index, List *clauses, OpExpr *ordering)
{
	ListCell *cell;

	foreach (cell, clauses)
		if (flash_match_threshold(root, index, ordering, lfirst(cell)) != NULL)
			return true;
	return false;
}

/* The distance of the narrowest threshold among the clauses, or NULL.  Those of a join go first. */
static OpExpr *
threshold_distance(PlannerInfo *root, IndexOptInfo *index, List *clauses)
{
	OpExpr *best = NULL;
	double best_rank = 0;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);
		FlashThresholdQual *threshold = flash_match_threshold(root, index, NULL, rinfo);
		double rank;

		if (threshold == NULL)
			continue;
		rank = flash_threshold_selectivity(root, index, threshold) +
			   bms_equal(rinfo->clause_relids, index->rel->relids);
		if (best == NULL || rank < best_rank)
		{
			best = flash_threshold_distance(threshold);
			best_rank = rank;
		}
	}
	return best;
}

/* As for any index, the outer side of a join is taken to have the rows of its smallest table. */
static double
loop_count(PlannerInfo *root, Relids outer)
{
	double loops = 0;

	for (int relid = -1; (relid = bms_next_member(outer, relid)) >= 0;)
	{
		RelOptInfo *rel =
			relid < root->simple_rel_array_size ? root->simple_rel_array[relid] : NULL;

		if (rel != NULL && (loops == 0 || rel->rows < loops))
			loops = rel->rows;
	}
	return Max(loops, 1);
}

/*
 * The search measures the distance 'ordering', or else that of a radius among the conditions.  It
 * is in the order of the key, if one is given.  Returns NULL if a policy rules the index out.
 */
static Path *
make_search(PlannerInfo *root, IndexOptInfo *index, List *conditions, OpExpr *ordering,
			PathKey *key, Relids outer)
{
	FlashFilterClauses clauses = flash_match_filter(root, index, conditions);
	bool is_repeated = !bms_is_empty(outer) || root->parent_root != NULL;
	CustomPath *path;
	IndexPath *search;

	if (!clauses.is_safe)
		return NULL;

	path = makeNode(CustomPath);
	search = create_index_path(root, index, conditions, ordering ? list_make1(ordering) : NIL,
							   ordering ? list_make1_int(0) : NIL, key ? list_make1(key) : NIL,
							   ForwardScanDirection, false, outer, loop_count(root, outer), false);

	path->path = search->path;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_private =
		list_make4(search, makeBoolean(false),
				   flash_filter_path(root, path, &clauses, search->indexselectivity,
									 flash_search_time(root, search)),
				   makeInteger(is_repeated ? assign_special_exec_param(root) : -1));
	path->methods = &path_methods;
	return &path->path;
}

static bool
add_search(PlannerInfo *root, IndexOptInfo *index, List *conditions, OpExpr *ordering, PathKey *key,
		   Relids outer)
{
	Path *path = make_search(root, index, conditions, ordering, key, outer);

	if (path != NULL)
		add_path(index->rel, path);
	return path != NULL;
}

/* The clauses that a scan can test when a nested loop gives it the rows of those tables. */
static List *
inner_clauses(PlannerInfo *root, IndexOptInfo *index, Relids outer)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, index->rel, outer);

	flash_estimate_join_thresholds(root, index, parameters);
	return list_concat_copy(index->rel->baserestrictinfo, parameters->ppi_clauses);
}

/* Adds a search for the inner side of a nested loop, for each radius or threshold of a join. */
static void
add_join_searches(PlannerInfo *root, IndexOptInfo *index)
{
	RelOptInfo *rel = index->rel;
	ListCell *cell;

	foreach (cell, rel->joininfo)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);
		bool is_threshold = flash_match_threshold(root, index, NULL, rinfo) != NULL;
		Relids outer;
		List *clauses;

		if (!(is_threshold ||
			  has_radius(index, flash_match_conditions(root, index, list_make1(rinfo)), NULL)) ||
			!join_clause_is_movable_to(rinfo, rel))
			continue;

		outer = bms_union(bms_difference(rinfo->clause_relids, rel->relids), rel->lateral_relids);
		if (bms_is_empty(outer))
			continue;
		clauses = inner_clauses(root, index, outer);
		add_search(root, index, flash_match_conditions(root, index, clauses),
				   is_threshold ? threshold_distance(root, index, clauses) : NULL, NULL, outer);
	}
}

/*
 * A subquery is planned for all of its rows if the query around it sorts or joins them.  That would
 * discard the search of a view that has an ORDER BY, although the LIMIT outside may end it early.
 */
static void
consider_outer_limit(PlannerInfo *root)
{
	if (root->tuple_fraction <= 0 && root->parent_root != NULL)
		root->tuple_fraction = root->parent_root->tuple_fraction;
}

void
flash_add_scan_paths(PlannerInfo *root, RelOptInfo *rel)
{
	PathKey *key = root->query_pathkeys != NIL ? linitial(root->query_pathkeys) : NULL;
	List *clauses = rel->baserestrictinfo;
	List *indexes = flash_usable_indexes(root, rel);
	ListCell *cell;

	foreach (cell, indexes)
		flash_estimate_thresholds(root, lfirst(cell));

	foreach (cell, indexes)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);
		List *conditions = flash_match_conditions(root, index, clauses);
		OpExpr *limited = threshold_distance(root, index, clauses);
		OpExpr *ordering = NULL;

		/* Of ORDER BY distance, id the scan gives the distance, and a node above it the rest. */
		if (key != NULL && bms_is_empty(rel->lateral_relids))
			ordering = flash_match_ordering(root, index, key);
		if (ordering != NULL && add_search(root, index, conditions, ordering, key, NULL))
			consider_outer_limit(root);

		/* An ordered search that ends at the radius costs no more, and may stop sooner. */
		if (has_radius(index, conditions, NULL) &&
			(ordering == NULL || !has_radius(index, conditions, ordering)))
			add_search(root, index, conditions, NULL, NULL, rel->lateral_relids);
		if (limited != NULL && (ordering == NULL || !has_threshold(root, index, clauses, ordering)))
			add_search(root, index, conditions, limited, NULL, rel->lateral_relids);

		add_join_searches(root, index);
	}
}

Path *
flash_inner_scan_path(PlannerInfo *root, RelOptInfo *rel, Expr *expression, Relids outer)
{
	PathKey *key = linitial(root->query_pathkeys);
	RangeTblEntry *table = root->simple_rte_array[rel->relid];
	Path *best = NULL;
	ListCell *cell;

	if (table->inh || table->tablesample != NULL || IS_DUMMY_REL(rel))
		return NULL;

	foreach (cell, flash_usable_indexes(root, rel))
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);
		OpExpr *ordering = flash_match_sort_expression(root, index, key, expression);
		List *conditions;
		Path *path;

		if (ordering == NULL)
			continue;
		conditions = flash_match_conditions(root, index, inner_clauses(root, index, outer));
		path = make_search(root, index, conditions, ordering, key, outer);
		if (path != NULL && (best == NULL || compare_path_costs(path, best, TOTAL_COST) < 0))
			best = path;
	}
	return best;
}

/* An exact search in order is told neither how many rows it has to find nor how far they may be. */
int
flash_scan_path_link(const Path *path)
{
	const CustomPath *scan = (const CustomPath *) path;

	if (!IsA(path, CustomPath) || scan->methods != &path_methods ||
		(path->pathkeys != NIL && !boolVal(list_nth(scan->custom_private, PATH_APPROXIMATE))))
		return -1;
	return intVal(list_nth(scan->custom_private, PATH_LINK));
}

Path *
flash_approximate_scan(PlannerInfo *root, Path *path, FlashApproximation *sums)
{
	CustomPath *copy;
	IndexPath *search;

	if (!IsA(path, CustomPath) || ((CustomPath *) path)->methods != &path_methods ||
		path->pathkeys == NIL || linitial(path->pathkeys) != linitial(root->query_pathkeys))
		return path;

	copy = makeNode(CustomPath);
	*copy = *(CustomPath *) path;
	copy->custom_private = list_copy(copy->custom_private);
	lfirst(list_nth_cell(copy->custom_private, PATH_APPROXIMATE)) = makeBoolean(true);

	search = list_nth_node(IndexPath, copy->custom_private, PATH_SEARCH);
	sums->scans++;
	sums->saving += flash_approximation_saving(root, search);
	return &copy->path;
}

/* A target list of the table's columns that the expressions use. */
static List *
columns_in(List *expressions, Index relid)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *) expressions, PVC_RECURSE_PLACEHOLDERS))
		if (lfirst_node(Var, cell)->varno == relid)
			columns = lappend(columns, lfirst(cell));
	return add_to_flat_tlist(NIL, columns);
}

static Node *
outer_parameters(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return (Node *) replace_nestloop_param_var(root, (Var *) node);
	if (IsA(node, PlaceHolderVar))
		return (Node *) replace_nestloop_param_placeholdervar(root, (PlaceHolderVar *) node);
	return expression_tree_mutator(node, outer_parameters, root);
}

/*
 * The distance with a nested loop's parameters in the place of the outer side's columns.  The
 * planner sees to that in all parts of the plan but custom_scan_tlist.
 */
static OpExpr *
inner_distance(PlannerInfo *root, IndexOptInfo *index, OpExpr *distance)
{
	OpExpr *copy = copyObject(distance);
	int position = flash_ordering_query(index, distance) == lsecond(distance->args);
	ListCell *query = list_nth_cell(copy->args, position);

	lfirst(query) = outer_parameters(lfirst(query), root);
	return copy;
}

/* NaN is the greatest number, so a descending key has it first. */
static int
order_of(const IndexPath *search)
{
	PathKey *key;

	if (search->path.pathkeys == NIL)
		return search->indexorderbys != NIL ? FLASH_ORDER_ANY : 0;
	key = linitial(search->path.pathkeys);
	return (key->pk_nulls_first ? FLASH_ORDER_NULLS_FIRST : 0) |
		   (flash_pathkey_ascends(key) ? 0 : FLASH_ORDER_NAN_FIRST);
}

/*
 * The clauses are matched again, because those of a partition may have been translated since the
 * path was made.  They come with the policies first, and both lists keep that order.
 */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	IndexPath *search = list_nth_node(IndexPath, path->custom_private, PATH_SEARCH);
	IndexOptInfo *index = search->indexinfo;
	OpExpr *ordering = search->indexorderbys != NIL ? linitial(search->indexorderbys) : NULL;
	bool approximate = boolVal(list_nth(path->custom_private, PATH_APPROXIMATE));
	List *matches = flash_match_conditions(root, index, clauses);
	FlashFilterPlan filter =
		flash_filter_plan(list_nth(path->custom_private, PATH_FILTER),
						  flash_match_filter(root, index, matches).tested, clauses, children);
	CustomScan *plan = makeNode(CustomScan);
	List *conditions = NIL;
	List *columns = NIL;
	List *thresholds = NIL;
	List *one_time_filters = NIL;
	List *gates;
	int link = flash_scan_path_link(&path->path);
	int order = order_of(search);
	bool keeps_nan = false;
	ListCell *cell;

	if (order == FLASH_ORDER_ANY)
		ordering = threshold_distance(root, index, clauses);
	if (ordering != NULL && flash_ordering_query(index, ordering) == linitial(ordering->args))
		order |= FLASH_ORDER_QUERY_FIRST;

	clauses = list_copy(clauses);
	foreach (cell, matches)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);

		conditions = lappend(conditions, flash_condition(clause));
		columns = lappend_int(columns, clause->indexcol);
		clauses = list_delete_ptr(clauses, clause->rinfo);
	}

	foreach (cell, clauses)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);
		FlashThresholdQual *threshold =
			ordering ? flash_match_threshold(root, index, ordering, rinfo) : NULL;

		/* A threshold ends the search, and remains a filter, since it may end a little late. */
		if (threshold != NULL)
		{
			OpExpr *distance = flash_threshold_distance(threshold);

			thresholds = lappend(
				thresholds,
				flash_plan_threshold(threshold, flash_have_same_query(index, distance, ordering)));
			keeps_nan |= threshold->keeps_nan;
		}
		else if (flash_is_one_time_filter(rinfo))
		{
			one_time_filters = lappend(one_time_filters, rinfo);
			clauses = foreach_delete_current(clauses, cell);
		}
	}

	/* A subplan must not be in two places of a plan. */
	gates = link >= 0 ? extract_actual_clauses(one_time_filters, true) : NIL;
	if (contain_subplans((Node *) gates))
	{
		gates = NIL;
		link = -1;
	}

	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->flags = path->flags;
	plan->custom_exprs =
		list_make5(conditions, ordering ? flash_ordering_query(index, ordering) : NULL, thresholds,
				   approximate ? root->parse->limitCount : NULL,
				   approximate ? root->parse->limitOffset : NULL);
	plan->custom_exprs = list_concat(
		plan->custom_exprs,
		list_make4(extract_actual_clauses(one_time_filters, false), gates, filter.expressions,
				   filter.plan != NIL
					   ? extract_actual_clauses(list_difference_ptr(clauses, filter.tested), false)
					   : NIL));
	plan->custom_private = list_make5(list_make1_oid(index->indexoid), columns, makeInteger(order),
									  makeBoolean(keeps_nan), filter.plan);
	plan->custom_private = lappend(plan->custom_private, makeInteger(link));
	plan->custom_plans = filter.children;
	plan->methods = &flash_scan_methods;

	/* Wherever the query has the distance again, setrefs.c will refer to the last column. */
	plan->custom_scan_tlist =
		columns_in(list_make4(path->path.pathtarget->exprs, plan->scan.plan.qual, conditions,
							  filter.expressions),
				   rel->relid);
	if (ordering != NULL)
		plan->custom_scan_tlist = add_to_flat_tlist(
			plan->custom_scan_tlist, list_make1(inner_distance(root, index, ordering)));
	return &plan->scan.plan;
}
