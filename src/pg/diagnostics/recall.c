/*
 * recall.c
 *	  flash_recall(): the share of the true nearest rows that an index finds.
 *
 * Each query is run twice under the caller's snapshot: as a user would write it, and with an
 * ordering that no index can give.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/call/condition.h"
#include "pg/call/open.h"
#include "pg/call/output.h"
#include "pg/call/statement.h"
#include "pg/call/target.h"
#include "pg/planner/named.h"

/* One overload has queries_sql before k, and the other has samples after the rest. */
#define ARG_INDEX 0
#define ARG_QUERIES 1
#define ARG_SAMPLES 4

#define FIRST_CAPACITY 16

/* Identifies a row across all partitions. */
typedef struct RowId
{
	Oid table; /* invalid for a query that is no row */
	ItemPointerData tid;
} RowId;

typedef struct TestQuery
{
	bool is_sample;
	RowId row;
	Datum value;
	Oid type;
} TestQuery;

/* Receives the rows of one search, and keeps the first k distances, except the query's own row. */
typedef struct Neighbours
{
	DestReceiver receiver;
	RowId own;
	int k;
	int count;
	int capacity;
	double *distances;
} Neighbours;

typedef struct Evaluation
{
	FlashTarget target;
	int k;
	char *index_sql;
	char *exact_sql;

	int64 queries;
	int64 hits;
	int64 wanted;
	double worst;
	double index_time; /* in milliseconds */
	double exact_time;
} Evaluation;

PG_FUNCTION_INFO_V1(flash_recall);
PG_FUNCTION_INFO_V1(flash_recall_of_queries);

static RowId
read_row_id(TupleTableSlot *row)
{
	return (RowId){DatumGetObjectId(row->tts_values[0]),
				   *(ItemPointer) DatumGetPointer(row->tts_values[1])};
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *receiver)
{
	Neighbours *found = (Neighbours *) receiver;
	RowId name;

	slot_getallattrs(row);
	name = read_row_id(row);
	if (found->count == found->k || row->tts_isnull[2] ||
		(name.table == found->own.table && ItemPointerEquals(&name.tid, &found->own.tid)))
		return true;

	if (found->count == found->capacity)
	{
		found->capacity = (int) Min(2 * (int64) found->capacity, found->k);
		found->distances = repalloc_huge(found->distances, found->capacity * sizeof(double));
	}
	found->distances[found->count++] = DatumGetFloat8(row->tts_values[2]);
	return true;
}

/* Adds the milliseconds that it takes to 'time'. */
static Neighbours
search(const Evaluation *evaluation, const char *sql, const TestQuery *test, double *time)
{
	Neighbours found = {flash_receiver(receive_row), test->row, evaluation->k,
						.capacity = FIRST_CAPACITY, palloc(FIRST_CAPACITY * sizeof(double))};
	ParamListInfo parameters = makeParamList(1);
	instr_time start;
	instr_time end;

	parameters->params[0] = flash_parameter(test->value, evaluation->target.value_type);
	INSTR_TIME_SET_CURRENT(start);
	flash_target_select(&evaluation->target, sql, parameters, &found.receiver);
	INSTR_TIME_SET_CURRENT(end);
	INSTR_TIME_SUBTRACT(end, start);
	*time += INSTR_TIME_GET_MILLISEC(end);
	return found;
}

/* Rows that tie for the last place are interchangeable, but cannot replace a nearer row. */
static int
count_hits(const Neighbours *approximate, const Neighbours *exact)
{
	double last = exact->distances[exact->count - 1];
	int ties = 0;
	int hits = 0;

	for (int i = 0; i < exact->count; i++)
		ties += float8_eq(exact->distances[i], last);
	for (int i = 0; i < approximate->count; i++)
		hits += float8_eq(approximate->distances[i], last)
					? ties-- > 0
					: float8_lt(approximate->distances[i], last);
	return hits;
}

static void
evaluate_query(Evaluation *evaluation, TestQuery *test)
{
	uint64 scans = flash_named_scans;
	Neighbours approximate;
	Neighbours exact;

	test->value = flash_target_coerce(&evaluation->target, test->value, test->type);
	approximate = search(evaluation, evaluation->index_sql, test, &evaluation->index_time);
	if (flash_named_scans == scans)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" was not used", get_rel_name(evaluation->target.index)),
				errdetail("The planner chose another plan for: %s", evaluation->index_sql),
				errhint("To measure the index all the same, set enable_sort to off."));

	exact = search(evaluation, evaluation->exact_sql, test, &evaluation->exact_time);
	evaluation->queries++;
	if (exact.count > 0)
	{
		int hits = count_hits(&approximate, &exact);

		evaluation->hits += hits;
		evaluation->wanted += exact.count;
		evaluation->worst = Min(evaluation->worst, (double) hits / exact.count);
	}
}

/* The value is the last column.  Pauses at the first that is not NULL. */
static bool
take_query(void *argument, TupleTableSlot *row)
{
	TestQuery *test = argument;
	int last = row->tts_tupleDescriptor->natts - 1;
	Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, last);

	slot_getallattrs(row);
	if (row->tts_isnull[last])
		return true;
	if (test->is_sample)
		test->row = read_row_id(row);
	test->type = column->atttypid;
	test->value = datumCopy(row->tts_values[last], column->attbyval, column->attlen);
	return false;
}

static void
evaluate(Evaluation *evaluation, FlashStatement *queries, bool is_sample)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash recall", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TestQuery test = {is_sample};

	while (flash_statement_run(queries, take_query, &test))
	{
		evaluate_query(evaluation, &test);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	flash_statement_close(queries);
}

/* The arguments k, metric and filter follow each other. */
static Evaluation
plan_evaluation(FunctionCallInfo fcinfo, int k_argument, bool is_sample)
{
	Evaluation evaluation = {.k = flash_integer_argument(fcinfo, k_argument, "k", 1), .worst = 1};
	const FlashTarget *target = &evaluation.target;
	char *filter = flash_text_argument(fcinfo, k_argument + 2);
	int64 limit = (int64) evaluation.k + is_sample;
	char *distance;
	char *rows;

	flash_require_argument(fcinfo, ARG_INDEX, "index");
	(void) flash_index_leaves(PG_GETARG_OID(ARG_INDEX), FLASH_READ_ALL);
	evaluation.target = flash_target_resolve(
		&(FlashTargetName){PG_GETARG_OID(ARG_INDEX), flash_text_argument(fcinfo, k_argument + 1)});

	distance = psprintf("(%s %s $1)", target->value_sql, target->operator_sql);
	rows = psprintf("FROM %s WHERE %s AND %s ORDER BY 3 LIMIT " INT64_FORMAT, target->table_sql,
					target->predicate_sql, filter ? flash_condition_sql("filter", filter) : "true",
					limit);
	evaluation.index_sql = psprintf("SELECT tableoid, ctid, %s %s", distance, rows);
	evaluation.exact_sql =
		psprintf("SELECT tableoid, ctid, %s OPERATOR(pg_catalog.+) 0 %s", distance, rows);
	return evaluation;
}

static Datum
report(FunctionCallInfo fcinfo, const Evaluation *evaluation)
{
	FlashOutput output = flash_output_begin(fcinfo);
	double queries = (double) Max(evaluation->queries, 1);

	flash_put_if(&output, evaluation->wanted > 0,
				 Float8GetDatum((double) evaluation->hits / (double) Max(evaluation->wanted, 1)));
	flash_put_if(&output, evaluation->wanted > 0, Float8GetDatum(evaluation->worst));
	flash_put(&output, Int64GetDatum(evaluation->queries));
	flash_put_if(&output, evaluation->queries > 0,
				 Float8GetDatum(evaluation->index_time / queries));
	flash_put_if(&output, evaluation->queries > 0,
				 Float8GetDatum(evaluation->exact_time / queries));
	flash_end_row(&output);
	return (Datum) 0;
}

/* The sample stays the same while the table does, so that settings can be compared. */
Datum
flash_recall(PG_FUNCTION_ARGS)
{
	int samples = flash_integer_argument(fcinfo, ARG_SAMPLES, "samples", 1);
	Evaluation evaluation = plan_evaluation(fcinfo, ARG_INDEX + 1, true);
	const FlashTarget *target = &evaluation.target;
	char *sql = psprintf("SELECT tableoid, ctid, %s FROM %s WHERE %s AND %s IS NOT NULL "
						 "ORDER BY pg_catalog.hashtid(ctid) LIMIT %d",
						 target->value_sql, target->table_sql, target->predicate_sql,
						 target->value_sql, samples);

	evaluate(&evaluation, flash_statement_open(flash_statement_parse(sql, NULL), sql, NULL), true);
	return report(fcinfo, &evaluation);
}

Datum
flash_recall_of_queries(PG_FUNCTION_ARGS)
{
	Evaluation evaluation = plan_evaluation(fcinfo, ARG_QUERIES + 1, false);
	char *sql;
	Query *query;
	int columns;

	flash_require_argument(fcinfo, ARG_QUERIES, "queries_sql");
	sql = flash_text_argument(fcinfo, ARG_QUERIES);
	query = flash_statement_parse(sql, NULL);
	if (query == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("queries_sql must be a single SELECT that changes and locks no rows"),
				errhint("Pass a statement such as SELECT embedding FROM queries."));
	columns = count_nonjunk_tlist_entries(query->targetList);
	if (columns < 1 || columns > 2)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("queries_sql must return 1 or 2 columns, not %d", columns),
				errhint("Select the value to search for, alone or after an id."));

	evaluate(&evaluation, flash_statement_open(query, sql, NULL), false);
	return report(fcinfo, &evaluation);
}
