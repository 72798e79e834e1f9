/*
 * scan_explain.c
 *	  What EXPLAIN shows of a FlashScan, under the names that an index scan uses.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/float.h"
#include "utils/ruleutils.h"

#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/planner/scan_node.h"

#define RECALL_DIGITS 3

/* A count or a distance is shown as a bare number, without quotes and a cast. */
static char *
expression_text(Node *expression, List *context, const ExplainState *explain)
{
	Const *number = (Const *) expression;

	if (IsA(number, Const) && !number->constisnull && number->consttype == INT8OID)
		return psprintf(INT64_FORMAT, DatumGetInt64(number->constvalue));
	if (IsA(number, Const) && !number->constisnull && number->consttype == FLOAT8OID)
		return float8out_internal(DatumGetFloat8(number->constvalue));
	return deparse_expression(expression, context, explain->verbose, false);
}

static void
show_expression(const char *label, void *expression, List *context, ExplainState *explain)
{
	if (expression != NULL)
		ExplainPropertyText(label, expression_text(expression, context, explain), explain);
}

static void
show_clauses(const char *label, List *clauses, List *context, ExplainState *explain)
{
	if (clauses != NIL)
		show_expression(label, make_ands_explicit(clauses), context, explain);
}

static void
show_thresholds(List *thresholds, List *context, ExplainState *explain)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, thresholds)
		texts = lappend(texts, expression_text(lfirst(cell), context, explain));
	if (texts != NIL)
		ExplainPropertyList("Threshold", texts, explain);
}

static void
show_recall(const FlashScanState *state, ExplainState *explain)
{
	bool is_approximate = state->scan != NULL ? state->is_approximate : state->limit != NULL;
	double recall = is_approximate ? flash_approximate_recall(state->index) : 1;

	ExplainPropertyBool("Exact", recall == 1, explain);
	if (recall < 1)
		ExplainPropertyFloat("Recall", NULL, recall, RECALL_DIGITS, explain);
}

/* The counts include those of parallel workers, but the device and batches are known only for this
 * process. */
static void
show_execution(const FlashScanState *state, ExplainState *explain)
{
	const Instrumentation *counts = state->node.ss.ps.instrument;

	if (state->scan != NULL)
	{
		const char *device = flash_device_setting == FLASH_DEVICE_OPENCL ? "opencl" : "gpu";

		ExplainPropertyText("Device", flash_scan_usage(state->scan).used_device ? device : "cpu",
							explain);
		if (state->batching.offer != NULL)
			ExplainPropertyUInteger("Batched Searches", NULL, flash_scan_usage(state->scan).batched,
									explain);
	}
	ExplainPropertyFloat("Candidates", NULL, counts->ntuples2, 0, explain);
	if (counts->nfiltered2 > 0 || explain->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyFloat("Rows Removed by Index Recheck", NULL,
							 counts->nfiltered2 / Max(1, counts->nloops), 0, explain);
}

void
flash_explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	FlashScanState *state = (FlashScanState *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	List *context = set_deparse_context_plan(explain->deparse_cxt, &plan->scan.plan, ancestors);
	bool is_sorted = !(intVal(flash_scan_private(state, FLASH_SCAN_ORDER)) & FLASH_ORDER_ANY);

	ExplainPropertyText("Index Name", RelationGetRelationName(state->index), explain);
	show_clauses("One-Time Filter", flash_scan_expression(state, FLASH_SCAN_ONE_TIME_FILTERS),
				 context, explain);
	show_clauses("Index Cond", flash_scan_expression(state, FLASH_SCAN_CONDITIONS), context,
				 explain);
	if (state->is_ordered)
		show_expression(is_sorted ? "Order By" : "Distance",
						llast_node(TargetEntry, plan->custom_scan_tlist)->expr, context, explain);
	show_expression("Limit", flash_scan_expression(state, FLASH_SCAN_LIMIT), context, explain);
	show_expression("Offset", flash_scan_expression(state, FLASH_SCAN_OFFSET), context, explain);
	show_thresholds(flash_scan_expression(state, FLASH_SCAN_THRESHOLDS), context, explain);
	if (state->filter != NULL)
		flash_explain_filter(state->filter, explain);
	show_recall(state, explain);
	if (explain->analyze && node->ss.ps.instrument != NULL)
		show_execution(state, explain);
}
