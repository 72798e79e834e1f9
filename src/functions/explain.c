/*
 * explain.c
 *	  flash_explain(): the steps that a search of an index takes.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "functions/open.h"
#include "functions/target.h"
#include "index/trace.h"

#define ARG_INDEX 0
#define ARG_QUERY 1
#define ARG_K 2
#define ARG_METRIC 3

PG_FUNCTION_INFO_V1(flash_explain);

static const char *const stage_names[] = {
	[FLASH_STAGE_CHECK] = "check",	 [FLASH_STAGE_TABLES] = "tables", [FLASH_STAGE_SCAN] = "scan",
	[FLASH_STAGE_FILTER] = "filter", [FLASH_STAGE_PAGES] = "pages",
};

/* The index is used whatever the planner thinks of it, and in this process, where the trace is. */
static List *
trace_search(const FlashTarget *target, Datum query, int k)
{
	static const char *const settings[][2] = {{"enable_indexscan", "on"},
											  {"enable_sort", "off"},
											  {"max_parallel_workers_per_gather", "0"}};
	char *sql = psprintf("SELECT FROM %s WHERE %s ORDER BY %s %s $1 LIMIT %d", target->table_sql,
						 target->predicate_sql, target->value_sql, target->operator_sql, k);
	int level = NewGUCNestLevel();
	ParamListInfo parameters = makeParamList(1);

	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);

	parameters->params[0] = flash_parameter(query, target->value_type);
	flash_trace_begin();
	flash_target_select(target, sql, parameters, None_Receiver);
	AtEOXact_GUC(true, level);
	return flash_trace_end();
}

static void
put_entry(ReturnSetInfo *result, int number, const FlashTraceEntry *entry)
{
	const FlashStep *step = &entry->step;
	Datum values[] = {Int32GetDatum(number),
					  ObjectIdGetDatum(entry->index),
					  Int32GetDatum(entry->segment),
					  CStringGetTextDatum(stage_names[step->stage]),
					  BoolGetDatum(step->on_device),
					  Int64GetDatum(step->buckets),
					  Int64GetDatum((int64) step->rows),
					  Int64GetDatum((int64) entry->offered),
					  Float8GetDatum(INSTR_TIME_GET_MILLISEC(entry->time))};
	bool nulls[lengthof(values)] = {[2] = entry->segment == 0, [5] = step->buckets == 0};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
flash_explain(PG_FUNCTION_ARGS)
{
	FlashTarget target;
	ListCell *cell;
	Datum query;

	if (PG_ARGISNULL(ARG_INDEX) || PG_ARGISNULL(ARG_K))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", PG_ARGISNULL(ARG_INDEX) ? "index" : "k"));
	if (PG_GETARG_INT32(ARG_K) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must be at least 1, not %d", PG_GETARG_INT32(ARG_K)));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	(void) flash_index_leaves(PG_GETARG_OID(ARG_INDEX), FLASH_READ_ALL);
	target = flash_target_resolve(&(FlashTargetName){
		.index = PG_GETARG_OID(ARG_INDEX),
		.metric = PG_ARGISNULL(ARG_METRIC) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(ARG_METRIC)),
	});
	if (PG_ARGISNULL(ARG_QUERY))
		return (Datum) 0;

	query = flash_target_coerce(&target, PG_GETARG_DATUM(ARG_QUERY),
								get_fn_expr_argtype(fcinfo->flinfo, ARG_QUERY));
	foreach (cell, trace_search(&target, query, PG_GETARG_INT32(ARG_K)))
		put_entry((ReturnSetInfo *) fcinfo->resultinfo, foreach_current_index(cell) + 1,
				  lfirst(cell));
	return (Datum) 0;
}
