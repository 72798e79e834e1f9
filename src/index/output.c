/*
 * output.c
 *	  Lets the target list of an ordered scan use the distance that the scan has just measured.
 *
 * The executor would apply the operator again to each row that is returned, if only for a column
 * that it then drops, and that means detoasting or computing the row's value again.  So the node's
 * projection is rebuilt to read the distance from the expression context, as a CASE's test value is
 * read.  The plan stays as it is.  So EvalPlanQual, which starts nodes of its own for a newer
 * version of a row, still applies the operator.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"

#include "index/am.h"

static ExecutorStart_hook_type next_hook;

/* Goes only into calls, because other kinds of expression may have a test value of their own. */
static Node *
replace_distance(Node *node, void *distance)
{
	if (equal(node, distance))
	{
		CaseTestExpr *measured = makeNode(CaseTestExpr);

		measured->typeId = FLOAT8OID;
		measured->typeMod = -1;
		return (Node *) measured;
	}
	if (node != NULL &&
		(IsA(node, List) || IsA(node, TargetEntry) || IsA(node, OpExpr) || IsA(node, FuncExpr)))
		return expression_tree_mutator(node, replace_distance, distance);
	return node;
}

static void
rebuild_projection(IndexScanState *scan)
{
	PlanState *node = &scan->ss.ps;
	Node *distance = linitial(castNode(IndexScan, node->plan)->indexorderbyorig);
	Node *targets = replace_distance((Node *) node->plan->targetlist, distance);

	/* A subplan must not be started twice. */
	if (contain_subplans(targets))
		return;

	node->ps_ProjInfo =
		ExecBuildProjectionInfo((List *) targets, node->ps_ExprContext, node->ps_ResultTupleSlot,
								node, scan->ss.ss_ScanTupleSlot->tts_tupleDescriptor);

	/* The key is all that the access method gets from the node.  Its function is never called. */
	scan->iss_OrderByKeys[0].sk_func.fn_extra = node->ps_ExprContext;
}

static bool
visit_node(PlanState *node, void *context)
{
	if (IsA(node, IndexScanState) && node->ps_ProjInfo != NULL)
	{
		IndexScanState *scan = (IndexScanState *) node;

		if (scan->iss_NumOrderByKeys == 1 && flash_is_index(scan->iss_RelationDesc))
			rebuild_projection(scan);
	}
	return planstate_tree_walker(node, visit_node, context);
}

static void
start_executor(QueryDesc *query, int flags)
{
	(next_hook ? next_hook : standard_ExecutorStart)(query, flags);

	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

		visit_node(query->planstate, NULL);
		MemoryContextSwitchTo(caller);
	}
}

void
flash_install_executor_hook(void)
{
	next_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}

void
flash_output_distance(IndexScanDesc scan, const double *distance)
{
	ExprContext *context = scan->orderByData[0].sk_func.fn_extra;

	scan->xs_orderbynulls[0] = distance == NULL;
	scan->xs_orderbyvals[0] = Float8GetDatum(distance ? *distance : 0);
	if (context != NULL)
	{
		context->caseValue_isNull = scan->xs_orderbynulls[0];
		context->caseValue_datum = scan->xs_orderbyvals[0];
	}
}
