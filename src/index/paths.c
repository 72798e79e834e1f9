/*
 * paths.c
 *	  Adds the scans of a flash index that the planner does not think of, and takes others away.
 *
 * The planner is asked again, about one index and with another ordering in place of the query's.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "index/am.h"
#include "index/compat.h"
#include "index/order.h"

FlashNamedIndex flash_named_index;
uint64 flash_named_scans;

static set_rel_pathlist_hook_type next_hook;
static set_join_pathlist_hook_type next_join_hook;
static get_relation_info_hook_type next_info_hook;

/* Whether the clause is column = ANY (array), or the like, in a form that the index can apply. */
static bool
is_array_clause(PlannerInfo *root, RestrictInfo *rinfo, IndexOptInfo *index, int column)
{
	ScalarArrayOpExpr *clause = (ScalarArrayOpExpr *) rinfo->clause;
	Oid collation = index->indexcollations[column];

	return IsA(clause, ScalarArrayOpExpr) && clause->useOr && !rinfo->pseudoconstant &&
		   restriction_is_securely_promotable(rinfo, index->rel) &&
		   match_index_to_operand(linitial(clause->args), column, index) &&
		   is_pseudo_constant_for_index(root, lsecond(clause->args), index) &&
		   (!OidIsValid(collation) || collation == clause->inputcollid) &&
		   op_in_opfamily(clause->opno, index->opfamily[column]);
}

/* The planner leaves such clauses out of an ordered path: they would upset a B-tree's order. */
static IndexPath *
with_array_clauses(PlannerInfo *root, IndexPath *path)
{
	IndexOptInfo *index = path->indexinfo;
	List *clauses = list_copy(path->indexclauses);
	ListCell *cell;

	for (int column = 1; column < index->nkeycolumns; column++)
		foreach (cell, index->indrestrictinfo)
			if (is_array_clause(root, lfirst(cell), index, column))
			{
				IndexClause *clause = makeNode(IndexClause);

				clause->rinfo = lfirst(cell);
				clause->indexquals = list_make1(clause->rinfo);
				clause->indexcol = (AttrNumber) column;
				clauses = lappend(clauses, clause);
			}

	return create_index_path(root, index, clauses, path->indexorderbys, path->indexorderbycols,
							 path->path.pathkeys, path->indexscandir, false,
							 PATH_REQ_OUTER(&path->path), 1, false);
}

static void
add_paths(PlannerInfo *root, IndexOptInfo *index, List *ordering)
{
	RelOptInfo *rel = index->rel;
	List *query_ordering = root->query_pathkeys;
	List *all_indexes = rel->indexlist;
	List *other_paths = rel->pathlist;
	List *paths;
	ListCell *cell;

	root->query_pathkeys = ordering;
	rel->indexlist = list_make1(index);
	rel->pathlist = NIL;
	create_index_paths(root, rel);
	paths = rel->pathlist;
	root->query_pathkeys = query_ordering;
	rel->indexlist = all_indexes;
	rel->pathlist = other_paths;

	foreach (cell, paths)
	{
		IndexPath *path = lfirst_node(IndexPath, cell);

		if (!FLASH_PLANNER_ORDERS_WITH_ARRAYS && path->indexorderbys != NIL)
			path = with_array_clauses(root, path);
		add_path(rel, &path->path);
	}
}

/*
 * Passes boolean columns off as those of a hash index, which has the same operator.  The paths that
 * were made without them have to go, or they would win a tie.
 */
static void
disguise_booleans(IndexOptInfo *index)
{
	RelOptInfo *rel = index->rel;
	ListCell *cell;

	for (int column = 1; column < index->nkeycolumns; column++)
		if (index->opcintype[column] == BOOLOID)
			index->opfamily[column] = BOOL_HASH_FAM_OID;

	foreach (cell, rel->pathlist)
		if (IsA(lfirst(cell), IndexPath) && lfirst_node(IndexPath, cell)->indexinfo == index)
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
}

static void
add_index_paths(PlannerInfo *root, IndexOptInfo *index)
{
	List *ordering = root->query_pathkeys;
	bool has_conditions = index->rel->baserestrictinfo != NIL || index->rel->joininfo != NIL;
	bool may_filter = has_conditions && index->nkeycolumns > 1;
	bool missed_arrays = may_filter && !FLASH_PLANNER_ORDERS_WITH_ARRAYS;
	bool missed_booleans = may_filter && !FLASH_PLANNER_MATCHES_BOOLEANS;

	if (missed_booleans)
		disguise_booleans(index);

	/* Of ORDER BY distance, id the scan gives the distance, and an incremental sort the rest. */
	if (list_length(ordering) > 1 || (ordering != NIL && missed_arrays))
		add_paths(root, index, list_make1(linitial(ordering)));

	/* A radius needs no ordering, but the planner adds any that fits, even if it is ruled out. */
	if ((ordering != NIL && has_conditions) || missed_booleans)
		add_paths(root, index, NIL);
}

static void
add_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	ListCell *cell;

	if (next_hook)
		next_hook(root, rel, rti, rte);
	if (rte->rtekind == RTE_SUBQUERY || rte->rtekind == RTE_CTE)
		flash_doubt_subquery_order(root, rel);
	if (rel->fdwroutine != NULL)
		flash_doubt_foreign_order(root, rel);
	if (rte->inh || rte->tablesample || IS_DUMMY_REL(rel))
		return;

	foreach (cell, rel->indexlist)
		if (lfirst_node(IndexOptInfo, cell)->amcostestimate == flash_cost_estimate)
			add_index_paths(root, lfirst(cell));
}

static void
check_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
				 JoinType type, JoinPathExtraData *extra)
{
	if (next_join_hook)
		next_join_hook(root, join, outer, inner, type, extra);
	if (join->fdwroutine != NULL)
		flash_doubt_foreign_order(root, join);
}

bool
flash_is_named_index(Oid index)
{
	return index == flash_named_index.index ||
		   (get_rel_relispartition(index) &&
			list_member_oid(get_partition_ancestors(index), flash_named_index.index));
}

static void
hide_other_indexes(PlannerInfo *root, Oid table, bool inherited, RelOptInfo *rel)
{
	List *others = NIL;
	bool has_named = false;
	ListCell *cell;

	if (next_info_hook)
		next_info_hook(root, table, inherited, rel);
	if (flash_named_index.parameters == NULL || root->query_level > 1 ||
		root->glob->boundParams != flash_named_index.parameters)
		return;

	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->amcostestimate != flash_cost_estimate)
			continue;
		if (flash_is_named_index(index->indexoid))
			has_named = true;
		else
			others = lappend(others, index);
	}

	/* REINDEX CONCURRENTLY may have replaced the named one since it was opened. */
	if (has_named)
		rel->indexlist = list_difference_ptr(rel->indexlist, others);
}

void
flash_install_planner_hook(void)
{
	next_info_hook = get_relation_info_hook;
	get_relation_info_hook = hide_other_indexes;
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_relation_paths;
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = check_join_paths;
}
