/*
 * custom_scan.c
 *	  A plan node that replaces the Function Scan of a graph, a batch or a clustering.
 *
 * Forming a tuple for each row, storing it and taking it apart again costs more than a device
 * takes to find that row.  This node calls the function as a Function Scan does, but passes it a
 * spool in fn_extra.  Rows that the spool cannot hold come back in the usual tuplestore.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/functions/key_type.h"
#include "pg/functions/spool.h"

#define NODE_NAME "Flash Neighbours"

typedef struct NeighbourScan
{
	CustomScanState node;
	SetExprState *function;
	Bitmapset *parameters; /* those that the arguments depend on */
	MemoryContext arguments;

	/* NULL until the function has been called. */
	FlashSpool *spool;
	Tuplestorestate *others;
	TupleTableSlot *other;
} NeighbourScan;

static set_rel_pathlist_hook_type next_hook;

PG_FUNCTION_INFO_V1(flash_neighbours_support);
extern PGDLLEXPORT Datum flash_cluster(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum flash_knn_graph(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum flash_knn_graph_within(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum flash_search_batch(PG_FUNCTION_ARGS);

static FuncExpr *
call_of(const CustomScanState *node)
{
	return linitial(((CustomScan *) node->ss.ps.plan)->custom_exprs);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	NeighbourScan *scan = (NeighbourScan *) node;
	Expr *call = (Expr *) call_of(node);

	scan->function = ExecInitTableFunctionResult(call, node->ss.ps.ps_ExprContext, &node->ss.ps);
	scan->parameters = pull_paramids(call);
	scan->arguments = AllocSetContextCreate(CurrentMemoryContext, "flash function arguments",
											ALLOCSET_DEFAULT_SIZES);
	scan->other = ExecInitExtraTupleSlot(estate, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
										 &TTSOpsMinimalTuple);
}

static void
call_function(NeighbourScan *scan)
{
	FmgrInfo *function = &scan->function->func;

	/* A function with a SET clause is called through a wrapper, which uses fn_extra itself. */
	scan->spool = flash_spool_begin();
	if (function->fn_addr == flash_knn_graph || function->fn_addr == flash_knn_graph_within ||
		function->fn_addr == flash_search_batch || function->fn_addr == flash_cluster)
		function->fn_extra = scan->spool;

	scan->others =
		ExecMakeTableFunctionResult(scan->function, scan->node.ss.ps.ps_ExprContext,
									scan->arguments, scan->other->tts_tupleDescriptor, false);
	flash_spool_rewind(scan->spool);
	tuplestore_rescan(scan->others);
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	NeighbourScan *scan = (NeighbourScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	int columns = slot->tts_tupleDescriptor->natts;

	if (scan->spool == NULL)
		call_function(scan);

	if (flash_spool_get(scan->spool, slot->tts_values, columns))
		for (int i = 0; i < columns; i++)
			slot->tts_isnull[i] = false;
	else if (tuplestore_gettupleslot(scan->others, true, false, scan->other))
	{
		slot_getallattrs(scan->other);
		memcpy(slot->tts_values, scan->other->tts_values, columns * sizeof(Datum));
		memcpy(slot->tts_isnull, scan->other->tts_isnull, columns * sizeof(bool));
	}
	else
		return slot;
	return ExecStoreVirtualTuple(slot);
}

/*
 * This does what ExecScan() does, without its handling of EvalPlanQual.  ExecScan() takes a node
 * that scans no table for a pushed-down join, and in older minor releases it returns no row for one
 * during a recheck, even in a subquery, which must then simply run again.
 */
static TupleTableSlot *
run_scan(CustomScanState *node)
{
	PlanState *state = &node->ss.ps;
	ExprContext *context = state->ps_ExprContext;

	for (;;)
	{
		TupleTableSlot *row;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		row = next_row(node);
		if (TupIsNull(row))
			return NULL;
		context->ecxt_scantuple = row;
		if (ExecQual(state->qual, context))
			return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : row;
		InstrCountFiltered1(state, 1);
	}
}

static void
drop_rows(CustomScanState *node)
{
	NeighbourScan *scan = (NeighbourScan *) node;

	ExecClearTuple(scan->other);
	if (scan->spool != NULL)
		flash_spool_end(scan->spool);
	if (scan->others != NULL)
		tuplestore_end(scan->others);
	scan->spool = NULL;
	scan->others = NULL;
}

static void
rescan(CustomScanState *node)
{
	NeighbourScan *scan = (NeighbourScan *) node;

	ExecScanReScan(&node->ss);
	if (bms_overlap(node->ss.ps.chgParam, scan->parameters))
		drop_rows(node);
	else if (scan->spool != NULL)
	{
		flash_spool_rewind(scan->spool);
		tuplestore_rescan(scan->others);
	}
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	ExplainPropertyText("Function Name", get_func_name(call_of(node)->funcid), explain);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = NODE_NAME,
											  .BeginCustomScan = begin_scan,
											  .ExecCustomScan = run_scan,
											  .EndCustomScan = drop_rows,
											  .ReScanCustomScan = rescan,
											  .ExplainCustomScan = explain_scan};
	NeighbourScan *scan = (NeighbourScan *) newNode(sizeof(NeighbourScan), T_CustomScanState);

	scan->node.methods = &methods;
	return (Node *) scan;
}

static const CustomScanMethods scan_methods = {NODE_NAME, create_state};

static Node *
call_in(const RangeTblEntry *entry)
{
	return linitial_node(RangeTblFunction, entry->functions)->funcexpr;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	CustomScan *plan = makeNode(CustomScan);
	TupleDesc columns = get_expr_result_tupdesc(call_in(entry), false);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Var *value = makeVar((int) rel->relid, column->attnum, column->atttypid, column->atttypmod,
							 column->attcollation, 0);

		plan->custom_scan_tlist = lappend(
			plan->custom_scan_tlist, makeTargetEntry((Expr *) value, column->attnum, NULL, false));
	}

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->flags = path->flags;
	plan->custom_exprs = list_make1(call_in(entry));
	plan->methods = &scan_methods;
	return &plan->scan.plan;
}

static bool
lists_neighbours(const RangeTblEntry *entry)
{
	FmgrInfo support;
	Node *call;

	if (entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1 ||
		entry->funcordinality)
		return false;
	call = call_in(entry);
	if (!IsA(call, FuncExpr) || !OidIsValid(get_func_support(((FuncExpr *) call)->funcid)) ||
		contain_subplans(call))
		return false;

	fmgr_info(get_func_support(((FuncExpr *) call)->funcid), &support);
	return support.fn_addr == flash_neighbours_support;
}

/*
 * The node does not supply whole-row references.  So it is not used either where a statement that
 * changes or locks rows must keep the function's rows for a recheck.
 */
static bool
needs_whole_rows(const RelOptInfo *rel)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &columns);
	foreach (cell, rel->baserestrictinfo)
		pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, rel->relid, &columns);
	return bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns);
}

static void
replace_function_scan(PlannerInfo *root, RelOptInfo *rel, Index number, RangeTblEntry *entry)
{
	static const CustomPathMethods methods = {NODE_NAME, make_plan};
	Path *usual = list_length(rel->pathlist) == 1 ? linitial(rel->pathlist) : NULL;

	if (usual != NULL && usual->pathtype == T_FunctionScan && lists_neighbours(entry) &&
		!needs_whole_rows(rel))
	{
		CustomPath *path = makeNode(CustomPath);

		path->path = *usual;
		path->path.type = T_CustomPath;
		path->path.pathtype = T_CustomScan;
		path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
		path->methods = &methods;
		rel->pathlist = list_make1(path);
	}
	if (next_hook)
		next_hook(root, rel, number, entry);
}

/*
 * The support function of those functions, by which the hook recognizes them.  The planner
 * calls it for a row estimate before it makes paths, which installs the hook in time.
 */
Datum
flash_neighbours_support(PG_FUNCTION_ARGS)
{
	static bool is_installed;

	if (!is_installed)
	{
		RegisterCustomScanMethods(&scan_methods);
		next_hook = set_rel_pathlist_hook;
		set_rel_pathlist_hook = replace_function_scan;
		is_installed = true;
	}
	flash_check_key_types((Node *) PG_GETARG_POINTER(0));
	PG_RETURN_POINTER(NULL);
}
