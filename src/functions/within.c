/*
 * within.c
 *	  flash_within(), for every type, and how the planner turns it into an index condition.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "index/am.h"
#include "index/metric.h"

/* A radius is usually chosen so that few rows are within it. */
#define USUAL_SELECTIVITY 1e-4

/* Distances crowd near that of unrelated values, so the rows within a radius grow this steeply. */
#define SELECTIVITY_POWER 10

/* In fn_extra. */
typedef struct Distances
{
	Oid type;
	FmgrInfo functions[FLASH_WITHIN_STRATEGY]; /* by metric; looked up when first needed */
} Distances;

PG_FUNCTION_INFO_V1(flash_within);
PG_FUNCTION_INFO_V1(flash_in_ball);
PG_FUNCTION_INFO_V1(flash_within_support);

static Distances *
distances_of(FmgrInfo *caller)
{
	if (caller->fn_extra == NULL)
	{
		Distances *distances = MemoryContextAllocZero(caller->fn_mcxt, sizeof(Distances));
		Oid *types;
		int count;

		get_func_signature(caller->fn_oid, &types, &count);
		distances->type = types[0];
		caller->fn_extra = distances;
	}
	return caller->fn_extra;
}

/* A row whose distance is NaN is within no radius. */
static bool
holds_first_argument(const FlashBall *ball, FunctionCallInfo fcinfo)
{
	Distances *distances = distances_of(fcinfo->flinfo);
	FmgrInfo *function = &distances->functions[ball->metric];

	if (!OidIsValid(function->fn_oid))
		fmgr_info_cxt(flash_distance_function(distances->type, ball->metric), function,
					  fcinfo->flinfo->fn_mcxt);
	return DatumGetFloat8(FunctionCall2Coll(function, PG_GET_COLLATION(), PG_GETARG_DATUM(0),
											ball->query)) <= ball->radius;
}

Datum
flash_within(PG_FUNCTION_ARGS)
{
	FlashBall ball = flash_make_ball(PG_GETARG_DATUM(1), PG_GETARG_FLOAT8(2), PG_GETARG_DATUM(3));

	PG_RETURN_BOOL(holds_first_argument(&ball, fcinfo));
}

Datum
flash_in_ball(PG_FUNCTION_ARGS)
{
	FlashBall ball;

	if (!flash_read_ball(distances_of(fcinfo->flinfo)->type, PG_GETARG_DATUM(1), &ball))
		PG_RETURN_NULL();
	PG_RETURN_BOOL(holds_first_argument(&ball, fcinfo));
}

/* All metrics are symmetric, so the column may be either of the first two arguments. */
static List *
index_condition(SupportRequestIndexCondition *request)
{
	IndexOptInfo *index = request->index;
	RowExpr *ball;
	List *arguments;
	Oid opno;

	if (index->amcostestimate != flash_cost_estimate || request->indexcol != 0 ||
		request->indexarg > 1 || !is_funcclause(request->node))
		return NIL;

	arguments = ((FuncExpr *) request->node)->args;
	opno = get_opfamily_member(request->opfamily, index->opcintype[0], RECORDOID,
							   FLASH_WITHIN_STRATEGY);
	ball = makeNode(RowExpr);
	ball->args = list_make3(list_nth(arguments, 1 - request->indexarg), lthird(arguments),
							lfourth(arguments));
	ball->colnames =
		list_make3(makeString("query"), makeString("max_distance"), makeString("metric"));
	ball->row_typeid = RECORDOID;
	ball->row_format = COERCE_EXPLICIT_CALL;
	ball->location = -1;
	if (!OidIsValid(opno) || !is_pseudo_constant_for_index(request->root, (Node *) ball, index))
		return NIL;

	request->lossy = false;
	return list_make1(make_opclause(opno, BOOLOID, false, list_nth(arguments, request->indexarg),
									(Expr *) ball, InvalidOid, request->indexcollation));
}

/* Only cosine and Jaccard distance have a scale that does not depend on the data. */
static Selectivity
selectivity(SupportRequestSelectivity *request)
{
	Const *radius = (Const *) estimate_expression_value(request->root, lthird(request->args));
	Const *name = (Const *) estimate_expression_value(request->root, lfourth(request->args));
	FlashMetric metric;
	double limit;

	if (!IsA(radius, Const) || radius->constisnull || !IsA(name, Const) || name->constisnull)
		return USUAL_SELECTIVITY;

	metric = flash_metric_named(TextDatumGetCString(name->constvalue));
	limit = DatumGetFloat8(radius->constvalue);
	if (limit == INFINITY || (limit > 0 && (metric == FLASH_COSINE || metric == FLASH_JACCARD)))
		return Max(USUAL_SELECTIVITY, pow(Min(limit, 1), SELECTIVITY_POWER));
	return USUAL_SELECTIVITY;
}

/*
 * The metric's name gives the call a collation that it has no use for, and postgres_fdw sends no
 * call to another server unless its collation comes from a column.  Returns NULL for no change.
 */
static FuncExpr *
without_collation(FuncExpr *call)
{
	FuncExpr *copy;

	if (type_is_collatable(exprType(linitial(call->args))))
		return NULL;

	copy = copyObject(call);
	copy->inputcollid = InvalidOid;
	return copy;
}

Datum
flash_within_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(without_collation(((SupportRequestSimplify *) request)->fcall));
	if (IsA(request, SupportRequestIndexCondition))
		PG_RETURN_POINTER(index_condition((SupportRequestIndexCondition *) request));
	if (IsA(request, SupportRequestSelectivity))
	{
		SupportRequestSelectivity *estimate = (SupportRequestSelectivity *) request;

		estimate->selectivity = selectivity(estimate);
		PG_RETURN_POINTER(estimate);
	}
	PG_RETURN_POINTER(NULL);
}
