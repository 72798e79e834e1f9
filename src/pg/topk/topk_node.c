/*
 * topk_node.c
 *	  Executes FlashTopK, which sorts the rows that the Limit above it will return.
 *
 * The first OFFSET rows of the input are passed on as they come, for the Limit to discard.  The
 * next LIMIT rows are sorted.  If there are sort keys after the distance, they must also decide
 * which of the rows at one distance fall on which page.  So each run of such rows is sorted first.
 *
 * The input is given no bound.  A Sort in it, for a partition without an index, would otherwise put
 * tied rows in another order for each page.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "pg/topk/sort_keys.h"
#include "pg/topk/topk.h"

typedef enum Phase
{
	PHASE_START,
	PHASE_PASS, /* rows are returned as they come */
	PHASE_PAGE	/* rows are returned from the sorted page */
} Phase;

typedef struct TopKState
{
	CustomScanState node;
	PlanState *input;
	const Sort *keys;
	ExprState *limit;
	ExprState *offset;
	TupleTableSlot *sorted_row;

	Phase phase;
	NullableDatum page_rows;
	int64 rows_before_page;
	Tuplesortstate *page;

	/* Only if there are keys after the distance. */
	SortSupport comparators;
	Tuplesortstate *run;
	bool run_is_sorted;
	TupleTableSlot *after_run; /* the input's latest row, which starts the next run */
} TopKState;

static void
begin_topk(CustomScanState *node, EState *estate, int flags)
{
	TopKState *state = (TopKState *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);

	state->input = ExecInitNode(linitial(plan->custom_plans), estate, flags);
	state->keys = list_nth_node(Sort, plan->custom_private, FLASH_TOPK_KEYS);
	state->limit = ExecInitExpr(list_nth(plan->custom_private, FLASH_TOPK_LIMIT), &node->ss.ps);
	state->offset = ExecInitExpr(list_nth(plan->custom_private, FLASH_TOPK_OFFSET), &node->ss.ps);
	state->sorted_row =
		ExecInitExtraTupleSlot(estate, ExecGetResultType(state->input), &TTSOpsMinimalTuple);
	if (state->keys->numCols > 1)
		state->comparators = flash_key_comparators(state->keys);
	node->custom_ps = list_make1(state->input);

	/* The node does not project.  It returns the input's slot or the sort's, of whatever kind. */
	node->ss.ps.resultopsfixed = false;
}

static Tuplesortstate *
empty_sort(const TopKState *state, Tuplesortstate *sort)
{
	if (sort == NULL)
		return flash_begin_sort(state->keys, state->input, work_mem);
	tuplesort_reset(sort);
	return sort;
}

/* The node's scan slot has the first row of the run. */
static bool
continues_run(TopKState *state, TupleTableSlot *row)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool is_tied = flash_rows_are_tied(state->comparators, 1, state->node.ss.ss_ScanTupleSlot, row);

	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
	return is_tied;
}

static void
sort_next_run(TopKState *state)
{
	ExecCopySlot(state->node.ss.ss_ScanTupleSlot, state->after_run);
	state->run = empty_sort(state, state->run);
	do
	{
		tuplesort_puttupleslot(state->run, state->after_run);
		state->after_run = ExecProcNode(state->input);
	} while (!TupIsNull(state->after_run) && continues_run(state, state->after_run));
	tuplesort_performsort(state->run);
	state->run_is_sorted = true;
}

/* The next row in the order that OFFSET and LIMIT are applied to. */
static TupleTableSlot *
next_row(TopKState *state)
{
	if (state->keys->numCols == 1)
		return ExecProcNode(state->input);

	if (!state->run_is_sorted)
		state->after_run = ExecProcNode(state->input);
	else if (flash_next_sorted(state->run, state->sorted_row) != NULL)
		return state->sorted_row;

	if (TupIsNull(state->after_run))
		return NULL;
	sort_next_run(state);
	return flash_next_sorted(state->run, state->sorted_row);
}

/* The Limit has refused negative values, and a NULL means that the clause is absent. */
static void
start(TopKState *state)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;
	NullableDatum offset = {.isnull = true};

	ResetExprContext(context);
	state->page_rows.value =
		ExecEvalExprSwitchContext(state->limit, context, &state->page_rows.isnull);
	if (state->offset != NULL)
		offset.value = ExecEvalExprSwitchContext(state->offset, context, &offset.isnull);
	state->rows_before_page = offset.isnull ? 0 : DatumGetInt64(offset.value);
	state->run_is_sorted = false;
	state->phase = PHASE_PASS;
}

static void
sort_page(TopKState *state)
{
	state->page = empty_sort(state, state->page);
	for (int64 rows = DatumGetInt64(state->page_rows.value); rows > 0; rows--)
	{
		TupleTableSlot *row = next_row(state);

		if (TupIsNull(row))
			break;
		tuplesort_puttupleslot(state->page, row);
	}
	tuplesort_performsort(state->page);
	state->phase = PHASE_PAGE;
}

static TupleTableSlot *
run_topk(CustomScanState *node)
{
	TopKState *state = (TopKState *) node;

	if (state->phase == PHASE_START)
		start(state);

	if (state->phase == PHASE_PASS)
	{
		/* Without a limit the scans are exact, and their rows are in order already. */
		if (state->page_rows.isnull || state->rows_before_page-- > 0)
			return next_row(state);
		sort_page(state);
	}
	return flash_next_sorted(state->page, state->sorted_row);
}

static void
rescan_topk(CustomScanState *node)
{
	TopKState *state = (TopKState *) node;

	ExecClearTuple(state->sorted_row);
	state->phase = PHASE_START;

	/* An input whose parameters have changed is rescanned when it is next asked for a row. */
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->input, node->ss.ps.chgParam);
	if (state->input->chgParam == NULL)
		ExecReScan(state->input);
}

static void
end_topk(CustomScanState *node)
{
	TopKState *state = (TopKState *) node;

	ExecClearTuple(state->sorted_row);
	if (state->page != NULL)
		tuplesort_end(state->page);
	if (state->run != NULL)
		tuplesort_end(state->run);
	ExecEndNode(state->input);
}

static void
explain_topk(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	flash_explain_keys("Sort Key", ((TopKState *) node)->keys, node, ancestors, explain);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "FlashTopK",
											  .BeginCustomScan = begin_topk,
											  .ExecCustomScan = run_topk,
											  .EndCustomScan = end_topk,
											  .ReScanCustomScan = rescan_topk,
											  .ExplainCustomScan = explain_topk};
	TopKState *state = (TopKState *) newNode(sizeof(TopKState), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *) state;
}

const CustomScanMethods flash_topk_methods = {"FlashTopK", create_state};
