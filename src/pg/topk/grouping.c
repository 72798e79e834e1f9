/*
 * grouping.c
 *	  Recognizes a query that wants its nearest groups, and asks for its rows in that order.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg/common/compat.h"
#include "pg/planner/match.h"
#include "pg/planner/monotone.h"
#include "pg/planner/named.h"
#include "pg/topk/clauses.h"
#include "pg/topk/distinct.h"
#include "pg/topk/grouping.h"
#include "pg/topk/search_path.h"
#include "pg/topk/topk.h"

static SortGroupClause *
first_sort_clause(PlannerInfo *root)
{
	return linitial(flash_effective_sort_clauses(root, root->parse->sortClause));
}

/*
 * The column of a subquery by which a query takes its first rows, or NULL.  Nothing in such a query
 * depends on the order that the subquery has of its own.
 */
static Var *
sorted_subquery_column(PlannerInfo *root)
{
	Node *key;

	if (!flash_takes_first_rows(root) || flash_has_groups(root) || root->parse->hasWindowFuncs)
		return NULL;
	key = get_sortgroupclause_expr(first_sort_clause(root), root->processed_tlist);
	if (!IsA(key, Var) || planner_rt_fetch(((Var *) key)->varno, root)->rtekind != RTE_SUBQUERY)
		return NULL;
	return (Var *) key;
}

/*
 * Finds the column by which the groups are wanted, and how.  A subquery cannot tell whether the
 * outer query's column is its own or another subquery's, so flash_add_subquery_groups() checks.
 */
static bool
find_wanted_order(PlannerInfo *root, FlashGrouping *grouping)
{
	PlannerInfo *limited = root;
	SortGroupClause *order;

	if (flash_takes_first_rows(root))
	{
		order = copyObject(first_sort_clause(root));
		grouping->first = get_sortgroupclause_tle(order, root->processed_tlist);
	}
	else
	{
		limited = root->parent_root;
		if (limited == NULL || root->parse->limitCount != NULL || root->parse->limitOffset != NULL)
			return false;
		grouping->outer_column = sorted_subquery_column(limited);
		if (grouping->outer_column == NULL)
			return false;
		grouping->first = get_tle_by_resno(root->processed_tlist, grouping->outer_column->varattno);
		if (grouping->first == NULL ||
			exprType((Node *) grouping->first->expr) != grouping->outer_column->vartype)
			return false;
		order = copyObject(first_sort_clause(limited));
		order->tleSortGroupRef = grouping->first->ressortgroupref;
	}
	grouping->order = list_make1(order);
	grouping->limit = flash_row_count(limited->parse->limitCount, 0);
	return !contain_volatile_functions((Node *) grouping->first->expr);
}

/* The operator that sorts the result of min() or max() first.  Other aggregates have none. */
static Oid
aggregate_sort_operator(const Aggref *aggregate)
{
	return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop,
						   ObjectIdGetDatum(aggregate->aggfnoid));
}

static bool
sorts_descending(Oid sort_operator)
{
	bool descends = false;

	(void) get_equality_op_for_ordering_op(sort_operator, &descends);
	return descends;
}

/* Adds an expression that the query does not have as a column, and makes a clause refer to it. */
static TargetEntry *
add_column(PlannerInfo *root, FlashGrouping *grouping, Expr *expression, SortGroupClause *clause)
{
	TargetEntry *column = makeTargetEntry(expression, InvalidAttrNumber, NULL, true);

	clause->tleSortGroupRef =
		assignSortGroupRef(column, list_concat_copy(root->processed_tlist, grouping->columns));
	grouping->columns = lappend(grouping->columns, column);
	return column;
}

/* If an expression is computed from min() or max() and from no column, returns that aggregate. */
static Aggref *
aggregate_in(Expr *expression)
{
	List *inputs =
		pull_var_clause((Node *) expression, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	Aggref *aggregate = list_length(inputs) == 1 ? linitial(inputs) : NULL;

	if (aggregate == NULL || !IsA(aggregate, Aggref) || aggregate->aggorder != NIL ||
		aggregate->aggfilter != NULL || !OidIsValid(aggregate_sort_operator(aggregate)))
		return NULL;
	return aggregate;
}

static Node *
without_aggregate(Node *node, void *context)
{
	if (node != NULL && IsA(node, Aggref))
		return (Node *) linitial_node(TargetEntry, ((Aggref *) node)->args)->expr;
	return expression_tree_mutator(node, without_aggregate, context);
}

/* Whether a sort key, such as 1 - min(d) DESC, puts the groups with the least minimum first. */
static bool
follows_minimum(Expr *key, bool descends, Aggref *aggregate)
{
	List *columns = pull_var_clause((Node *) aggregate->args, PVC_RECURSE_PLACEHOLDERS);
	FlashMonotone function;

	if (columns == NIL || sorts_descending(aggregate_sort_operator(aggregate)))
		return false;
	function = flash_parse_monotone(key, linitial_node(Var, columns)->varno);
	return function.argument == (Expr *) aggregate && function.decreases == descends;
}

/* The sort key must be the query's only aggregate, or a monotone function of it. */
static bool
match_aggregate(PlannerInfo *root, FlashGrouping *grouping)
{
	Expr *key = grouping->first->expr;
	Aggref *aggregate = aggregate_in(key);
	SortGroupClause *order = linitial(grouping->order);
	SortGroupClause *picking;

	if (aggregate == NULL || list_length(root->agginfos) != 1)
		return false;
	grouping->first =
		add_column(root, grouping, (Expr *) without_aggregate((Node *) key, NULL), order);

	if (IsA(key, Aggref) && aggregate_sort_operator(aggregate) == order->sortop)
	{
		picking = copyObject(order);
		picking->nulls_first = false;
	}
	else if (follows_minimum(key, sorts_descending(order->sortop), aggregate))
	{
		/* Rounding may give several distances one key, so they are a key too. */
		picking = makeNode(SortGroupClause);
		picking->sortop = aggregate_sort_operator(aggregate);
		picking->eqop = get_equality_op_for_ordering_op(picking->sortop, NULL);
		add_column(root, grouping, (Expr *) without_aggregate((Node *) aggregate, NULL), picking);
		grouping->order = lappend(grouping->order, picking);
		if (sorts_descending(order->sortop))
			grouping->skips |= FLASH_SKIPS_NAN;
	}
	else
		return false;
	grouping->picking = list_make1(picking);

	/* A bound rejects the groups that have only NULLs, so those need not be looked for. */
	flash_add_group_bounds(grouping, (List *) root->parse->havingQual, key);
	if (grouping->bounds != NIL)
		order->nulls_first = false;
	if (order->nulls_first)
		grouping->skips |= FLASH_SKIPS_NULL;
	return true;
}

/* The sort clauses by which a DISTINCT ON picks a row from each group. */
static List *
picking_clauses(PlannerInfo *root)
{
	List *clauses = NIL;
	ListCell *cell;

	if (!root->parse->hasDistinctOn)
		return NIL;
	foreach (cell, flash_effective_sort_clauses(root, root->parse->sortClause))
		if (!get_sortgroupref_clause_noerr(lfirst_node(SortGroupClause, cell)->tleSortGroupRef,
										   root->parse->distinctClause))
			clauses = lappend(clauses, lfirst(cell));
	return clauses;
}

/* The sort key must be the same in all rows of a group, or be the one by which a row is picked. */
static bool
match_column(PlannerInfo *root, FlashGrouping *grouping)
{
	SortGroupClause *order = linitial(grouping->order);
	List *picking = picking_clauses(root);
	SortGroupClause *picks_by = picking != NIL ? linitial(picking) : NULL;

	grouping->picking = picking;
	if (get_sortgroupref_clause_noerr(order->tleSortGroupRef, grouping->keys))
	{
		grouping->order = list_concat(grouping->order, picking);
		return true;
	}
	grouping->order = picking;
	return picks_by != NULL && picks_by->tleSortGroupRef == order->tleSortGroupRef &&
		   picks_by->sortop == order->sortop && picks_by->nulls_first == order->nulls_first;
}

FlashGrouping *
flash_find_grouping(PlannerInfo *root)
{
	const Query *query = root->parse;
	bool has_group_by = query->groupClause != NIL;
	FlashGrouping *grouping;

	if (has_group_by == (query->distinctClause != NIL) ||
		(!has_group_by && (query->hasAggs || root->hasHavingQual)) || query->groupingSets != NIL ||
		query->hasWindowFuncs || query->hasTargetSRFs)
		return NULL;

	grouping = palloc0(sizeof(FlashGrouping));
	grouping->keys = has_group_by ? query->groupClause : query->distinctClause;
	if (!grouping_is_sortable(grouping->keys) || !find_wanted_order(root, grouping) ||
		!(query->hasAggs ? match_aggregate(root, grouping) : match_column(root, grouping)))
		return NULL;
	return grouping;
}

static bool
keeps_its_value(Node *expression)
{
	return is_pseudo_constant_clause(expression) && !contain_agg_clause(expression) &&
		   !contain_subplans(expression);
}

/*
 * If a condition compares the column with a constant, returns 1 if it holds for greater values, and
 * -1 if for lesser ones.  Otherwise returns 0.
 */
static int
side_that_passes(Node *condition, Expr *column, Oid family)
{
	OpExpr *comparison = (OpExpr *) condition;
	bool is_commuted;
	int strategy;

	if (!is_opclause(condition) || list_length(comparison->args) != 2 ||
		!list_member(comparison->args, column))
		return 0;

	is_commuted = equal(lsecond(comparison->args), column);
	strategy = get_op_opfamily_strategy(comparison->opno, family);
	if (strategy == InvalidStrategy || strategy == BTEqualStrategyNumber ||
		!keeps_its_value(list_nth(comparison->args, is_commuted ? 0 : 1)))
		return 0;
	return (strategy > BTEqualStrategyNumber) != is_commuted ? 1 : -1;
}

/* The column is either one of a subquery, or computed from the query's only aggregate. */
static bool
depends_on(Node *condition, Expr *column)
{
	return contain_agg_clause(condition) ||
		   list_member(pull_var_clause(condition, PVC_RECURSE_PLACEHOLDERS), column);
}

void
flash_add_group_bounds(FlashGrouping *grouping, List *conditions, Expr *column)
{
	Oid family = lookup_type_cache(exprType((Node *) column), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy =
		get_op_opfamily_strategy(linitial_node(SortGroupClause, grouping->order)->sortop, family);
	int first_side = strategy == BTLessStrategyNumber ? -1 : 1;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Node *condition = lfirst(cell);
		int side = strategy == InvalidStrategy ? 0 : side_that_passes(condition, column, family);

		if (side == first_side)
		{
			OpExpr *bound = copyObject((OpExpr *) condition);

			lfirst(list_nth_cell(bound->args, equal(linitial(bound->args), column) ? 0 : 1)) =
				grouping->first->expr;
			grouping->bounds = lappend(grouping->bounds, bound);
		}
		else if (side == 0 && !IsA(condition, NullTest) && depends_on(condition, column))
			grouping->has_other_conditions = true;
	}
}

/*
 * The planner has already derived the members of partitions for all older equivalence classes.  It
 * goes by the classes that mention the parent, so it is shown a parent with only the new one.
 */
static void
add_child_members(PlannerInfo *root, const EquivalenceClass *eclass, int eclass_index)
{
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];
		RelOptInfo parent;

		if (child == NULL || !bms_is_subset(child->top_parent_relids, eclass->ec_relids))
			continue;
		parent = *root->simple_rel_array[link->parent_relid];
		parent.eclass_indexes = bms_make_singleton(eclass_index);
		add_child_rel_equivalences(root, link, &parent, child);
	}
}

List *
flash_grouping_pathkeys(PlannerInfo *root, const FlashGrouping *grouping)
{
	List *targets = list_concat_copy(root->processed_tlist, grouping->columns);
	int older_classes = list_length(root->eq_classes);

	if (!make_pathkeys_for_sortclauses(root, list_make1(linitial(grouping->order)), targets))
		return NIL;
	if (list_length(root->eq_classes) > older_classes)
		add_child_members(root, llast(root->eq_classes), older_classes);
	return make_pathkeys_for_sortclauses(root, grouping->order, targets);
}

/* The distance may be from a query that another table of a join supplies. */
static bool
can_sort_by(PlannerInfo *root, IndexOptInfo *index, PathKey *key)
{
	ListCell *cell;

	foreach (cell, flash_eclass_members(key->pk_eclass, index->rel))
		if (flash_match_sort_expression(root, index, key,
										lfirst_node(EquivalenceMember, cell)->em_expr) != NULL)
			return true;
	return false;
}

/* A subquery that has no LIMIT is planned for all of its rows, which would discard every search. */
static void
consider_startup_costs(PlannerInfo *root)
{
	root->tuple_fraction = FLASH_USUAL_ROWS;
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
		if (root->simple_rel_array[relid] != NULL)
			root->simple_rel_array[relid]->consider_startup = true;
}

/*
 * The planner keeps the order of a join only if it is that of query_pathkeys, which it has set to
 * the grouping's keys.  They are no more than a preference, so they can be replaced.
 */
void
flash_request_group_order(PlannerInfo *root, RelOptInfo *rel)
{
	List *indexes = flash_usable_indexes(root, rel);
	FlashGrouping *grouping = indexes != NIL ? flash_find_grouping(root) : NULL;
	List *pathkeys = grouping != NULL ? flash_grouping_pathkeys(root, grouping) : NIL;
	ListCell *cell;

	if (pathkeys == NIL)
		return;

	foreach (cell, indexes)
	{
		if (!can_sort_by(root, lfirst(cell), linitial(pathkeys)))
			continue;
		if (root->query_pathkeys == NIL || linitial(root->query_pathkeys) != linitial(pathkeys))
			root->query_pathkeys = pathkeys;
		if (root->tuple_fraction <= 0)
			consider_startup_costs(root);
	}
}
