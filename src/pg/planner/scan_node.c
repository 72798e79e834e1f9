/*
 * scan_node.c
 *	  Executes FlashScan.
 *
 * It drives the access method as an index scan does.  Beyond that it tells the search whether it
 * may be approximate and where it may end, and it gives the distance that the search has measured
 * to the rest of the query, so that no value is detoasted or computed a second time.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "pg/common/compat.h"
#include "pg/planner/named.h"
#include "pg/planner/scan_node.h"
#include "pg/planner/threshold.h"
#include "pg/segments/image.h"
#include "pg/types/metric.h"

/* The scan of the table.  Its callbacks are given only this. */
typedef struct TableScan
{
	SeqScanState base;
	FlashScanState *owner;
} TableScan;

static void
add_operator_key(FlashScanState *state, int column, int flags, Oid opno, Oid collation,
				 Expr *operand)
{
	int strategy;
	Oid left_type;
	Oid right_type;

	get_op_opfamily_properties(opno, state->index->rd_opfamily[column], (flags & SK_ORDER_BY) != 0,
							   &strategy, &left_type, &right_type);
	ScanKeyEntryInitialize(&state->keys[list_length(state->operands)], flags,
						   (AttrNumber) (column + 1), strategy, right_type, collation,
						   get_opcode(opno), 0);
	state->operands = lappend(state->operands, ExecInitExpr(operand, &state->node.ss.ps));
}

static void
add_condition_key(FlashScanState *state, int column, Expr *condition)
{
	if (IsA(condition, NullTest))
	{
		bool wants_null = ((NullTest *) condition)->nulltesttype == IS_NULL;

		ScanKeyEntryInitialize(&state->keys[list_length(state->operands)],
							   SK_ISNULL | (wants_null ? SK_SEARCHNULL : SK_SEARCHNOTNULL),
							   (AttrNumber) (column + 1), InvalidStrategy, InvalidOid, InvalidOid,
							   InvalidOid, 0);
		state->operands = lappend(state->operands, NULL);
	}
	else if (IsA(condition, ScalarArrayOpExpr))
	{
		ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) condition;

		add_operator_key(state, column, SK_SEARCHARRAY, any->opno, any->inputcollid,
						 lsecond(any->args));
	}
	else
	{
		OpExpr *call = castNode(OpExpr, condition);

		add_operator_key(state, column, 0, call->opno, call->inputcollid, lsecond(call->args));
	}
}

static void
init_keys(FlashScanState *state, const CustomScan *plan)
{
	List *conditions = flash_scan_expression(state, FLASH_SCAN_CONDITIONS);
	List *columns = flash_scan_private(state, FLASH_SCAN_COLUMNS);
	ListCell *condition;
	ListCell *column;

	state->condition_count = list_length(conditions);
	state->keys = palloc((state->condition_count + 1) * sizeof(ScanKeyData));
	forboth (condition, conditions, column, columns)
		add_condition_key(state, lfirst_int(column), lfirst(condition));

	if (state->is_ordered)
	{
		OpExpr *distance = castNode(OpExpr, llast_node(TargetEntry, plan->custom_scan_tlist)->expr);

		add_operator_key(state, 0, SK_ORDER_BY,
						 flash_family_distance(distance->opno, state->index->rd_opfamily[0]),
						 distance->inputcollid, flash_scan_expression(state, FLASH_SCAN_QUERY));
	}
}

/* Under EvalPlanQual, a row may be a newer version than the index has seen. */
static bool
is_rechecking(const FlashScanState *state)
{
	return state->node.ss.ps.state->es_epq_active != NULL;
}

static void
init_table_scan(FlashScanState *state, const CustomScan *plan, EState *estate)
{
	Relation table = state->node.ss.ss_currentRelation;
	TableScan *scan = (TableScan *) newNode(sizeof(TableScan), T_SeqScanState);
	PlanState *base = &scan->base.ss.ps;
	List *columns = plan->custom_scan_tlist;

	scan->owner = state;
	state->table = &scan->base.ss;
	base->plan = state->node.ss.ps.plan;
	base->state = estate;
	ExecAssignExprContext(estate, base);
	ExecInitScanTupleSlot(estate, state->table, RelationGetDescr(table),
						  table_slot_callbacks(table));

	if (state->is_ordered && !is_rechecking(state))
		columns = list_delete_last(list_copy(columns));
	base->ps_ProjInfo =
		ExecBuildProjectionInfo(columns, base->ps_ExprContext, state->node.ss.ss_ScanTupleSlot,
								base, RelationGetDescr(table));
}

static void
init_filter(FlashScanState *state, int flags)
{
	List *plan = flash_scan_private(state, FLASH_SCAN_FILTER);

	state->qual = state->node.ss.ps.qual;
	if (plan == NIL || is_rechecking(state))
		return;
	state->filter = flash_filter_begin(
		&state->node, plan, flash_scan_expression(state, FLASH_SCAN_FILTER_EXPRESSIONS), flags);
	state->qual =
		ExecInitQual(flash_scan_expression(state, FLASH_SCAN_LATE_QUAL), &state->node.ss.ps);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	FlashScanState *state = (FlashScanState *) node;
	PlanState *self = &node->ss.ps;
	CustomScan *plan = castNode(CustomScan, self->plan);
	int link = intVal(flash_scan_private(state, FLASH_SCAN_LINK));

	state->index = index_open(linitial_oid(flash_scan_private(state, FLASH_SCAN_INDEX)),
							  exec_rt_fetch(plan->scan.scanrelid, estate)->rellockmode);
	state->is_ordered = flash_scan_expression(state, FLASH_SCAN_QUERY) != NULL;
	state->key_context = CreateExprContext(estate);
	state->one_time_filters =
		ExecInitQual(flash_scan_expression(state, FLASH_SCAN_ONE_TIME_FILTERS), self);
	state->batching.gates = ExecInitQual(flash_scan_expression(state, FLASH_SCAN_GATES), self);
	state->conditions = ExecInitQual(flash_scan_expression(state, FLASH_SCAN_CONDITIONS), self);
	state->thresholds =
		flash_init_thresholds(flash_scan_expression(state, FLASH_SCAN_THRESHOLDS), self);
	state->limit = ExecInitExpr(flash_scan_expression(state, FLASH_SCAN_LIMIT), self);
	state->offset = ExecInitExpr(flash_scan_expression(state, FLASH_SCAN_OFFSET), self);
	state->earlier_searches = flash_last_search_number;
	init_keys(state, plan);
	init_table_scan(state, plan, estate);
	init_filter(state, flags);
	if (link >= 0 && !is_rechecking(state))
		estate->es_param_exec_vals[link].value = PointerGetDatum(state);
}

static NullableDatum
evaluate(const FlashScanState *state, ExprState *expression)
{
	NullableDatum result = {.isnull = true};

	if (expression != NULL)
		result.value = ExecEvalExpr(expression, state->key_context, &result.isnull);
	return result;
}

static double
least_threshold(const FlashScanState *state)
{
	return flash_least_threshold(state->thresholds, &state->keys[state->condition_count],
								 state->key_context);
}

/*
 * A later page continues the search of the first, which may have been in another statement.  Any
 * other search continues one of its own statement, so that equal subqueries have equal rows.
 */
static uint64
continues_after(const FlashScanState *state)
{
	NullableDatum offset = evaluate(state, state->offset);

	return !offset.isnull && DatumGetInt64(offset.value) > 0 ? 0 : state->earlier_searches;
}

static FlashScanGoal
goal_of(const FlashScanState *state, bool approximate)
{
	return (FlashScanGoal){.approximate = approximate,
						   .order = intVal(flash_scan_private(state, FLASH_SCAN_ORDER)),
						   .threshold = least_threshold(state),
						   .keeps_nan = boolVal(flash_scan_private(state, FLASH_SCAN_KEEPS_NAN)),
						   .continues_after = continues_after(state)};
}

static void
set_keys(FlashScanState *state, const FlashPreparedSearch *prepared)
{
	ListCell *cell;

	foreach (cell, state->operands)
	{
		ScanKey key = &state->keys[foreach_current_index(cell)];
		NullableDatum operand = prepared->operands[foreach_current_index(cell)];

		if (lfirst(cell) == NULL)
			continue;
		key->sk_argument = operand.value;
		key->sk_flags = operand.isnull ? key->sk_flags | SK_ISNULL : key->sk_flags & ~SK_ISNULL;
	}
}

FlashPreparedSearch *
flash_evaluate_keys(FlashScanState *state)
{
	FlashPreparedSearch *prepared = palloc(offsetof(FlashPreparedSearch, operands) +
										   list_length(state->operands) * sizeof(NullableDatum));
	NullableDatum *query = &prepared->operands[state->condition_count];
	NullableDatum limit;
	ListCell *cell;

	foreach (cell, state->operands)
		prepared->operands[foreach_current_index(cell)] = evaluate(state, lfirst(cell));
	if (state->is_ordered && !query->isnull)
		query->value = PointerGetDatum(PG_DETOAST_DATUM(query->value));
	set_keys(state, prepared);

	limit = evaluate(state, state->limit);
	prepared->limit = limit.isnull ? 0 : DatumGetInt64(limit.value);
	prepared->goal = goal_of(state, !limit.isnull);
	prepared->search = NULL;
	return prepared;
}

/* Takes the keys that a FlashBatch has had evaluated, or else evaluates them. */
static const FlashPreparedSearch *
prepare_search(FlashScanState *state)
{
	FlashBatchOffer *offer = state->batching.offer;
	const FlashPreparedSearch *prepared = offer != NULL ? offer->search : NULL;
	MemoryContext caller;

	ResetExprContext(state->key_context);
	if (prepared != NULL && offer->is_current(offer, state))
	{
		offer->search = NULL;
		set_keys(state, prepared);
		return prepared;
	}
	caller = MemoryContextSwitchTo(state->key_context->ecxt_per_tuple_memory);
	prepared = flash_evaluate_keys(state);
	MemoryContextSwitchTo(caller);
	return prepared;
}

static void
start_search(FlashScanState *state)
{
	const FlashPreparedSearch *prepared = prepare_search(state);
	FlashScanGoal goal = prepared->goal;

	if (prepared->search != NULL && prepared->search->is_answered)
		goal.answer = &prepared->search->answer;
	state->is_approximate = goal.approximate;
	state->batching.runs++;

	if (state->scan == NULL)
		state->scan = flash_index_beginscan(state->node.ss.ss_currentRelation, state->index,
											state->node.ss.ps.state->es_snapshot,
											state->condition_count, state->is_ordered);
	index_rescan(state->scan, state->keys, state->condition_count,
				 &state->keys[state->condition_count], state->is_ordered);
	flash_scan_set_goal(state->scan, goal);
	if (state->filter != NULL)
		flash_filter_attach(state->filter, state->scan);
	state->is_searching = true;
}

/* As index_getnext_slot().  A batch's rows are fetched without looking their pages up again. */
static bool
fetch_next(IndexScanDesc scan, TupleTableSlot *slot, bool is_batched)
{
	ItemPointer tid;

	if (!is_batched || scan->heapRelation->rd_tableam != GetHeapamTableAmRoutine())
		return index_getnext_slot(scan, ForwardScanDirection, slot);

	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		if (flash_fetch_hinted(scan->heapRelation, tid, scan->xs_snapshot, slot))
		{
			pgstat_count_heap_fetch(scan->indexRelation);
			return true;
		}
	}
	return false;
}

static TupleTableSlot *
next_table_row(ScanState *table)
{
	FlashScanState *state = ((TableScan *) table)->owner;
	uint64 candidates;
	bool found;

	if (!state->is_searching)
	{
		if (!ExecQualAndReset(state->one_time_filters, table->ps.ps_ExprContext))
			return NULL;
		start_search(state);
	}

	candidates = flash_scan_usage(state->scan).candidates;
	found = fetch_next(state->scan, table->ss_ScanTupleSlot, state->batching.offer != NULL);
	InstrCountTuples2(state, flash_scan_usage(state->scan).candidates - candidates);
	return found ? table->ss_ScanTupleSlot : NULL;
}

/* The conditions are tested on the projected row, in run_scan(). */
static bool
accept_table_row(ScanState *table, TupleTableSlot *row)
{
	return true;
}

/* Fills the node's scan slot with the next row's columns and its distance. */
static TupleTableSlot *
next_row(FlashScanState *state)
{
	TupleTableSlot *row = ExecScan(state->table, next_table_row, accept_table_row);

	if (TupIsNull(row))
		return NULL;

	if (state->is_ordered && !is_rechecking(state))
	{
		int last = row->tts_tupleDescriptor->natts - 1;

		row->tts_values[last] = state->scan->xs_orderbyvals[0];
		row->tts_isnull[last] = state->scan->xs_orderbynulls[0];
	}

	/* WHERE CURRENT OF looks for these in the scan slot. */
	row->tts_tid = state->table->ss_ScanTupleSlot->tts_tid;
	row->tts_tableOid = state->table->ss_ScanTupleSlot->tts_tableOid;
	return row;
}

static TupleTableSlot *
run_scan(CustomScanState *node)
{
	FlashScanState *state = (FlashScanState *) node;
	PlanState *self = &node->ss.ps;
	ExprContext *context = self->ps_ExprContext;

	while ((context->ecxt_scantuple = next_row(state)) != NULL)
	{
		ResetExprContext(context);
		if ((is_rechecking(state) || state->scan->xs_recheck) &&
			!ExecQual(state->conditions, context))
			InstrCountFiltered2(self, 1);
		else if (!ExecQual(state->qual, context))
			InstrCountFiltered1(self, 1);
		else
			return self->ps_ProjInfo ? ExecProject(self->ps_ProjInfo) : context->ecxt_scantuple;
	}
	return NULL;
}

static void
rescan(CustomScanState *node)
{
	FlashScanState *state = (FlashScanState *) node;

	state->is_searching = false;
	if (state->filter != NULL)
		flash_filter_rescan(state->filter);
	ExecScanReScan(state->table);
	ExecClearTuple(node->ss.ss_ScanTupleSlot);
}

static void
end_scan(CustomScanState *node)
{
	FlashScanState *state = (FlashScanState *) node;

	if (state->scan != NULL)
	{
		flash_count_named_scan(RelationGetRelid(state->index));
		index_endscan(state->scan);
	}
	if (state->filter != NULL)
		flash_filter_end(state->filter);
	index_close(state->index, NoLock);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "FlashScan",
											  .BeginCustomScan = begin_scan,
											  .ExecCustomScan = run_scan,
											  .EndCustomScan = end_scan,
											  .ReScanCustomScan = rescan,
											  .ExplainCustomScan = flash_explain_scan};
	FlashScanState *state = (FlashScanState *) newNode(sizeof(FlashScanState), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *) state;
}

const CustomScanMethods flash_scan_methods = {"FlashScan", create_state};
