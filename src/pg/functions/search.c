/*
 * search.c
 *	  flash_search(): the k rows nearest to a value.
 *
 * It runs the SELECT that a user would write, as that user, so it returns the same rows and needs
 * the same rights.  As for any query, the planner may find an exact scan cheaper than the index.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"

#include "pg/call/condition.h"
#include "pg/call/open.h"
#include "pg/call/target.h"

#define ARG_INDEX 0
#define ARG_QUERY 1
#define ARG_K 2

/* The positions of the arguments that the overloads have in different places. */
typedef struct Positions
{
	int metric;
	int key;
	int max_distance;
	int filter;
} Positions;

PG_FUNCTION_INFO_V1(flash_search);
PG_FUNCTION_INFO_V1(flash_search_text_keys);

static DestReceiver *
receiver_for(ReturnSetInfo *result)
{
	DestReceiver *receiver = CreateDestReceiver(DestTuplestore);

	SetTuplestoreDestReceiverParams(receiver, result->setResult, CurrentMemoryContext, false,
									result->setDesc,
									"the search returns other types than its function does");
	return receiver;
}

/* The WHERE clause, in which $1 is the query and $2 the radius. */
static char *
conditions_sql(FunctionCallInfo fcinfo, Positions at, const FlashTarget *target)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, target->predicate_sql);
	if (!PG_ARGISNULL(at.max_distance))
	{
		flash_check_radius(PG_GETARG_FLOAT8(at.max_distance), target->metric);
		appendStringInfo(&sql, " AND %s(%s, $1, $2, '%s')", target->within_sql, target->value_sql,
						 flash_metric_name(target->metric));
	}
	if (!PG_ARGISNULL(at.filter))
		appendStringInfo(&sql, " AND %s",
						 flash_condition_sql("filter", flash_text_argument(fcinfo, at.filter)));
	return sql.data;
}

static Datum
search(FunctionCallInfo fcinfo, Positions at)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ParamListInfo parameters = makeParamList(2);
	FlashTarget target;
	char *conditions;
	Datum query;
	int k;

	flash_require_argument(fcinfo, ARG_INDEX, "index");
	k = flash_integer_argument(fcinfo, ARG_K, "k", 0);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	target = flash_target_resolve(&(FlashTargetName){
		.index = PG_GETARG_OID(ARG_INDEX),
		.metric = flash_text_argument(fcinfo, at.metric),
		.key = flash_text_argument(fcinfo, at.key),
		.key_type = TupleDescAttr(result->setDesc, 0)->atttypid,
	});
	conditions = conditions_sql(fcinfo, at, &target);

	/* Nothing is near to NULL, which a LATERAL call meets in any column that allows it. */
	if (PG_ARGISNULL(ARG_QUERY))
		return (Datum) 0;
	query = flash_target_argument(&target, fcinfo, ARG_QUERY);
	parameters->params[0] = flash_parameter(query, target.value_type);
	parameters->params[1] = flash_parameter(PG_GETARG_DATUM(at.max_distance), FLOAT8OID);

	flash_target_select(&target,
						psprintf("SELECT %s, %s %s $1 FROM %s WHERE %s ORDER BY 2 LIMIT %d",
								 target.key_sql, target.value_sql, target.operator_sql,
								 target.table_sql, conditions, k),
						parameters, receiver_for(result));
	return (Datum) 0;
}

/* Any key_type comes right after k. */
Datum
flash_search(PG_FUNCTION_ARGS)
{
	int end = PG_NARGS();

	return search(fcinfo, (Positions){end - 4, end - 3, end - 2, end - 1});
}

/* A key_type of type text could not be told from a metric there, so max_distance precedes it. */
Datum
flash_search_text_keys(PG_FUNCTION_ARGS)
{
	return search(fcinfo, (Positions){.max_distance = 3, .metric = 5, .key = 6, .filter = 7});
}
