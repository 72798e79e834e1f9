/*
 * batch_node.c
 *	  Executes FlashBatch.
 *
 * The first few rows are passed on as they come, and each batch is a few times as large as the one
 * before.  So a consumer that stops early has not waited for many more searches than it has used.
 * The sizes do not depend on how many rows are taken.  The rows of a batch and their answers stay
 * within work_mem, and the joins have the scan's own work_mem.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/planner/batch.h"
#include "pg/planner/scan_batch.h"

#define SINGLE_ROWS 8
#define GROWTH 4

/* Enough queries to fill a device. */
#define MAX_BATCH_ROWS 32768

/* A scan that is run for less than this share of the rows, as under pruning, is left alone. */
#define MIN_RUN_SHARE 0.25

/* The memory is allocated in blocks of at most this share of work_mem. */
#define BLOCKS 32

typedef struct InnerScan
{
	FlashBatchOffer offer;
	FlashScanState *scan;
	uint64 earlier_runs; /* its runs before the present batch */
	bool is_batched;	 /* in the present batch */
} InnerScan;

typedef struct OuterRow
{
	MinimalTuple tuple;
	FlashPreparedSearch *searches[FLEXIBLE_ARRAY_MEMBER]; /* for each scan; may be NULL */
} OuterRow;

typedef struct BatchState
{
	CustomScanState node;
	PlanState *input;
	List *parameters;
	List *columns;
	Bitmapset *parameter_set;
	TupleTableSlot *row; /* the buffered row that was returned last */

	int scan_count;
	InnerScan *scans; /* NULL until the first batch */

	MemoryContext context; /* holds the batch */
	List *rows;
	int next;
	uint64 passed; /* the rows that have been returned since the last batch began */
	int size;	   /* the most rows of the present batch, or 0 before the first */
	bool is_exhausted;
} BatchState;

static void *
batch_private(const BatchState *state, FlashBatchPrivate which)
{
	return list_nth(castNode(CustomScan, state->node.ss.ps.plan)->custom_private, which);
}

static ParamExecData *
parameter_of(const BatchState *state, int number)
{
	return &state->node.ss.ps.state->es_param_exec_vals[number];
}

static size_t
block_size(void)
{
	return Min(Max((size_t) work_mem * 1024 / BLOCKS, ALLOCSET_DEFAULT_INITSIZE),
			   ALLOCSET_DEFAULT_MAXSIZE) &
		   ~(size_t) (MAXIMUM_ALIGNOF - 1);
}

static void
begin_batch(CustomScanState *node, EState *estate, int flags)
{
	BatchState *state = (BatchState *) node;
	ListCell *cell;

	state->input =
		ExecInitNode(linitial(castNode(CustomScan, node->ss.ps.plan)->custom_plans), estate, flags);
	state->parameters = batch_private(state, FLASH_BATCH_PARAMETERS);
	state->columns = batch_private(state, FLASH_BATCH_COLUMNS);
	foreach (cell, state->parameters)
		state->parameter_set = bms_add_member(state->parameter_set, lfirst_int(cell));
	state->row =
		ExecInitExtraTupleSlot(estate, ExecGetResultType(state->input), &TTSOpsMinimalTuple);
	state->context = GenerationContextCreate(CurrentMemoryContext, "flash batch", 0,
											 ALLOCSET_DEFAULT_INITSIZE, block_size());
	node->custom_ps = list_make1(state->input);

	/* The node does not project.  It returns the input's slot or its own, of whatever kind. */
	node->ss.ps.resultopsfixed = false;
}

/* Whether a scan is about to search for the row that was returned last, and not for another. */
static bool
is_current(const FlashBatchOffer *offer, const FlashScanState *scan)
{
	const BatchState *state = offer->owner;
	ListCell *number;
	ListCell *column;

	forboth (number, state->parameters, column, state->columns)
	{
		const ParamExecData *parameter = parameter_of(state, lfirst_int(number));
		Form_pg_attribute type = TupleDescAttr(state->row->tts_tupleDescriptor, lfirst_int(column));
		bool isnull;
		Datum value = slot_getattr(state->row, lfirst_int(column) + 1, &isnull);

		if (bms_is_member(lfirst_int(number), scan->node.ss.ps.plan->extParam) &&
			(parameter->isnull != isnull ||
			 (!isnull && parameter->value != value &&
			  !datumIsEqual(parameter->value, value, type->attbyval, type->attlen))))
			return false;
	}
	return true;
}

/* The parameters that are computed on the inner side, and may be different for each outer row. */
static Bitmapset *
inner_parameters(const BatchState *state)
{
	const PlannedStmt *statement = state->node.ss.ps.state->es_plannedstmt;
	Bitmapset *parameters = NULL;
	ListCell *cell;

	foreach (cell, batch_private(state, FLASH_BATCH_INIT_PLANS))
	{
		List *numbers = lfirst(cell);
		const Plan *plan = list_nth(statement->subplans, linitial_int(numbers) - 1);

		if (plan == NULL || !bms_is_empty(plan->extParam))
			for (int i = 1; i < list_length(numbers); i++)
				parameters = bms_add_member(parameters, list_nth_int(numbers, i));
	}
	return parameters;
}

/* The scans have been started by now, unless they were pruned or their paths were not chosen. */
static void
find_scans(BatchState *state)
{
	List *links = batch_private(state, FLASH_BATCH_SCANS);
	Bitmapset *unknown = inner_parameters(state);
	ListCell *cell;

	state->scans = palloc(list_length(links) * sizeof(InnerScan));
	foreach (cell, links)
	{
		FlashScanState *scan =
			(FlashScanState *) DatumGetPointer(parameter_of(state, lfirst_int(cell))->value);

		if (scan != NULL && flash_can_prepare_searches(scan, unknown))
			state->scans[state->scan_count++] = (InnerScan){{is_current, state}, scan};
	}
}

static void
withdraw_offers(BatchState *state)
{
	for (InnerScan *inner = state->scans; inner < state->scans + state->scan_count; inner++)
		inner->offer.search = NULL;
}

static void
drop_rows(BatchState *state)
{
	withdraw_offers(state);
	ExecClearTuple(state->row);
	MemoryContextReset(state->context);
	state->rows = NIL;
	state->next = 0;
}

/* Returns whether any scan takes part in the next batch. */
static bool
choose_scans(BatchState *state)
{
	bool has_any = false;

	for (InnerScan *inner = state->scans; inner < state->scans + state->scan_count; inner++)
	{
		uint64 runs = inner->scan->batching.runs;

		inner->is_batched =
			(double) (runs - inner->earlier_runs) >= MIN_RUN_SHARE * (double) state->passed &&
			flash_begin_preparing(inner->scan, state->parameter_set);
		inner->earlier_runs = runs;
		has_any |= inner->is_batched;
	}
	return has_any;
}

/* The parameters' users set them again before they run the inner side. */
static void
add_row(BatchState *state, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(state->context);
	OuterRow *row =
		palloc(offsetof(OuterRow, searches) + state->scan_count * sizeof(FlashPreparedSearch *));
	ListCell *number;
	ListCell *column;

	row->tuple = ExecCopySlotMinimalTuple(slot);
	ExecStoreMinimalTuple(row->tuple, state->row, false);
	forboth (number, state->parameters, column, state->columns)
	{
		ParamExecData *parameter = parameter_of(state, lfirst_int(number));

		parameter->value = slot_getattr(state->row, lfirst_int(column) + 1, &parameter->isnull);
	}
	for (int i = 0; i < state->scan_count; i++)
		row->searches[i] =
			state->scans[i].is_batched ? flash_prepare_search(state->scans[i].scan) : NULL;
	state->rows = lappend(state->rows, row);
	MemoryContextSwitchTo(caller);
}

static void
read_batch(BatchState *state)
{
	size_t memory = (size_t) work_mem * 1024 - block_size();

	while (list_length(state->rows) < state->size &&
		   (state->rows == NIL || MemoryContextMemAllocated(state->context, true) <= memory))
	{
		TupleTableSlot *slot = ExecProcNode(state->input);

		state->is_exhausted = TupIsNull(slot);
		if (state->is_exhausted)
			break;
		add_row(state, slot);
	}

	for (InnerScan *inner = state->scans; inner < state->scans + state->scan_count; inner++)
		if (inner->is_batched)
			flash_answer_prepared(inner->scan);
}

/* If no scan can use a batch now, as many rows are passed on before the scans are asked again. */
static void
start_batch(BatchState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->node.ss.ps.state->es_query_cxt);

	if (state->scans == NULL)
		find_scans(state);
	drop_rows(state);
	state->size = Min(Max(state->size, SINGLE_ROWS) * GROWTH, MAX_BATCH_ROWS);
	if (choose_scans(state))
		read_batch(state);
	state->passed = 0;
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_buffered(BatchState *state)
{
	const OuterRow *row = list_nth(state->rows, state->next++);

	for (int i = 0; i < state->scan_count; i++)
	{
		state->scans[i].offer.search = row->searches[i];
		state->scans[i].scan->batching.offer = &state->scans[i].offer;
	}
	return ExecStoreMinimalTuple(row->tuple, state->row, false);
}

static TupleTableSlot *
run_batch(CustomScanState *node)
{
	BatchState *state = (BatchState *) node;
	uint64 due = state->rows != NIL ? list_length(state->rows) : Max(state->size, SINGLE_ROWS);

	CHECK_FOR_INTERRUPTS();

	/* A recheck shares the links to the scans with the plan that it is made for. */
	if (state->passed >= due && !state->is_exhausted && node->ss.ps.state->es_epq_active == NULL)
		start_batch(state);

	state->passed++;
	if (state->next < list_length(state->rows))
		return next_buffered(state);
	withdraw_offers(state);
	return state->is_exhausted ? NULL : ExecProcNode(state->input);
}

static void
rescan_batch(CustomScanState *node)
{
	BatchState *state = (BatchState *) node;

	drop_rows(state);
	state->passed = state->size = 0;
	state->is_exhausted = false;
	for (InnerScan *inner = state->scans; inner < state->scans + state->scan_count; inner++)
		inner->earlier_runs = inner->scan->batching.runs;

	/* An input whose parameters have changed is rescanned when it is next asked for a row. */
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->input, node->ss.ps.chgParam);
	if (state->input->chgParam == NULL)
		ExecReScan(state->input);
}

static void
end_batch(CustomScanState *node)
{
	ExecEndNode(((BatchState *) node)->input);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "FlashBatch",
											  .BeginCustomScan = begin_batch,
											  .ExecCustomScan = run_batch,
											  .EndCustomScan = end_batch,
											  .ReScanCustomScan = rescan_batch};
	BatchState *state = (BatchState *) newNode(sizeof(BatchState), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *) state;
}

const CustomScanMethods flash_batch_methods = {"FlashBatch", create_state};
