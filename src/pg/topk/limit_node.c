/*
 * limit_node.c
 *	  Plans and executes FlashLimit, which ends the search for each outer row of a nested loop.
 *
 * PostgreSQL's Limit would do, but it can keep ties only on the sort keys of a whole query.
 */
#include "postgres.h"

#include "common/int.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "pg/topk/join.h"
#include "pg/topk/search_path.h"

/* The elements of the plan's custom_exprs.  All but the first may be NULL. */
typedef enum LimitExpression
{
	EXPRESSION_COUNT,
	EXPRESSION_OFFSET,
	EXPRESSION_KEY
} LimitExpression;

typedef struct LimitScanState
{
	CustomScanState node;
	PlanState *input;
	ExprState *count;
	ExprState *offset;
	ExprState *key;
	TypeCacheEntry *key_type;

	bool has_started;
	int64 rows_left;
	NullableDatum last_key; /* of the last row that counted, in the context's per-tuple memory */
	ExprContext *last_context;
} LimitScanState;

static void
begin_limit(CustomScanState *node, EState *estate, int flags)
{
	LimitScanState *state = (LimitScanState *) node;
	PlanState *self = &node->ss.ps;
	CustomScan *plan = castNode(CustomScan, self->plan);
	Expr *key = list_nth(plan->custom_exprs, EXPRESSION_KEY);

	state->input = ExecInitNode(linitial(plan->custom_plans), estate, flags);
	node->custom_ps = list_make1(state->input);

	/* The node does not project.  It reads and returns the input's slot, of whatever kind. */
	self->scanopsfixed = self->resultopsfixed = false;

	state->count = ExecInitExpr(list_nth(plan->custom_exprs, EXPRESSION_COUNT), self);
	state->offset = ExecInitExpr(list_nth(plan->custom_exprs, EXPRESSION_OFFSET), self);
	state->key = ExecInitExpr(key, self);
	state->last_context = CreateExprContext(estate);
	if (key != NULL)
		state->key_type = lookup_type_cache(exprType((Node *) key), TYPECACHE_EQ_OPR_FINFO);
}

static NullableDatum
evaluate(ExprState *expression, ExprContext *context, TupleTableSlot *row)
{
	NullableDatum result = {.isnull = true};

	ResetExprContext(context);
	context->ecxt_scantuple = row;
	if (expression != NULL)
		result.value = ExecEvalExprSwitchContext(expression, context, &result.isnull);
	return result;
}

/* The query's Limit has refused negative values, and a NULL means that the clause is absent. */
static int64
rows_wanted(const LimitScanState *state)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;
	NullableDatum count = evaluate(state->count, context, NULL);
	int64 rows = count.isnull ? PG_INT64_MAX : DatumGetInt64(count.value);
	NullableDatum offset = evaluate(state->offset, context, NULL);

	if (!offset.isnull && pg_add_s64_overflow(rows, DatumGetInt64(offset.value), &rows))
		return PG_INT64_MAX;
	return rows;
}

static bool
ties_with_last(const LimitScanState *state, TupleTableSlot *row)
{
	NullableDatum key = evaluate(state->key, state->node.ss.ps.ps_ExprContext, row);

	if (key.isnull || state->last_key.isnull)
		return key.isnull == state->last_key.isnull;
	return DatumGetBool(
		FunctionCall2(&state->key_type->eq_opr_finfo, key.value, state->last_key.value));
}

/* A key is always computed from a distance, so it does not point into the row. */
static TupleTableSlot *
run_limit(CustomScanState *node)
{
	LimitScanState *state = (LimitScanState *) node;
	TupleTableSlot *row;

	if (!state->has_started)
	{
		state->rows_left = rows_wanted(state);
		state->last_key.isnull = true;
		state->has_started = true;
	}
	if (state->rows_left <= 0 && state->key == NULL)
		return NULL;

	row = ExecProcNode(state->input);
	if (TupIsNull(row))
		return NULL;
	if (state->rows_left <= 0)
		return ties_with_last(state, row) ? row : NULL;
	if (--state->rows_left == 0)
		state->last_key = evaluate(state->key, state->last_context, row);
	return row;
}

static void
rescan_limit(CustomScanState *node)
{
	LimitScanState *state = (LimitScanState *) node;

	state->has_started = false;

	/* An input whose parameters have changed is rescanned when it is next asked for a row. */
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->input, node->ss.ps.chgParam);
	if (state->input->chgParam == NULL)
		ExecReScan(state->input);
}

static void
end_limit(CustomScanState *node)
{
	ExecEndNode(((LimitScanState *) node)->input);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "FlashLimit",
											  .BeginCustomScan = begin_limit,
											  .ExecCustomScan = run_limit,
											  .EndCustomScan = end_limit,
											  .ReScanCustomScan = rescan_limit};
	LimitScanState *state = (LimitScanState *) newNode(sizeof(LimitScanState), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *) state;
}

/* The input has tested the clauses. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	static const CustomScanMethods methods = {"FlashLimit", create_state};
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = targets;
	plan->custom_plans = children;
	plan->custom_exprs = list_make3(root->parse->limitCount, root->parse->limitOffset,
									linitial(path->custom_private));
	plan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	plan->methods = &methods;
	return &plan->scan.plan;
}

Path *
flash_limit_path(PlannerInfo *root, Path *input, Expr *key)
{
	static const CustomPathMethods methods = {"FlashLimit", make_plan};
	CustomPath *path = makeNode(CustomPath);
	double rows = Min(input->rows, root->limit_tuples > 0 ? root->limit_tuples : FLASH_USUAL_ROWS);

	path->path = *input;
	path->path.parallel_safe = false; /* a worker could not find the methods by their name */
	path->path.rows = rows;
	path->path.total_cost =
		input->startup_cost + (input->total_cost - input->startup_cost) * rows / input->rows;
	path->custom_paths = list_make1(input);
	path->custom_private = list_make1(key);
	path->methods = &methods;
	return &path->path;
}
