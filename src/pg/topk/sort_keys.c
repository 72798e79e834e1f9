/*
 * sort_keys.c
 *	  Makes sort keys, sorts and compares rows by them, and shows them in EXPLAIN.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/planmain.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg/common/compat.h"
#include "pg/topk/sort_keys.h"

Sort *
flash_make_sort_keys(List *clauses, Plan *input)
{
	Sort *keys = make_sort_from_sortclauses(clauses, input);

	keys->plan.lefttree = NULL;
	keys->plan.targetlist = NIL;
	return keys;
}

Tuplesortstate *
flash_begin_sort(const Sort *keys, PlanState *input, int kilobytes)
{
	return tuplesort_begin_heap(ExecGetResultType(input), keys->numCols, keys->sortColIdx,
								keys->sortOperators, keys->collations, keys->nullsFirst, kilobytes,
								NULL, TUPLESORT_NONE);
}

SortSupport
flash_key_comparators(const Sort *keys)
{
	SortSupport comparators = palloc0(keys->numCols * sizeof(SortSupportData));

	for (int i = 0; i < keys->numCols; i++)
	{
		comparators[i].ssup_cxt = CurrentMemoryContext;
		comparators[i].ssup_collation = keys->collations[i];
		comparators[i].ssup_nulls_first = keys->nullsFirst[i];
		comparators[i].ssup_attno = keys->sortColIdx[i];
		PrepareSortSupportFromOrderingOp(keys->sortOperators[i], &comparators[i]);
	}
	return comparators;
}

bool
flash_rows_are_tied(SortSupport comparators, int count, TupleTableSlot *a, TupleTableSlot *b)
{
	for (SortSupport key = comparators; key < comparators + count; key++)
	{
		bool a_is_null;
		bool b_is_null;
		Datum a_value = slot_getattr(a, key->ssup_attno, &a_is_null);
		Datum b_value = slot_getattr(b, key->ssup_attno, &b_is_null);

		if (ApplySortComparator(a_value, a_is_null, b_value, b_is_null, key) != 0)
			return false;
	}
	return true;
}

static const char *
direction_text(Oid sort_operator, bool nulls_first)
{
	bool descends;

	(void) get_equality_op_for_ordering_op(sort_operator, &descends);
	if (descends)
		return nulls_first ? " DESC" : " DESC NULLS LAST";
	return nulls_first ? " NULLS FIRST" : "";
}

/* A plan has names only for the relations that it reads. */
static bool
has_several_relations(const ExplainState *explain)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, explain->rtable_names)
		count += lfirst(cell) != NULL;
	return count > 1;
}

char *
flash_deparse(Node *expression, CustomScanState *node, List *ancestors, const ExplainState *explain)
{
	List *context = set_deparse_context_plan(explain->deparse_cxt, node->ss.ps.plan, ancestors);
	bool qualify = explain->verbose || has_several_relations(explain);

	return deparse_expression(expression, context, qualify, true);
}

void
flash_explain_keys(const char *label, const Sort *keys, CustomScanState *node, List *ancestors,
				   ExplainState *explain)
{
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	List *texts = NIL;

	for (int i = 0; i < keys->numCols; i++)
	{
		TargetEntry *key = list_nth(plan->custom_scan_tlist, keys->sortColIdx[i] - 1);

		texts = lappend(
			texts, psprintf("%s%s", flash_deparse((Node *) key->expr, node, ancestors, explain),
							direction_text(keys->sortOperators[i], keys->nullsFirst[i])));
	}
	ExplainPropertyList(label, texts, explain);
}
