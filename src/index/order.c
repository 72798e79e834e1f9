/*
 * order.c
 *	  Works out what a query does with the order of its rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_amop.h"
#include "commands/defrem.h"
#include "optimizer/paths.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "index/am.h"
#include "index/order.h"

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

static bool
wants_first_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 &&
		   (query->hasWindowFuncs ? window_keeps_order(root) : query->sortClause != NIL) &&
		   !query->hasAggs && query->groupClause == NIL && query->distinctClause == NIL &&
		   !computes_minimum(query);
}

static bool
may_be_merged_on(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *key)
{
	ListCell *cell;

	/* An outer join's conditions are here, and an inner join's in the equivalence class. */
	foreach (cell, rel->joininfo)
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (rinfo->mergeopfamilies == NIL)
			continue;
		update_mergeclause_eclasses(root, rinfo);
		if (rinfo->left_ec == key || rinfo->right_ec == key)
			return true;
	}
	return eclass_useful_for_merging(root, key, rel);
}

bool
flash_order_suffices(PlannerInfo *root, const Path *path)
{
	return wants_first_rows(root) &&
		   (path->pathkeys == NIL ||
			!may_be_merged_on(root, path->parent,
							  linitial_node(PathKey, path->pathkeys)->pk_eclass));
}

/* Whether some operator class of flash orders by it. */
static bool
is_distance(Oid opno)
{
	Oid flash = get_index_am_oid("flash", true);
	CatCList *entries = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(opno));
	bool found = false;

	for (int i = 0; i < entries->n_members; i++)
	{
		Form_pg_amop entry = (Form_pg_amop) GETSTRUCT(&entries->members[i]->tuple);

		found |= entry->amopmethod == flash && entry->amoppurpose == AMOP_ORDER;
	}
	ReleaseSysCacheList(entries);
	return found;
}

static bool
starts_with_distance(const List *ordering)
{
	ListCell *cell;

	if (ordering == NIL)
		return false;
	foreach (cell, linitial_node(PathKey, ordering)->pk_eclass->ec_members)
	{
		OpExpr *key = (OpExpr *) lfirst_node(EquivalenceMember, cell)->em_expr;

		if (IsA(key, OpExpr) && is_distance(key->opno))
			return true;
	}
	return false;
}

/* There is no telling what indexes another server has. */
static bool
may_have_index(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->indexlist)
		if (lfirst_node(IndexOptInfo, cell)->amcostestimate == flash_cost_estimate)
			return true;
	return rel->fdwroutine != NULL;
}

/* Whether a query, or one in its FROM clause, asks for an order that a flash index can give. */
static bool
may_scan_in_order(const PlannerInfo *root)
{
	for (int i = 1; root != NULL && i < root->simple_rel_array_size; i++)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		if (rel == NULL)
			continue;
		if (may_scan_in_order(rel->subroot) ||
			(may_have_index(rel) && starts_with_distance(root->query_pathkeys)))
			return true;
	}
	return false;
}

void
flash_doubt_subquery_order(PlannerInfo *root, RelOptInfo *rel)
{
	bool in_doubt = may_scan_in_order(rel->subroot);
	ListCell *cell;

	/* WITH queries are planned apart, with the other subplans. */
	foreach (cell, root->glob->subroots)
		in_doubt |= may_scan_in_order(lfirst(cell));

	foreach (cell, rel->pathlist)
		if (in_doubt && !flash_order_suffices(root, lfirst(cell)))
			((Path *) lfirst(cell))->pathkeys = NIL;
}

/*
 * The other server is sent a cursor, whatever this query is, and takes that as leave to use its
 * index.  A path without pathkeys sends it no ORDER BY.
 */
void
flash_doubt_foreign_order(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (IsA(path, ForeignPath) && starts_with_distance(path->pathkeys) &&
			!flash_order_suffices(root, path))
			path->pathkeys = NIL;
	}
}
