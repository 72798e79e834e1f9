/*
 * search.c
 *	  flash_search(): the k rows nearest to a value.
 *
 * It runs the SELECT that a user would write, as that user, so it returns the same rows and needs
 * the same rights.  As for any query, the planner may find an exact scan cheaper than the index.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "functions/target.h"

/* The overload with key_type has that argument after k, so metric and key are the last two. */
#define ARG_INDEX 0
#define ARG_QUERY 1
#define ARG_K 2
#define ARG_METRIC (PG_NARGS() - 2)
#define ARG_KEY (PG_NARGS() - 1)

PG_FUNCTION_INFO_V1(flash_search);

static char *
optional_text(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

/* Runs a query that has one parameter, straight into the function's result. */
static void
select_into(ReturnSetInfo *result, const char *sql, Datum value, Oid type)
{
	SPIExecuteOptions options = {
		.params = makeParamList(1), .read_only = true, .dest = CreateDestReceiver(DestTuplestore)};
	int status;

	options.params->params[0] =
		(ParamExternData){.value = value, .pflags = PARAM_FLAG_CONST, .ptype = type};
	SetTuplestoreDestReceiverParams(options.dest, result->setResult, CurrentMemoryContext, false,
									result->setDesc,
									"the search returns other types than its function does");

	SPI_connect();
	status = SPI_execute_extended(sql, &options);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(status));
	SPI_finish();
}

Datum
flash_search(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	FlashTarget target;
	Datum query;
	int k;

	if (PG_ARGISNULL(ARG_INDEX) || PG_ARGISNULL(ARG_K))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", PG_ARGISNULL(ARG_INDEX) ? "index" : "k"));
	k = PG_GETARG_INT32(ARG_K);
	if (k < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must be at least 0, not %d", k));

	InitMaterializedSRF(fcinfo, 0);
	target = flash_target_resolve(&(FlashTargetName){
		.index = PG_GETARG_OID(ARG_INDEX),
		.metric = optional_text(fcinfo, ARG_METRIC),
		.key = optional_text(fcinfo, ARG_KEY),
		.key_type = TupleDescAttr(result->setDesc, 0)->atttypid,
	});

	/* Nothing is near to NULL, which a LATERAL call meets in any column that allows it. */
	if (PG_ARGISNULL(ARG_QUERY))
		return (Datum) 0;
	query = flash_target_coerce(&target, PG_GETARG_DATUM(ARG_QUERY),
								get_fn_expr_argtype(fcinfo->flinfo, ARG_QUERY));

	select_into(result,
				psprintf("SELECT %s, %s %s $1 FROM %s WHERE %s ORDER BY 2 LIMIT %d", target.key_sql,
						 target.value_sql, target.operator_sql, target.table_sql,
						 target.predicate_sql, k),
				query, target.value_type);
	return (Datum) 0;
}
