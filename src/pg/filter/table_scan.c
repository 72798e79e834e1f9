/*
 * table_scan.c
 *	  The table scan of a filter, and the plan node FlashFilter, by which workers share it.
 *
 * Processes claim ranges of pages, and send one row for each range.  Sending a row for each TID
 * would cost the leader as much as testing it.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "port/atomics.h"
#include "storage/bufmgr.h"
#include "utils/array.h"

#include "pg/common/compat.h"
#include "pg/filter/methods.h"
#include "pg/filter/table_scan.h"

#define CLAIMED_PAGES 256

typedef struct SharedScan
{
	pg_atomic_uint64 next_block;
	BlockNumber blocks;
	uint64 key_words[FLEXIBLE_ARRAY_MEMBER]; /* the leader's key set, for a join */
} SharedScan;

typedef struct FilterNode
{
	CustomScanState node;
	FlashRowTest test;
	BlockNumber blocks; /* the leader's is set by flash_scan_table(), as are its keys */
	BufferAccessStrategy strategy;
	SharedScan *shared; /* NULL if the Gather runs without workers */
	uint64 next_block;	/* in that case */
	StringInfoData tids;
} FilterNode;

static void
scan_pages(FlashRowTest *test, BufferAccessStrategy strategy, BlockNumber first, BlockNumber end,
		   FlashTidReceiver receiver, void *argument)
{
	FlashPageTest *pages = flash_page_test_begin(test, strategy, receiver, argument);

	for (BlockNumber block = first; block < end; block++)
		flash_test_page(pages, block, NULL, 0);
	flash_page_test_end(pages);
}

static void
gather_tids(FlashRowTest *test, PlanState *gather, FlashTidReceiver receiver, void *argument)
{
	for (TupleTableSlot *row = ExecProcNode(gather); !TupIsNull(row); row = ExecProcNode(gather))
	{
		bool isnull;
		Datum datum = slot_getattr(row, 1, &isnull);
		ArrayType *tids = DatumGetArrayTypeP(datum);

		receiver(argument, (ItemPointer) ARR_DATA_PTR(tids), ARR_DIMS(tids)[0]);
		if ((Pointer) tids != DatumGetPointer(datum))
			pfree(tids);
	}
}

void
flash_scan_table(FlashRowTest *test, PlanState *gather, FlashTidReceiver receiver, void *argument)
{
	BlockNumber blocks = flash_begin_table_scan(test);
	BufferAccessStrategy strategy = flash_table_scan_strategy(test, blocks);

	if (gather == NULL)
		scan_pages(test, strategy, 0, blocks, receiver, argument);
	else
	{
		FilterNode *leader = (FilterNode *) outerPlanState(gather);

		ExecReScan(gather);
		leader->blocks = blocks;
		leader->strategy = strategy;
		leader->test.keys.words = test->keys.words;
		gather_tids(test, gather, receiver, argument);

		/* This detaches the shared memory, and adds the workers' counts to the leader's. */
		ExecShutdownNode(gather);
	}
	if (strategy != NULL)
		FreeAccessStrategy(strategy);
}

static void
begin_node(CustomScanState *node, EState *estate, int flags)
{
	FilterNode *state = (FilterNode *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);

	flash_row_test_init(&state->test, node, plan->custom_exprs, plan->custom_private);
	initStringInfo(&state->tids);
}

static void
append_tids(void *argument, const ItemPointerData *tids, int count)
{
	appendBinaryStringInfo(argument, (const char *) tids, count * (int) sizeof(ItemPointerData));
}

static uint64
claim_pages(FilterNode *state)
{
	if (state->shared != NULL)
		return pg_atomic_fetch_add_u64(&state->shared->next_block, CLAIMED_PAGES);
	state->next_block += CLAIMED_PAGES;
	return state->next_block - CLAIMED_PAGES;
}

static Datum
tid_array(const StringInfoData *tids)
{
	int count = tids->len / (int) sizeof(ItemPointerData);
	Datum *elements = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		elements[i] = PointerGetDatum((ItemPointer) tids->data + i);
	return PointerGetDatum(
		construct_array(elements, count, TIDOID, sizeof(ItemPointerData), false, TYPALIGN_SHORT));
}

static TupleTableSlot *
run_node(CustomScanState *node)
{
	FilterNode *state = (FilterNode *) node;
	TupleTableSlot *result = ExecClearTuple(node->ss.ps.ps_ResultTupleSlot);
	MemoryContext caller;

	resetStringInfo(&state->tids);
	while (state->tids.len == 0)
	{
		uint64 first = claim_pages(state);

		if (first >= state->blocks)
			return NULL;
		scan_pages(&state->test, state->strategy, first, Min(first + CLAIMED_PAGES, state->blocks),
				   append_tids, &state->tids);
	}

	ResetExprContext(node->ss.ps.ps_ExprContext);
	caller = MemoryContextSwitchTo(node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	result->tts_values[0] = tid_array(&state->tids);
	result->tts_isnull[0] = false;
	MemoryContextSwitchTo(caller);
	return ExecStoreVirtualTuple(result);
}

static void
rescan_node(CustomScanState *node)
{
	((FilterNode *) node)->next_block = 0;
}

static void
end_node(CustomScanState *node)
{
}

static Size
key_bytes(const FilterNode *state)
{
	return state->test.join_column ? state->test.keys.word_count * sizeof(uint64) : 0;
}

static Size
shared_size(CustomScanState *node, ParallelContext *context)
{
	return offsetof(SharedScan, key_words) + key_bytes((FilterNode *) node);
}

static void
share_scan(CustomScanState *node, ParallelContext *context, void *memory)
{
	FilterNode *state = (FilterNode *) node;

	state->shared = memory;
	pg_atomic_init_u64(&state->shared->next_block, 0);
	state->shared->blocks = state->blocks;
	if (key_bytes(state) > 0)
		memcpy(state->shared->key_words, state->test.keys.words, key_bytes(state));
}

static void
join_scan(CustomScanState *node, shm_toc *toc, void *memory)
{
	FilterNode *state = (FilterNode *) node;

	state->shared = memory;
	state->blocks = state->shared->blocks;
	state->strategy = flash_table_scan_strategy(&state->test, state->blocks);
	if (key_bytes(state) > 0)
		state->test.keys.words = state->shared->key_words;
}

static void
leave_scan(CustomScanState *node)
{
	((FilterNode *) node)->shared = NULL;
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "FlashFilter",
											  .BeginCustomScan = begin_node,
											  .ExecCustomScan = run_node,
											  .EndCustomScan = end_node,
											  .ReScanCustomScan = rescan_node,
											  .EstimateDSMCustomScan = shared_size,
											  .InitializeDSMCustomScan = share_scan,
											  .ReInitializeDSMCustomScan = share_scan,
											  .InitializeWorkerCustomScan = join_scan,
											  .ShutdownCustomScan = leave_scan};
	FilterNode *state = (FilterNode *) newNode(sizeof(FilterNode), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *) state;
}

const CustomScanMethods flash_filter_node_methods = {"FlashFilter", create_state};

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.targetlist = targets;
	plan->custom_exprs = list_make2(get_actual_clauses(clauses), linitial(path->custom_private));
	plan->custom_private = lsecond(path->custom_private);
	plan->methods = &flash_filter_node_methods;
	return &plan->scan.plan;
}

/* ARRAY[ctid], which gives the node's column its type.  It is never evaluated. */
static PathTarget *
tid_array_target(const RelOptInfo *rel)
{
	PathTarget *target = create_empty_pathtarget();
	ArrayExpr *tids = makeNode(ArrayExpr);

	tids->array_typeid = TIDARRAYOID;
	tids->element_typeid = TIDOID;
	tids->elements = list_make1(
		makeVar((int) rel->relid, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0));
	tids->location = -1;
	add_column_to_pathtarget(target, (Expr *) tids, 0);
	return target;
}

Path *
flash_table_scan_path(PlannerInfo *root, RelOptInfo *rel, int workers, Expr *join_column,
					  List *join)
{
	static const CustomPathMethods methods = {"FlashFilter", make_plan};
	CustomPath *path = makeNode(CustomPath);
	double rows = ceil((double) rel->pages / CLAIMED_PAGES);

	path->path = *create_seqscan_path(root, rel, NULL, workers);
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.pathtarget = tid_array_target(rel);
	path->path.rows = ceil(rows / (workers + 1));
	path->custom_private = list_make2(join_column, join);
	path->methods = &methods;
	return (Path *) create_gather_path(root, rel, &path->path, path->path.pathtarget, NULL, &rows);
}
