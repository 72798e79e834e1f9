/*
 * batch_path.c
 *	  Finds the searches that are repeated for each row of a large input, and plans a FlashBatch.
 *
 * The node is added to paths that have been costed, and changes no cost.  It can only make their
 * searches cheaper, and a choice that depended on it would depend on the LIMIT too.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"

#include "pg/common/compat.h"
#include "pg/planner/batch.h"
#include "pg/planner/paths.h"

/* The node searches singly for its first rows, so it costs nothing if this is an overestimate. */
#define MIN_OUTER_ROWS 32

/* The elements of a path's custom_private that follow those of the plan. */
#define PATH_LOOP_VALUES (FLASH_BATCH_INIT_PLANS + 1)
#define PATH_LOOP_COLUMNS (FLASH_BATCH_INIT_PLANS + 2)

/* What has been found on the inner side. */
typedef struct Inner
{
	PlannerInfo *root; /* that of the outer side */
	const Path *outer;
	bool lacks_value; /* the outer side does not give one that the inner side takes from it */
	List *scans;
	List *parameters;
	List *columns;
	List *init_plans;

	/* The outer side's values that get their parameters only when the nested loop is planned. */
	List *loop_values;
	List *loop_columns;
} Inner;

static Plan *make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
					   List *clauses, List *children);

static const CustomPathMethods path_methods = {"FlashBatch", make_plan};

bool
flash_is_batch_path(const Path *path)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods;
}

/* A LIMIT may keep the later branches of a UNION ALL from running.  Partitions all do the same. */
static List *
inputs_of_append(const AppendPath *append)
{
	const RelOptInfo *rel = append->path.parent;

	if (append->subpaths == NIL || (IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION))
		return append->subpaths;
	return list_make1(linitial(append->subpaths));
}

/* The inputs that a path runs whenever it is run, with the same parameters. */
static List *
inputs_of(Path *path)
{
	switch (nodeTag(path))
	{
		case T_AggPath:
			return list_make1(((AggPath *) path)->subpath);
		case T_AppendPath:
			return inputs_of_append((AppendPath *) path);
		case T_CustomPath:
			return ((CustomPath *) path)->custom_paths;
		case T_GroupPath:
			return list_make1(((GroupPath *) path)->subpath);
		case T_IncrementalSortPath:
		case T_SortPath:
			return list_make1(((SortPath *) path)->subpath);
		case T_LimitPath:
			return list_make1(((LimitPath *) path)->subpath);
		case T_MemoizePath:
			return list_make1(((MemoizePath *) path)->subpath);
		case T_MergeAppendPath:
			return ((MergeAppendPath *) path)->subpaths;
		case T_ModifyTablePath:
			return list_make1(((ModifyTablePath *) path)->subpath);
		case T_NestPath:
			return list_make1(((JoinPath *) path)->outerjoinpath);
		case T_ProjectionPath:
			return list_make1(((ProjectionPath *) path)->subpath);
		case T_ProjectSetPath:
			return list_make1(((ProjectSetPath *) path)->subpath);
		case T_UpperUniquePath:
			return list_make1(((UpperUniquePath *) path)->subpath);
		case T_WindowAggPath:
			return list_make1(((WindowAggPath *) path)->subpath);
		default:
			return NIL;
	}
}

/* Two references to a value may differ in the outer joins that they know to have nulled it. */
static bool
is_same_value(const Node *a, const Node *b)
{
	if (IsA(a, Var) && IsA(b, Var))
		return ((const Var *) a)->varno == ((const Var *) b)->varno &&
			   ((const Var *) a)->varattno == ((const Var *) b)->varattno;
	if (IsA(a, PlaceHolderVar) && IsA(b, PlaceHolderVar))
		return ((const PlaceHolderVar *) a)->phid == ((const PlaceHolderVar *) b)->phid;
	return equal(a, b);
}

/* Returns -1 if the outer side lacks the value. */
static int
find_column(const Inner *inner, const Node *value)
{
	ListCell *cell;

	foreach (cell, inner->outer->pathtarget->exprs)
		if (is_same_value(lfirst(cell), value))
			return foreach_current_index(cell);
	return -1;
}

static void
add_parameter(Inner *inner, int parameter, const Node *value)
{
	int column = find_column(inner, value);

	inner->lacks_value |= column < 0;
	inner->parameters = lappend_int(inner->parameters, parameter);
	inner->columns = lappend_int(inner->columns, column);
}

/* Any other value comes from the inner side, or from a loop that this one is inside. */
static bool
is_outer_value(const Inner *inner, Node *value)
{
	return bms_overlap(pull_varnos(inner->root, value), inner->outer->parent->relids) ||
		   find_column(inner, value) >= 0;
}

static void
add_lateral_parameters(Inner *inner, const RelOptInfo *subquery)
{
	ListCell *cell;

	foreach (cell, subquery->subplan_params)
	{
		const PlannerParamItem *item = lfirst_node(PlannerParamItem, cell);

		if (is_outer_value(inner, item->item))
			add_parameter(inner, item->paramId, item->item);
	}
}

/* For a scan that is the inner side itself, and has the outer side's values in its clauses. */
static void
add_loop_values(Inner *inner, const Path *scan)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, list_concat_copy(scan->parent->baserestrictinfo,
									scan->param_info ? scan->param_info->ppi_clauses : NIL))
		clauses = lappend(clauses, lfirst_node(RestrictInfo, cell)->clause);

	foreach (cell, pull_var_clause((Node *) clauses, PVC_INCLUDE_PLACEHOLDERS))
	{
		if (!is_outer_value(inner, lfirst(cell)))
			continue;
		inner->loop_values = lappend(inner->loop_values, lfirst(cell));
		inner->loop_columns = lappend_int(inner->loop_columns, find_column(inner, lfirst(cell)));
		inner->lacks_value |= llast_int(inner->loop_columns) < 0;
	}
}

static void find_scans(Inner *inner, PlannerInfo *root, Path *path);

/*
 * A condition on the outer row alone may protect the scan's keys from values that they cannot be
 * evaluated for.  A scan knows such conditions only if it is the subquery's only one.
 */
static void
find_scans_of_subquery(Inner *inner, PlannerInfo *root, Path *path)
{
	ListCell *cell;

	if (root->parse->havingQual != NULL ||
		(root->hasPseudoConstantQuals && bms_membership(root->all_baserels) != BMS_SINGLETON))
		return;

	foreach (cell, root->init_plans)
	{
		const SubPlan *plan = lfirst_node(SubPlan, cell);

		inner->init_plans =
			lappend(inner->init_plans, lcons_int(plan->plan_id, list_copy(plan->setParam)));
	}
	find_scans(inner, root, path);
}

static void
find_scans(Inner *inner, PlannerInfo *root, Path *path)
{
	int link = flash_scan_path_link(path);
	ListCell *cell;

	if (link >= 0)
	{
		inner->scans = list_append_unique_int(inner->scans, link);
		if (root == inner->root)
			add_loop_values(inner, path);
	}
	else if (IsA(path, SubqueryScanPath) && path->parent->subroot != NULL)
	{
		if (root == inner->root)
			add_lateral_parameters(inner, path->parent);
		if (root == inner->root || !root->hasPseudoConstantQuals)
			find_scans_of_subquery(inner, path->parent->subroot,
								   ((SubqueryScanPath *) path)->subpath);
	}
	else
		foreach (cell, inputs_of(path))
			find_scans(inner, root, lfirst(cell));
}

static bool
may_batch(const Path *outer)
{
	return outer->rows >= MIN_OUTER_ROWS && !flash_is_batch_path(outer);
}

/* Returns the outer side, under a FlashBatch if the inner side has any use for one. */
static Path *
batched(const Inner *inner, Path *outer)
{
	CustomPath *path;

	if (inner->scans == NIL || inner->lacks_value ||
		(inner->parameters == NIL && inner->loop_values == NIL))
		return outer;

	path = makeNode(CustomPath);
	path->path = *outer;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_aware = false;
	path->custom_paths = list_make1(outer);
	path->custom_private =
		list_concat(list_make4(inner->scans, inner->parameters, inner->columns, inner->init_plans),
					list_make2(inner->loop_values, inner->loop_columns));
	path->methods = &path_methods;
	return &path->path;
}

static void
batch_loops(PlannerInfo *root, List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
	{
		JoinPath *loop = lfirst(cell);
		Inner inner = {root};

		if (!IsA(loop, NestPath) || loop->innerjoinpath->param_info == NULL ||
			!may_batch(loop->outerjoinpath))
			continue;
		inner.outer = loop->outerjoinpath;
		find_scans(&inner, root, loop->innerjoinpath);
		loop->outerjoinpath = batched(&inner, loop->outerjoinpath);
	}
}

/* The inner side of a join between two partitions may still have the parent's columns. */
void
flash_batch_joins(PlannerInfo *root, RelOptInfo *join)
{
	if (!enable_material || join->reloptkind != RELOPT_JOINREL)
		return;
	batch_loops(root, join->pathlist);
	batch_loops(root, join->partial_pathlist);
}

static void
add_subplan(Inner *inner, const SubPlan *plan)
{
	PlannerInfo *root = list_nth(inner->root->glob->subroots, plan->plan_id - 1);
	Inner own = {inner->root, inner->outer};
	ListCell *parameter;
	ListCell *value;
	ListCell *cell;

	foreach (cell, fetch_upper_rel(root, UPPERREL_FINAL, NULL)->pathlist)
		find_scans_of_subquery(&own, root, lfirst(cell));
	forboth (parameter, plan->parParam, value, plan->args)
		add_parameter(&own, lfirst_int(parameter), lfirst(value));
	if (own.scans == NIL || own.lacks_value)
		return;

	inner->scans = list_concat_unique_int(inner->scans, own.scans);
	inner->parameters = list_concat(inner->parameters, own.parameters);
	inner->columns = list_concat(inner->columns, own.columns);
	inner->init_plans = list_concat(inner->init_plans, own.init_plans);
}

/* Looks only where the subquery is run for every row, since its keys may fail for other rows. */
static bool
find_subplans(Node *node, Inner *inner)
{
	if (node == NULL || find_column(inner, node) >= 0)
		return false;
	if (IsA(node, SubPlan))
	{
		add_subplan(inner, (SubPlan *) node);
		return false;
	}
	if (IsA(node, AlternativeSubPlan))
		return find_subplans(linitial(((AlternativeSubPlan *) node)->subplans), inner);
	if (IsA(node, CoalesceExpr))
		return find_subplans(linitial(((CoalesceExpr *) node)->args), inner);
	if (IsA(node, BoolExpr))
		return find_subplans(linitial(((BoolExpr *) node)->args), inner);
	if (IsA(node, CaseExpr) || IsA(node, RowCompareExpr) ||
		(IsA(node, Aggref) && ((Aggref *) node)->aggfilter != NULL))
		return false;
	return expression_tree_walker(node, find_subplans, inner);
}

static Path *
batch_input(PlannerInfo *root, List *expressions, Path *input)
{
	Inner inner = {root, input};

	if (!may_batch(input))
		return input;
	(void) find_subplans((Node *) expressions, &inner);
	return batched(&inner, input);
}

/* The aggregates among some expressions.  Only their arguments are computed for each input row. */
static List *
aggregates_in(List *expressions)
{
	List *found =
		pull_var_clause((Node *) expressions, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												  PVC_INCLUDE_PLACEHOLDERS);
	ListCell *cell;

	foreach (cell, found)
		if (!IsA(lfirst(cell), Aggref))
			found = foreach_delete_current(found, cell);
	return found;
}

static void
batch_projections(PlannerInfo *root, Path *path)
{
	List *expressions = path->pathtarget->exprs;
	ListCell *cell;

	foreach (cell, inputs_of(path))
		batch_projections(root, lfirst(cell));

	if (IsA(path, ProjectionPath))
		((ProjectionPath *) path)->subpath =
			batch_input(root, expressions, ((ProjectionPath *) path)->subpath);
	else if (IsA(path, AggPath))
		((AggPath *) path)->subpath =
			batch_input(root, aggregates_in(expressions), ((AggPath *) path)->subpath);
}

/*
 * WHERE CURRENT OF needs a table's scan to stand on the row that a cursor has returned.  A cursor
 * shows only in the fraction of the rows that is planned for, and a LIMIT hides that.  PostgreSQL
 * does not promise that it works with ORDER BY.
 */
static bool
may_be_cursor(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->parent_root == NULL && query->commandType == CMD_SELECT && !query->hasAggs &&
		   (query->limitCount == NULL || query->sortClause == NIL) &&
		   (root->tuple_fraction > 0 || cursor_tuple_fraction >= 1);
}

void
flash_batch_subqueries(PlannerInfo *root, RelOptInfo *final)
{
	ListCell *cell;

	if (!enable_material || root->glob->subplans == NIL || may_be_cursor(root))
		return;
	foreach (cell, final->pathlist)
		batch_projections(root, lfirst(cell));
}

/* The inner side is planned after this, and takes the same parameters for the same values. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *parameters = list_copy(list_nth(path->custom_private, FLASH_BATCH_PARAMETERS));
	ListCell *cell;

	foreach (cell, list_nth(path->custom_private, PATH_LOOP_VALUES))
	{
		Param *parameter = IsA(lfirst(cell), Var)
							   ? replace_nestloop_param_var(root, lfirst(cell))
							   : replace_nestloop_param_placeholdervar(root, lfirst(cell));

		parameters = lappend_int(parameters, parameter->paramid);
	}

	plan->scan.plan.targetlist = targets;
	plan->custom_plans = children;
	plan->custom_private =
		list_make4(list_nth(path->custom_private, FLASH_BATCH_SCANS), parameters,
				   list_concat_copy(list_nth(path->custom_private, FLASH_BATCH_COLUMNS),
									list_nth(path->custom_private, PATH_LOOP_COLUMNS)),
				   list_nth(path->custom_private, FLASH_BATCH_INIT_PLANS));
	plan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	plan->methods = &flash_batch_methods;
	return &plan->scan.plan;
}
