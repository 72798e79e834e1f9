/*
 * distinct_node.c
 *	  Executes FlashDistinct, which passes on the first row of each group.
 *
 * The keys of the groups that it has returned are in a search tree.  A hash table would not do,
 * because a SELECT DISTINCT often includes a column of pgvector's, whose types cannot be hashed.
 *
 * If the tree is full, the rest of the input is sorted by group, and the first rows of the new
 * groups are sorted back into the input's order.  Where that happens depends only on the input, so
 * all pages of a result see the groups in the same order.  The input is also sorted if it begins
 * with a NULL or a NaN that an aggregate would skip, since any later row may be of the same group.
 */
#include "postgres.h"

#include <math.h>

#include "commands/explain.h"
#include "executor/executor.h"
#include "lib/rbtree.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/planner/monotone.h"
#include "pg/topk/distinct.h"
#include "pg/topk/sort_keys.h"

typedef struct SeenGroup
{
	RBTNode node;
	NullableDatum keys[FLEXIBLE_ARRAY_MEMBER];
} SeenGroup;

typedef struct DistinctState
{
	CustomScanState node;
	PlanState *input;
	const Sort *keys;
	SortSupport comparators;
	AttrNumber order_column;
	int skips;
	ExprState *run_condition;
	int kilobytes; /* for the tree and for each sort, of which two exist at a time */

	MemoryContext tree_context;
	RBTree *seen; /* NULL until the first row */
	SeenGroup *probe;

	Tuplesortstate *rest; /* the groups that remain, once they have been sorted */
	TupleTableSlot *sorted_row;
} DistinctState;

static void *
plan_private(const DistinctState *state, FlashDistinctPrivate which)
{
	return list_nth(castNode(CustomScan, state->node.ss.ps.plan)->custom_private, which);
}

static size_t
group_size(const DistinctState *state)
{
	return offsetof(SeenGroup, keys) + state->keys->numCols * sizeof(NullableDatum);
}

static void
begin_distinct(CustomScanState *node, EState *estate, int flags)
{
	DistinctState *state = (DistinctState *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);

	/* The node does not project.  It works on the input's slot or the sort's, of whatever kind. */
	node->ss.ps.resultopsfixed = false;
	node->ss.ps.scanopsfixed = false;

	state->input = ExecInitNode(linitial(plan->custom_plans), estate, flags);
	state->keys = plan_private(state, FLASH_DISTINCT_KEYS);
	state->comparators = flash_key_comparators(state->keys);
	state->order_column = castNode(Sort, plan_private(state, FLASH_DISTINCT_ORDER))->sortColIdx[0];
	state->skips = intVal(plan_private(state, FLASH_DISTINCT_SKIPS));
	state->run_condition = ExecInitQual(plan->custom_exprs, &node->ss.ps);
	state->kilobytes = (int) Min((size_t) work_mem, get_hash_memory_limit() / 1024 / 2);
	state->tree_context =
		AllocSetContextCreate(CurrentMemoryContext, "flash groups", ALLOCSET_SMALL_SIZES);
	state->probe = palloc(group_size(state));
	state->sorted_row =
		ExecInitExtraTupleSlot(estate, ExecGetResultType(state->input), &TTSOpsMinimalTuple);
	node->custom_ps = list_make1(state->input);
}

/* Comparators may detoast, and free nothing. */
static MemoryContext
switch_to_row_memory(const DistinctState *state)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;

	ResetExprContext(context);
	return MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
}

static int
compare_groups(const RBTNode *a, const RBTNode *b, void *argument)
{
	const DistinctState *state = argument;
	const NullableDatum *a_keys = ((const SeenGroup *) a)->keys;
	const NullableDatum *b_keys = ((const SeenGroup *) b)->keys;
	int order = 0;

	for (int i = 0; i < state->keys->numCols && order == 0; i++)
		order = ApplySortComparator(a_keys[i].value, a_keys[i].isnull, b_keys[i].value,
									b_keys[i].isnull, &state->comparators[i]);
	return order;
}

static RBTNode *
allocate_group(void *argument)
{
	const DistinctState *state = argument;

	return MemoryContextAlloc(state->tree_context, group_size(state));
}

/* No group is inserted twice or deleted, so the tree needs no functions for that. */
static void
create_tree(DistinctState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->tree_context);

	state->seen = rbt_create(group_size(state), compare_groups, NULL, allocate_group, NULL, state);
	MemoryContextSwitchTo(caller);
}

/* Leaves the row's keys in the probe. */
static bool
is_seen(DistinctState *state, TupleTableSlot *row)
{
	NullableDatum *keys = state->probe->keys;
	MemoryContext caller = switch_to_row_memory(state);
	bool found;

	for (int i = 0; i < state->keys->numCols; i++)
		keys[i].value = slot_getattr(row, state->keys->sortColIdx[i], &keys[i].isnull);
	found = rbt_find(state->seen, &state->probe->node) != NULL;
	MemoryContextSwitchTo(caller);
	return found;
}

static void
remember_probe(DistinctState *state)
{
	TupleDesc columns = ExecGetResultType(state->input);
	NullableDatum *keys = state->probe->keys;
	MemoryContext caller = MemoryContextSwitchTo(state->tree_context);
	bool is_new;

	for (int i = 0; i < state->keys->numCols; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, state->keys->sortColIdx[i] - 1);

		if (!keys[i].isnull)
			keys[i].value = datumCopy(keys[i].value, column->attbyval, column->attlen);
	}
	switch_to_row_memory(state);
	rbt_insert(state->seen, &state->probe->node, &is_new);
	MemoryContextSwitchTo(caller);
}

/* A NULL fails the run condition too, but it may come before the rows that pass. */
static bool
is_past_bound(const DistinctState *state, TupleTableSlot *row)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;

	context->ecxt_scantuple = row;
	return !ExecQualAndReset(state->run_condition, context) &&
		   !slot_attisnull(row, state->order_column);
}

/* The input's next row that is not of a group in the tree, or NULL. */
static TupleTableSlot *
next_unseen(DistinctState *state, bool stops_at_bound)
{
	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(state->input);

		if (TupIsNull(row) || (stops_at_bound && is_past_bound(state, row)))
			return NULL;
		if (!is_seen(state, row))
			return row;
	}
}

static void
forget_groups(DistinctState *state)
{
	MemoryContextReset(state->tree_context);
	state->seen = NULL;
}

/* The node's scan slot has the first row of the group before, if there was one. */
static bool
starts_group(const DistinctState *state, TupleTableSlot *row)
{
	TupleTableSlot *previous = state->node.ss.ss_ScanTupleSlot;
	MemoryContext caller = switch_to_row_memory(state);
	bool starts = TupIsNull(previous) ||
				  !flash_rows_are_tied(state->comparators, state->keys->numCols, previous, row);

	MemoryContextSwitchTo(caller);
	return starts;
}

static Tuplesortstate *
begin_sort(const DistinctState *state, FlashDistinctPrivate keys)
{
	return flash_begin_sort(plan_private(state, keys), state->input, state->kilobytes);
}

/* Whether the row stands for its group only if the group has no later row. */
static bool
may_be_skipped(const DistinctState *state, TupleTableSlot *row)
{
	Oid type = TupleDescAttr(row->tts_tupleDescriptor, state->order_column - 1)->atttypid;
	bool is_null;
	Datum value = slot_getattr(row, state->order_column, &is_null);
	MemoryContext caller;
	bool is_nan;

	if (is_null)
		return (state->skips & FLASH_SKIPS_NULL) != 0;
	if ((state->skips & FLASH_SKIPS_NAN) == 0)
		return false;

	caller = switch_to_row_memory(state);
	is_nan = isnan(flash_number_value(value, type));
	MemoryContextSwitchTo(caller);
	return is_nan;
}

/*
 * Finds all remaining groups, from the given row on.  A row that may be skipped gives way even to
 * one that is past the bound.
 */
static void
sort_rest(DistinctState *state, TupleTableSlot *row)
{
	bool stops_at_bound = !may_be_skipped(state, row);
	Tuplesortstate *by_group = begin_sort(state, FLASH_DISTINCT_BY_GROUP);

	for (; row != NULL; row = next_unseen(state, stops_at_bound))
		tuplesort_puttupleslot(by_group, row);
	forget_groups(state);
	tuplesort_performsort(by_group);

	state->rest = begin_sort(state, FLASH_DISTINCT_ORDER);
	ExecClearTuple(state->node.ss.ss_ScanTupleSlot);
	while ((row = flash_next_sorted(by_group, state->sorted_row)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (!starts_group(state, row))
			continue;
		ExecCopySlot(state->node.ss.ss_ScanTupleSlot, row);
		tuplesort_puttupleslot(state->rest, row);
	}
	tuplesort_end(by_group);
	tuplesort_performsort(state->rest);
}

static bool
tree_is_full(const DistinctState *state)
{
	return MemoryContextMemAllocated(state->tree_context, false) >=
		   state->kilobytes * (size_t) 1024;
}

static TupleTableSlot *
run_distinct(CustomScanState *node)
{
	DistinctState *state = (DistinctState *) node;

	if (state->rest == NULL)
	{
		TupleTableSlot *row;

		if (state->seen == NULL)
			create_tree(state);
		row = next_unseen(state, true);
		if (row == NULL)
			return NULL;
		if (!may_be_skipped(state, row) && !tree_is_full(state))
		{
			remember_probe(state);
			return row;
		}
		sort_rest(state, row);
	}
	return flash_next_sorted(state->rest, state->sorted_row);
}

static void
end_sort(DistinctState *state)
{
	ExecClearTuple(state->sorted_row);
	if (state->rest != NULL)
		tuplesort_end(state->rest);
	state->rest = NULL;
}

static void
rescan_distinct(CustomScanState *node)
{
	DistinctState *state = (DistinctState *) node;

	end_sort(state);
	forget_groups(state);

	/* An input whose parameters have changed is rescanned when it is next asked for a row. */
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->input, node->ss.ps.chgParam);
	if (state->input->chgParam == NULL)
		ExecReScan(state->input);
}

static void
end_distinct(CustomScanState *node)
{
	DistinctState *state = (DistinctState *) node;

	end_sort(state);
	ExecEndNode(state->input);
}

static void
explain_distinct(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);

	flash_explain_keys("Group Key", ((DistinctState *) node)->keys, node, ancestors, explain);
	if (plan->custom_exprs != NIL)
		ExplainPropertyText("Run Condition",
							flash_deparse((Node *) make_ands_explicit(plan->custom_exprs), node,
										  ancestors, explain),
							explain);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "FlashDistinct",
											  .BeginCustomScan = begin_distinct,
											  .ExecCustomScan = run_distinct,
											  .EndCustomScan = end_distinct,
											  .ReScanCustomScan = rescan_distinct,
											  .ExplainCustomScan = explain_distinct};
	DistinctState *state = (DistinctState *) newNode(sizeof(DistinctState), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *) state;
}

const CustomScanMethods flash_distinct_methods = {"FlashDistinct", create_state};
