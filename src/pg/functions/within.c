/*
 * within.c
 *	  flash_within(), for every type, and what it tells the planner.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/relation.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/functions/coerce.h"
#include "pg/planner/index_work.h"
#include "pg/storage/options.h"
#include "pg/types/metric.h"

/* In fn_extra. */
typedef struct Distances
{
	Oid type;
	FmgrInfo functions[FLASH_LAST_METRIC + 1]; /* by metric; looked up when first needed */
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
	FlashBall ball = flash_make_ball(distances_of(fcinfo->flinfo)->type, PG_GETARG_DATUM(1),
									 PG_GETARG_FLOAT8(2), PG_GETARG_DATUM(3));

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

/* The rows of the largest table that a call reads. */
static double
most_rows(const SupportRequestSelectivity *request)
{
	Relids relations = pull_varnos(request->root, (Node *) request->args);
	double most = 0;

	for (int i = -1; (i = bms_next_member(relations, i)) >= 0;)
		if (i < request->root->simple_rel_array_size && request->root->simple_rel_array[i] != NULL)
			most = Max(most, request->root->simple_rel_array[i]->tuples);
	return most;
}

static Selectivity
selectivity(SupportRequestSelectivity *request)
{
	Const *radius = (Const *) estimate_expression_value(request->root, lthird(request->args));
	Const *name = (Const *) estimate_expression_value(request->root, lfourth(request->args));

	if (!IsA(radius, Const) || radius->constisnull || !IsA(name, Const) || name->constisnull)
		return flash_radius_selectivity(FLASH_COSINE, NAN, most_rows(request));
	return flash_radius_selectivity(flash_metric_named(TextDatumGetCString(name->constvalue)),
									DatumGetFloat8(radius->constvalue), most_rows(request));
}

/* Whether an index's searched value is this expression, in which its table has that number. */
static bool
indexes_value(Relation index, Node *value, int relid)
{
	AttrNumber column = index->rd_index->indkey.values[0];
	Node *expression;

	while (IsA(value, RelabelType))
		value = (Node *) ((RelabelType *) value)->arg;
	if (column != InvalidAttrNumber)
		return IsA(value, Var) && ((Var *) value)->varattno == column;

	expression = linitial(RelationGetIndexExpressions(index));
	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	ChangeVarNodes(expression, 1, relid, 0);
	return equal(expression, value);
}

/* The OIDs of the flash indexes on an expression of a query. */
static List *
indexes_on(PlannerInfo *root, Node *value)
{
	Relids relids = pull_varnos(root, value);
	List *indexes = NIL;

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		RangeTblEntry *entry = rt_fetch(relid, root->parse->rtable);
		Relation table;
		ListCell *cell;

		if (entry->rtekind != RTE_RELATION)
			continue;
		table = relation_open(entry->relid, NoLock);
		foreach (cell, RelationGetIndexList(table))
		{
			Relation index = index_open(lfirst_oid(cell), entry->rellockmode);

			if (flash_is_index(index) && indexes_value(index, value, relid))
				indexes = lappend_oid(indexes, lfirst_oid(cell));
			index_close(index, NoLock);
		}
		relation_close(table, NoLock);
	}
	return indexes;
}

static List *
indexes_on_operands(PlannerInfo *root, const FuncExpr *call)
{
	return list_concat(indexes_on(root, linitial(call->args)),
					   indexes_on(root, lsecond(call->args)));
}

/*
 * flash_search() takes its default metric from the index.  A condition cannot, because an index
 * must not change its meaning.  So a call is refused if the two would disagree on every index.
 */
static void
check_default_metric(PlannerInfo *root, const FuncExpr *call, FlashMetric usual)
{
	List *indexes = indexes_on_operands(root, call);
	FlashMetric metric = usual;
	ListCell *cell;

	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), NoLock);

		metric = flash_default_metric(index);
		index_close(index, NoLock);
		if (metric == usual)
			break;
	}
	if (metric != usual)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
				errmsg("metric of flash_within is ambiguous"),
				errdetail("The default is \"%s\", but index \"%s\" is for \"%s\".",
						  flash_metric_name(usual), get_rel_name(llast_oid(indexes)),
						  flash_metric_name(metric)),
				errhint("Pass metric => '%s' or metric => '%s'.", flash_metric_name(metric),
						flash_metric_name(usual)));
}

static bool
has_default_metric(const FuncExpr *call)
{
	Const *metric = lfourth(call->args);

	return IsA(metric, Const) && !metric->constisnull &&
		   strcmp(TextDatumGetCString(metric->constvalue), FLASH_DEFAULT_METRIC) == 0;
}

/* A cast is kept if an index serves the call as it was written. */
static FuncExpr *
without_casts(PlannerInfo *root, FuncExpr *call)
{
	FuncExpr *uncast = flash_uncast_within(root, call);

	return uncast != NULL && indexes_on_operands(root, call) == NIL ? uncast : call;
}

static FuncExpr *
simplify(const SupportRequestSimplify *request)
{
	bool is_in_query = request->root != NULL && request->root->parse != NULL;
	FuncExpr *call = copyObject(request->fcall);

	flash_take_sparse_typmod(request->root, call->args);
	if (is_in_query)
		call = without_casts(request->root, call);

	if (has_default_metric(call))
	{
		FlashMetric usual = flash_type_default_metric(getBaseType(exprType(linitial(call->args))));

		if (is_in_query)
			check_default_metric(request->root, call, usual);
		lfourth_node(Const, call->args)->constvalue = CStringGetTextDatum(flash_metric_name(usual));
	}

	/*
	 * The metric's name gives the call a collation that it has no use for, and postgres_fdw sends
	 * no call to another server unless its collation comes from a column.
	 */
	if (!type_is_collatable(exprType(linitial(call->args))))
		call->inputcollid = InvalidOid;
	return call;
}

Datum
flash_within_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(simplify((SupportRequestSimplify *) request));
	if (IsA(request, SupportRequestSelectivity))
	{
		SupportRequestSelectivity *estimate = (SupportRequestSelectivity *) request;

		estimate->selectivity = selectivity(estimate);
		PG_RETURN_POINTER(estimate);
	}
	PG_RETURN_POINTER(NULL);
}
