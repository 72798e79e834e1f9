/*
 * threshold.c
 *	  Reads a threshold, and works out the distance at which it ends a search.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/planner/threshold.h"

/* A threshold during execution. */
typedef struct ThresholdState
{
	FlashMonotone function;
	List *operands; /* for each step, an ExprState if its operand is not a constant */
	ExprState *bound;
	bool is_strict;
	ExprState *query; /* NULL if it is the scan's own expression */
} ThresholdState;

FlashThresholdQual *
flash_parse_threshold(Expr *clause, int varno)
{
	OpExpr *comparison = (OpExpr *) clause;
	FlashThresholdQual *threshold;
	bool bound_is_first;
	int strategy;
	Oid type;

	if (!IsA(clause, OpExpr) || list_length(comparison->args) != 2)
		return NULL;
	type = exprType(linitial(comparison->args));
	if (!flash_is_number_type(type) || !flash_is_number_type(exprType(lsecond(comparison->args))))
		return NULL;

	strategy = get_op_opfamily_strategy(
		comparison->opno, lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	bound_is_first = flash_has_var(lsecond(comparison->args), varno);
	if (strategy == InvalidStrategy ||
		flash_has_var(linitial(comparison->args), varno) == bound_is_first)
		return NULL;
	if (bound_is_first)
		strategy = BTMaxStrategyNumber + 1 - strategy;

	threshold = palloc(sizeof(FlashThresholdQual));
	threshold->clause = clause;
	threshold->function = flash_parse_monotone(list_nth(comparison->args, bound_is_first), varno);
	threshold->bound = list_nth(comparison->args, !bound_is_first);
	threshold->keeps_nan = strategy > BTEqualStrategyNumber;
	threshold->is_strict = strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber;
	if (strategy != BTEqualStrategyNumber && threshold->keeps_nan != threshold->function.decreases)
		return NULL;
	return threshold;
}

static bool
is_parameter(const FlashMonotoneStep *step)
{
	return step->operand != NULL && !IsA(step->operand, Const);
}

bool
flash_fold_threshold(const FlashThresholdQual *threshold, Node *bound, double *radius)
{
	Const *constant = (Const *) bound;
	ListCell *cell;

	if (!IsA(constant, Const) || constant->constisnull)
		return false;
	foreach (cell, threshold->function.steps)
		if (is_parameter(lfirst(cell)))
			return false;

	*radius = flash_invert_monotone(&threshold->function,
									flash_number_value(constant->constvalue, constant->consttype),
									threshold->is_strict);
	return true;
}

Expr *
flash_plan_threshold(const FlashThresholdQual *threshold, bool has_same_query)
{
	Expr *bound = threshold->bound;
	double radius;

	if (has_same_query && flash_fold_threshold(threshold, (Node *) bound, &radius))
		return (Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(radius),
								  false, FLOAT8PASSBYVAL);
	if (!has_same_query || threshold->function.steps != NIL || threshold->is_strict)
		return threshold->clause;
	if (exprType((Node *) bound) == FLOAT8OID)
		return bound;
	return (Expr *) makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_make1(bound), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CAST);
}

/* By now, setrefs.c has replaced the scan's own distance by a Var. */
static void
init_clause(ThresholdState *state, Expr *clause, PlanState *scan)
{
	FlashThresholdQual *threshold = flash_parse_threshold(clause, INDEX_VAR);
	ListCell *cell;

	if (threshold == NULL)
		elog(ERROR, "threshold of a FlashScan does not limit its distance");

	state->function = threshold->function;
	state->bound = ExecInitExpr(threshold->bound, scan);
	state->is_strict = threshold->is_strict;
	foreach (cell, state->function.steps)
	{
		FlashMonotoneStep *step = lfirst(cell);

		state->operands =
			lappend(state->operands, is_parameter(step) ? ExecInitExpr(step->operand, scan) : NULL);
	}
	if (!IsA(state->function.argument, Var))
	{
		List *values = flash_threshold_distance(threshold)->args;

		state->query =
			ExecInitExpr(list_nth(values, flash_has_var(linitial(values), INDEX_VAR)), scan);
	}
}

List *
flash_init_thresholds(List *expressions, PlanState *scan)
{
	List *thresholds = NIL;
	ListCell *cell;

	foreach (cell, expressions)
	{
		ThresholdState *state = palloc0(sizeof(ThresholdState));

		if (exprType(lfirst(cell)) == BOOLOID)
			init_clause(state, lfirst(cell), scan);
		else
			state->bound = ExecInitExpr(lfirst(cell), scan);
		thresholds = lappend(thresholds, state);
	}
	return thresholds;
}

/* Returns false for NULL. */
static bool
evaluate_number(ExprState *expression, ExprContext *context, double *number)
{
	bool isnull;
	Datum value = ExecEvalExpr(expression, context, &isnull);

	if (!isnull)
		*number = flash_number_value(value, exprType((Node *) expression->expr));
	return !isnull;
}

/* No row passes if anything is NULL.  A threshold around another query ends no search. */
static double
evaluate_threshold(const ThresholdState *state, const ScanKeyData *key, ExprContext *context)
{
	ListCell *step;
	ListCell *operand;
	double bound;

	if (state->query != NULL)
	{
		bool isnull;
		Datum query = ExecEvalExpr(state->query, context, &isnull);

		if (isnull)
			return -INFINITY;
		if ((key->sk_flags & SK_ISNULL) || !datum_image_eq(query, key->sk_argument, false, -1))
			return NAN;
	}

	forboth (step, state->function.steps, operand, state->operands)
		if (lfirst(operand) != NULL &&
			!evaluate_number(lfirst(operand), context,
							 &((FlashMonotoneStep *) lfirst(step))->value))
			return -INFINITY;
	if (!evaluate_number(state->bound, context, &bound))
		return -INFINITY;
	return flash_invert_monotone(&state->function, bound, state->is_strict);
}

double
flash_least_threshold(List *thresholds, const ScanKeyData *key, ExprContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	double least = NAN;
	ListCell *cell;

	foreach (cell, thresholds)
		least = fmin(least, evaluate_threshold(lfirst(cell), key, context));
	MemoryContextSwitchTo(caller);
	return least;
}
