/*
 * explain.c
 *	  flash_explain(): the steps that a search of an index takes.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "pg/call/condition.h"
#include "pg/call/open.h"
#include "pg/call/output.h"
#include "pg/call/target.h"
#include "pg/diagnostics/locate.h"
#include "pg/scan/trace.h"

#define ARG_INDEX 0
#define ARG_QUERY 1
#define ARG_K 2
#define ARG_METRIC 3
#define ARG_FILTER 4

PG_FUNCTION_INFO_V1(flash_explain);

static const char *const stage_names[] = {
	[FLASH_STAGE_CHECK] = "check",		   [FLASH_STAGE_TABLES] = "tables",
	[FLASH_STAGE_SCAN] = "scan",		   [FLASH_STAGE_FILTER] = "filter",
	[FLASH_STAGE_PAGES] = "pages",		   [FLASH_STAGE_PREPARE] = "prepare",
	[FLASH_STAGE_LISTS] = "lists",		   [FLASH_STAGE_STOP] = "stop",
	[FLASH_STAGE_PARTITION] = "partition",
};

static const char *const stop_names[] = {
	[FLASH_STOP_EXHAUSTED] = "no row is left",
	[FLASH_STOP_UNORDERED] = "every distance is NaN",
	[FLASH_STOP_EXACT] = "no other row is nearer",
	[FLASH_STOP_RECALL] = "the recall is reached",
	[FLASH_STOP_PROBES] = "the probes are trusted",
};

/* Forces a plan that uses the index, and that runs in this process, where the trace is kept. */
static List *
trace_search(const FlashTarget *target, const char *sql, Datum query)
{
	static const char *const settings[][2] = {{"enable_indexscan", "on"},
											  {"enable_sort", "off"},
											  {"max_parallel_workers_per_gather", "0"}};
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

static ArrayBuildState *
integers(const uint32 *values, size_t count)
{
	ArrayBuildState *array = NULL;

	for (size_t i = 0; values != NULL && i < count; i++)
		array = flash_append_integer(array, values[i]);
	return array;
}

static Datum
probed_buckets(const FlashTraceEntry *entry)
{
	int lengths[] = {(int) (entry->step.buckets / entry->probes), (int) entry->probes};
	int starts[] = {1, 1};

	return makeMdArrayResult(integers(entry->buckets, entry->step.buckets), 2, lengths, starts,
							 CurrentMemoryContext, false);
}

static ArrayBuildState *
candidate_rows(const FlashTraceEntry *entry)
{
	FlashLocator locator = flash_locator_begin(entry->index);
	ArrayBuildState *array = NULL;

	for (uint64 i = 0; i < entry->offered; i++)
	{
		ItemPointerData tid = flash_locate(&locator, entry->span, entry->slots[i]);

		CHECK_FOR_INTERRUPTS();
		array = accumArrayResult(array, PointerGetDatum(&tid), !ItemPointerIsValid(&tid), TIDOID,
								 CurrentMemoryContext);
	}
	flash_locator_end(&locator);
	return array;
}

static void
put_entry(FlashOutput *output, int number, const FlashTraceEntry *entry)
{
	const FlashStep *step = &entry->step;
	bool is_stop = step->stage == FLASH_STAGE_STOP;
	bool has_rows = !is_stop && step->stage != FLASH_STAGE_PREPARE;

	flash_put(output, Int32GetDatum(number));
	flash_put(output, ObjectIdGetDatum(entry->index));
	flash_put_if(output, entry->segment > 0, Int32GetDatum(entry->segment));
	flash_put_text(output, stage_names[step->stage]);
	flash_put(output, BoolGetDatum(step->on_device));
	flash_put_if(output, step->buckets > 0, Int64GetDatum(step->buckets));
	flash_put_if(output, has_rows, Int64GetDatum((int64) step->rows));
	flash_put_if(output, has_rows, Int64GetDatum((int64) entry->offered));
	flash_put_if(output, step->stage == FLASH_STAGE_CHECK, Int64GetDatum((int64) entry->late));
	flash_put_if(output, is_stop || entry->slots, Float8GetDatum(entry->frontier));
	flash_put_if(output, !is_stop, Float8GetDatum(INSTR_TIME_GET_MILLISEC(entry->time)));
	flash_put_text(output, is_stop ? stop_names[entry->stop] : NULL);
	flash_put_if(output, entry->buckets, entry->buckets ? probed_buckets(entry) : 0);
	flash_put_array(output, entry->slots ? candidate_rows(entry) : NULL);
	flash_put_array(output, integers(entry->counts, entry->offered));
	flash_end_row(output);
}

Datum
flash_explain(PG_FUNCTION_ARGS)
{
	FlashOutput output = flash_output_begin(fcinfo);
	int k = flash_integer_argument(fcinfo, ARG_K, "k", 1);
	char *filter = flash_text_argument(fcinfo, ARG_FILTER);
	int steps = 0;
	FlashTarget target;
	List *leaves;
	ListCell *cell;
	char *sql;
	Datum query;

	flash_require_argument(fcinfo, ARG_INDEX, "index");
	leaves = flash_index_leaves(PG_GETARG_OID(ARG_INDEX), FLASH_READ_ALL);
	target = flash_target_resolve(
		&(FlashTargetName){PG_GETARG_OID(ARG_INDEX), flash_text_argument(fcinfo, ARG_METRIC)});
	sql = psprintf("SELECT FROM %s WHERE %s AND %s ORDER BY %s %s $1 LIMIT %d", target.table_sql,
				   target.predicate_sql, filter ? flash_condition_sql("filter", filter) : "true",
				   target.value_sql, target.operator_sql, k);
	if (PG_ARGISNULL(ARG_QUERY))
		return (Datum) 0;

	query = flash_target_argument(&target, fcinfo, ARG_QUERY);

	/* The filter may search other indexes, on which the user has other rights. */
	foreach (cell, trace_search(&target, sql, query))
		if (list_member_oid(leaves, ((FlashTraceEntry *) lfirst(cell))->index))
			put_entry(&output, ++steps, lfirst(cell));
	return (Datum) 0;
}
