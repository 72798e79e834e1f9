/*
 * clauses.c
 *	  Decides which of a table's clauses make up a search's filter.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "pg/filter/clauses.h"

/* Whether row-level security applies to the table, or to one that it is scanned as a part of. */
static bool
has_policy(PlannerInfo *root, Index relid)
{
	AppendRelInfo *parent = root->append_rel_array ? root->append_rel_array[relid] : NULL;

	return root->simple_rte_array[relid]->securityQuals != NIL ||
		   (parent != NULL && has_policy(root, parent->parent_relid));
}

bool
flash_is_one_time_filter(const RestrictInfo *rinfo)
{
	return bms_is_empty(rinfo->clause_relids) &&
		   !contain_volatile_functions((Node *) rinfo->clause);
}

static const PlannerInfo *
subplan_root(const PlannerInfo *root, const SubPlan *subplan)
{
	return list_nth(root->glob->subroots, subplan->plan_id - 1);
}

/* contain_volatile_functions() does not look into a subquery that has been planned. */
static bool
has_volatile_subplan(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
	{
		const PlannerInfo *subroot = subplan_root(root, (SubPlan *) node);

		if (contain_volatile_functions((Node *) subroot->parse) ||
			has_volatile_subplan((Node *) subroot->parse, root))
			return true;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_volatile_subplan, root, 0);
	return expression_tree_walker(node, has_volatile_subplan, root);
}

static bool
is_volatile(PlannerInfo *root, Node *expression)
{
	return contain_volatile_functions(expression) || has_volatile_subplan(expression, root);
}

/* Whether a hashed subplan may have to be run again for another row of an outer query. */
static bool
has_changing_hash_table(Node *node, PlannerInfo *root)
{
	if (node == NULL || root->parent_root == NULL)
		return false;
	if (IsA(node, SubPlan) && ((SubPlan *) node)->useHashTable &&
		!bms_is_empty(subplan_root(root, (SubPlan *) node)->outer_params))
		return true;
	return expression_tree_walker(node, has_changing_hash_table, root);
}

/* Each copy of a hashed subplan has its own table, but the first rebuild clears 'chgParam'. */
bool
flash_can_duplicate(PlannerInfo *root, Node *expression)
{
	return !is_volatile(root, expression) && !has_changing_hash_table(expression, root);
}

static bool
follows_from_predicate(const IndexOptInfo *index, const RestrictInfo *rinfo)
{
	return index->indpred != NIL && !contain_mutable_functions((Node *) rinfo->clause) &&
		   predicate_implied_by(list_make1(rinfo->clause), index->indpred, false);
}

bool
flash_can_prefilter(PlannerInfo *root, const RelOptInfo *rel)
{
	Relation table = table_open(root->simple_rte_array[rel->relid]->relid, NoLock);
	bool is_heap = table->rd_tableam == GetHeapamTableAmRoutine();

	table_close(table, NoLock);
	return is_heap;
}

FlashFilterClauses
flash_filter_clauses(PlannerInfo *root, const IndexOptInfo *index, List *applied, List *measured)
{
	RelOptInfo *rel = index->rel;
	Index query_level = has_policy(root, rel->relid) ? root->qual_security_level : 0;
	FlashFilterClauses clauses = {.is_safe = true};
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);
		bool is_policy = rinfo->security_level < query_level;

		if (flash_is_one_time_filter(rinfo))
			continue;
		if (list_member_ptr(measured, rinfo) || is_volatile(root, (Node *) rinfo->clause))
		{
			clauses.is_safe &= !is_policy;
			continue;
		}

		clauses.tested = lappend(clauses.tested, rinfo);
		if (list_member_ptr(applied, rinfo) || follows_from_predicate(index, rinfo))
			continue;
		clauses.unapplied = lappend(clauses.unapplied, rinfo);
		if (is_policy)
			clauses.policies = lappend(clauses.policies, rinfo);
	}

	if (clauses.policies != NIL)
		clauses.is_safe &= flash_can_prefilter(root, rel);
	return clauses;
}
