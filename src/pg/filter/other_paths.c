/*
 * other_paths.c
 *	  Has the planner make paths that a filter can run.
 *
 * A relation's own list of paths does not serve: the planner drops a bitmap from it whenever a
 * sequential scan looks cheaper, and it may not have come to a joined table yet.  So the paths are
 * made anew, for a copy of the relation.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "pg/filter/clauses.h"
#include "pg/filter/other_paths.h"

/* A join that keeps more of the rows than this is not worth planning for. */
#define MOST_JOINED_SHARE 0.75

RelOptInfo *
flash_copy_relation(const RelOptInfo *rel, List *clauses)
{
	RelOptInfo *copy = makeNode(RelOptInfo);

	*copy = *rel;
	copy->baserestrictinfo = clauses;
	copy->pathlist = copy->partial_pathlist = copy->indexlist = copy->joininfo = NIL;
	copy->has_eclass_joins = false;
	copy->consider_startup = false;
	copy->rel_parallel_workers = 0;
	return copy;
}

/* Gives the copy an index, which is offered only the copy's clauses. */
static IndexOptInfo *
copy_index(RelOptInfo *copy, const IndexOptInfo *original)
{
	IndexOptInfo *index = makeNode(IndexOptInfo);
	ListCell *cell;

	*index = *original;
	index->rel = copy;
	index->indrestrictinfo = NIL;
	foreach (cell, original->indrestrictinfo)
		if (list_member_ptr(copy->baserestrictinfo, lfirst(cell)))
			index->indrestrictinfo = lappend(index->indrestrictinfo, lfirst(cell));

	/* Neither an order nor a parallel scan is of use. */
	index->amcanparallel = false;
	index->sortopfamily = NULL;
	index->amcanorderbyop = false;
	copy->indexlist = lappend(copy->indexlist, index);
	return index;
}

BitmapHeapPath *
flash_bitmap_path(PlannerInfo *root, RelOptInfo *rel, List *clauses)
{
	RelOptInfo *copy;
	ListCell *cell;

	if (!enable_bitmapscan || !bms_is_empty(rel->lateral_relids))
		return NULL;

	copy = flash_copy_relation(rel, NIL);
	foreach (cell, clauses)
		if (flash_can_duplicate(root, (Node *) lfirst_node(RestrictInfo, cell)->clause))
			copy->baserestrictinfo = lappend(copy->baserestrictinfo, lfirst(cell));
	foreach (cell, rel->indexlist)
		if (lfirst_node(IndexOptInfo, cell)->amhasgetbitmap)
			copy_index(copy, lfirst(cell))->amhasgettuple = false;
	create_index_paths(root, copy);
	return copy->pathlist != NIL ? linitial_node(BitmapHeapPath, copy->pathlist) : NULL;
}

/* The clauses that all rows of a bitmap pass. */
static List *
decided_clauses(const Path *bitmap)
{
	List *clauses = NIL;
	ListCell *cell;

	if (IsA(bitmap, BitmapAndPath))
		foreach (cell, ((BitmapAndPath *) bitmap)->bitmapquals)
			clauses = list_concat(clauses, decided_clauses(lfirst(cell)));
	else if (IsA(bitmap, BitmapOrPath))
	{
		foreach (cell, ((BitmapOrPath *) bitmap)->bitmapquals)
			clauses = lappend(clauses, make_ands_explicit(decided_clauses(lfirst(cell))));
		clauses = list_make1(make_orclause(clauses));
	}
	else
	{
		const IndexPath *path = castNode(IndexPath, (Path *) bitmap);

		clauses = list_copy(path->indexinfo->indpred);
		foreach (cell, path->indexclauses)
			if (!lfirst_node(IndexClause, cell)->lossy)
				clauses = lappend(clauses, lfirst_node(IndexClause, cell)->rinfo->clause);
	}
	return clauses;
}

bool
flash_bitmap_decides(const BitmapHeapPath *bitmap, List *clauses)
{
	return list_difference(get_actual_clauses(clauses), decided_clauses(bitmap->bitmapqual)) == NIL;
}

/* Whether a relation is a table that gives the same rows if it is scanned once more. */
static bool
is_repeatable_table(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	return rel->reloptkind == RELOPT_BASEREL && entry->rtekind == RTE_RELATION && !entry->inh &&
		   (entry->relkind == RELKIND_RELATION || entry->relkind == RELKIND_MATVIEW) &&
		   entry->tablesample == NULL && bms_is_empty(rel->lateral_relids) &&
		   !IS_DUMMY_REL((RelOptInfo *) rel) &&
		   flash_can_duplicate(root, (Node *) extract_actual_clauses(rel->baserestrictinfo, false));
}

static Path *
key_path(PlannerInfo *root, const RelOptInfo *rel, Expr *key)
{
	RelOptInfo *copy = flash_copy_relation(rel, rel->baserestrictinfo);
	ListCell *cell;

	copy->reltarget = create_empty_pathtarget();
	add_column_to_pathtarget(copy->reltarget, key, 0);
	set_pathtarget_cost_width(root, copy->reltarget);

	foreach (cell, rel->indexlist)
		if (lfirst_node(IndexOptInfo, cell)->amhasgetbitmap)
			copy_index(copy, lfirst(cell));
	add_path(copy, create_seqscan_path(root, copy, NULL, 0));
	create_index_paths(root, copy);
	set_cheapest(copy);
	return copy->cheapest_total_path;
}

static IndexOptInfo *
btree_for(const RelOptInfo *rel, const FlashJoinFilter *join)
{
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->relam == BTREE_AM_OID && !index->hypothetical &&
			(index->indpred == NIL || index->predOK) &&
			match_index_to_operand((Node *) join->column, 0, index) &&
			get_op_opfamily_strategy(join->opno, index->opfamily[0]) == BTEqualStrategyNumber &&
			(!OidIsValid(index->indexcollations[0]) ||
			 index->indexcollations[0] == join->collation))
			return index;
	}
	return NULL;
}

/*
 * Returns the key that a join clause compares a column with, or NULL if the clause does not suit.
 * An equality of an equivalence class holds in every row that the table contributes to the result,
 * whatever the order of the joins, which is not so for the clause of an outer join or an antijoin.
 */
static Expr *
match_equality(const RelOptInfo *rel, const RelOptInfo *other, const RestrictInfo *rinfo,
			   FlashJoinFilter *join)
{
	OpExpr *clause = (OpExpr *) rinfo->clause;
	bool is_left = bms_equal(rinfo->left_relids, rel->relids);
	Expr *key;

	if (rinfo->parent_ec == NULL || !IsA(clause, OpExpr) ||
		!bms_equal(is_left ? rinfo->right_relids : rinfo->left_relids, other->relids) ||
		!bms_equal(is_left ? rinfo->left_relids : rinfo->right_relids, rel->relids))
		return NULL;

	key = is_left ? lsecond(clause->args) : linitial(clause->args);
	join->column = is_left ? linitial(clause->args) : lsecond(clause->args);
	join->opno = is_left ? clause->opno : get_commutator(clause->opno);
	join->collation = clause->inputcollid;
	return OidIsValid(join->opno) && op_strict(join->opno) &&
				   op_hashjoinable(join->opno, exprType((Node *) key))
			   ? key
			   : NULL;
}

FlashJoinFilter *
flash_join_filter(PlannerInfo *root, RelOptInfo *rel)
{
	FlashJoinFilter best = {.selectivity = MOST_JOINED_SHARE};
	const RelOptInfo *best_table = NULL;
	Expr *best_key = NULL;

	if (!rel->has_eclass_joins || !bms_is_empty(rel->lateral_relids))
		return NULL;

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *other = root->simple_rel_array[relid];
		ListCell *cell;

		if (other == NULL || other == rel || !other->has_eclass_joins ||
			!is_repeatable_table(root, other))
			continue;

		foreach (cell, get_baserel_parampathinfo(root, rel, other->relids)->ppi_clauses)
		{
			FlashJoinFilter join = {0};
			Expr *key = match_equality(rel, other, lfirst(cell), &join);

			if (key == NULL || !flash_can_duplicate(root, (Node *) list_make2(key, join.column)))
				continue;
			join.selectivity = other->rows * clause_selectivity(root, lfirst(cell),
																(int) rel->relid, JOIN_INNER, NULL);
			if (join.selectivity < best.selectivity)
			{
				best = join;
				best_table = other;
				best_key = key;
			}
		}
	}
	if (best_key == NULL)
		return NULL;

	best.path = key_path(root, best_table, best_key);
	best.key_count = best.path->rows;
	best.key_cost = best.path->total_cost;
	best.index = btree_for(rel, &best);
	return memcpy(palloc(sizeof(best)), &best, sizeof(best));
}

/* Of two alternatives, setrefs.c keeps only those that some expression of the plan chooses. */
static Expr *
hashed_subplan(Expr *clause, SubPlan **subplan)
{
	AlternativeSubPlan *only;

	*subplan = (SubPlan *) clause;
	if (!IsA(clause, AlternativeSubPlan))
		return IsA(clause, SubPlan) && (*subplan)->useHashTable ? clause : NULL;

	*subplan = llast_node(SubPlan, ((AlternativeSubPlan *) clause)->subplans);
	only = makeNode(AlternativeSubPlan);
	only->subplans = list_make1(*subplan);
	return (*subplan)->useHashTable ? (Expr *) only : NULL;
}

FlashJoinFilter *
flash_subquery_filter(PlannerInfo *root, RelOptInfo *rel, Expr *clause)
{
	SubPlan *subplan;
	FlashJoinFilter join = {.subplan = hashed_subplan(clause, &subplan)};
	OpExpr *equality = join.subplan != NULL ? (OpExpr *) subplan->testexpr : NULL;
	const Plan *plan;
	Node *key;

	if (equality == NULL || !IsA(equality, OpExpr) || list_length(subplan->paramIds) != 1)
		return NULL;
	key = lsecond(equality->args);
	if (IsA(key, RelabelType))
		key = (Node *) ((RelabelType *) key)->arg;

	join.column = linitial(equality->args);
	join.opno = equality->opno;
	join.collation = equality->inputcollid;
	join.index = btree_for(rel, &join);
	if (!IsA(key, Param) || join.index == NULL)
		return NULL;

	plan = planner_subplan_get_plan(root, subplan);
	join.key_count = plan->plan_rows;
	join.key_cost = plan->total_cost;
	join.selectivity =
		Min(1, join.key_count * clause_selectivity(root, (Node *) equality, 0, JOIN_INNER, NULL));
	return memcpy(palloc(sizeof(join)), &join, sizeof(join));
}
