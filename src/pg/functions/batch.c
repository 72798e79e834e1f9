/*
 * batch.c
 *	  flash_search_batch(): the k nearest rows for each value that a statement yields.
 *
 * A join has a fixed cost: it reads every code of an LSH index, and under a filter or a policy it
 * first reads the table.  If there are too few queries to repay that, each gets an ordered index
 * scan instead.  The same happens if some rows are on other servers, which only SQL can reach.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/call/shards.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/functions/join_call.h"
#include "pg/join/lazy_rows.h"
#include "pg/planner/named.h"
#include "pg/scan/query_hashes.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

#define ARG_QUERIES 1

/* What a join saves on one query pays for a pass over so many rows. */
#define ROWS_PER_QUERY 2000

/* An exact scan reads every record too, so a join pays off from this many queries. */
#define EXACT_QUERIES 4

/*
 * If the table need not be read, a join on one thread beats the scans from this many queries on,
 * because they then share their cells.  With inverted lists, it saves planning each of them.
 */
#define SHARING_QUERIES 128

typedef struct Batch
{
	FlashQueryStream stream;
	FlashCall *call;
	FlashStatement *queries;
	MemoryContext scratch; /* for the conversion of one query */

	/* The queries that were read ahead in order to count them.  The stream gives these first. */
	FlashBatchQuery *read_ahead;
	uint32 read_ahead_count;
} Batch;

/* Receives queries from the statement.  Those whose value is NULL are left out. */
typedef struct QueryBuffer
{
	const Batch *batch;
	FlashBatchQuery *queries;
	uint32 count;
	uint32 most;
	size_t bytes;
} QueryBuffer;

/* The rows of one ordered scan. */
typedef struct Ranking
{
	FlashCall *call;
	NullableDatum id;
	int rank;
} Ranking;

PG_FUNCTION_INFO_V1(flash_search_batch);

static char *
type_sql(Oid type)
{
	return format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

static void
check_id_type(Oid type, Oid wanted)
{
	if (!flash_keeps_keys_apart(type, wanted))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("first column of queries_sql has type %s, not %s", format_type_be(type),
					   format_type_be(wanted)),
				errhint("Select the id first and the value second. For ids of another type, pass "
						"key_type and then query_id_type => NULL::%s as the first optional "
						"arguments.",
						format_type_be(getBaseType(type))));
}

static void
check_value_type(const FlashTarget *target, Oid type)
{
	if (!flash_target_accepts(target, type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("index \"%s\" cannot be searched with a value of type %s",
					   get_rel_name(target->index), format_type_be(type)),
				errhint("Select a value of type %s as the second column of queries_sql.",
						format_type_be(target->value_type)));
}

/* Checks the user's statement by itself, and then puts it into one that casts its columns. */
static FlashStatement *
open_queries(FlashCall *call)
{
	FunctionCallInfo fcinfo = call->fcinfo;
	Oid id_type = TupleDescAttr(call->result->setDesc, 0)->atttypid;
	const RawStmt *raw;
	Query *query;
	List *columns;
	Oid value_type;
	char *sql;

	if (PG_ARGISNULL(ARG_QUERIES))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("queries_sql must not be NULL"));
	sql = text_to_cstring(PG_GETARG_TEXT_PP(ARG_QUERIES));
	query = flash_statement_parse(sql, NULL);
	if (query == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("queries_sql must be a single SELECT that changes and locks no rows"),
				errhint("Pass a statement such as SELECT id, embedding FROM queries."));

	columns = get_tlist_exprs(query->targetList, false);
	if (list_length(columns) != 2)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("queries_sql must return 2 columns, not %d", list_length(columns)),
				errhint("Select an id, and then the value to search for."));
	check_id_type(exprType(linitial(columns)), id_type);
	value_type = exprType(lsecond(columns));
	check_value_type(&call->target, value_type);

	/* A cast is cheaper in the statement.  Any other conversion is left to take_query(). */
	if (flash_target_casts(&call->target, value_type))
		value_type = call->target.value_type;

	/* Strip the semicolons around the statement.  The line break ends a trailing comment. */
	raw = linitial(pg_parse_query(sql));
	sql += raw->stmt_location;
	sql = psprintf("SELECT id::%s, value::%s FROM (%s\n) AS queries (id, value)", type_sql(id_type),
				   type_sql(value_type), raw->stmt_len > 0 ? pnstrdup(sql, raw->stmt_len) : sql);
	return flash_statement_open(flash_statement_parse(sql, NULL), sql, NULL);
}

static Datum
copy_value(const Batch *batch, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->scratch);
	Datum value = flash_target_coerce(&batch->call->target, row->tts_values[1],
									  TupleDescAttr(row->tts_tupleDescriptor, 1)->atttypid);

	MemoryContextSwitchTo(caller);
	value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	MemoryContextReset(batch->scratch);
	return value;
}

static bool
take_query(void *argument, TupleTableSlot *row)
{
	QueryBuffer *buffer = argument;
	FlashBatchQuery *query = &buffer->queries[buffer->count];

	if (slot_attisnull(row, 2))
		return true;
	*query = (FlashBatchQuery){.row = FLASH_NO_ROW,
							   .id = flash_copy_column(row, 0),
							   .value = copy_value(buffer->batch, row)};
	buffer->bytes += VARSIZE(DatumGetPointer(query->value));
	return ++buffer->count < buffer->most && buffer->bytes < (size_t) maintenance_work_mem * 512;
}

static bool
return_scanned(void *argument, TupleTableSlot *row)
{
	Ranking *scan = argument;
	double distance;

	slot_getallattrs(row);
	distance = row->tts_isnull[1] ? NAN : DatumGetFloat8(row->tts_values[1]);
	if (distance <= scan->call->request.radius)
		flash_call_return(scan->call, scan->id,
						  (NullableDatum){row->tts_values[0], row->tts_isnull[0]}, distance,
						  ++scan->rank);
	return true;
}

static uint32
take_queries(Batch *batch, FlashBatchQuery *queries, uint32 most)
{
	QueryBuffer buffer = {batch, queries, Min(most, batch->read_ahead_count), most};

	for (uint32 i = 0; i < buffer.count; i++)
		queries[i] = *batch->read_ahead++;
	batch->read_ahead_count -= buffer.count;
	if (buffer.count < most)
		flash_statement_run(batch->queries, take_query, &buffer);
	return buffer.count;
}

/* Makes the planner use the named index, since the table's others may have different options. */
static FlashStatement *
open_scan(Oid index, const char *sql, ParamListInfo parameters)
{
	FlashNamedIndex was_named = flash_named_index;
	FlashStatement *statement;

	flash_named_index = (FlashNamedIndex){index, parameters};
	PG_TRY();
	{
		statement = flash_statement_open(flash_statement_parse(sql, parameters), sql, parameters);
	}
	PG_FINALLY();
	{
		flash_named_index = was_named;
	}
	PG_END_TRY();
	return statement;
}

static void
scan_for_each(Batch *batch)
{
	FlashCall *call = batch->call;
	const FlashTarget *target = &call->target;
	char *sql =
		psprintf("SELECT %s, %s %s $1 FROM %s WHERE %s AND %s ORDER BY 2 LIMIT %u", target->key_sql,
				 target->value_sql, target->operator_sql, target->table_sql, target->predicate_sql,
				 call->filter_sql ? call->filter_sql : "true", call->request.k);
	ParamListInfo parameters = makeParamList(1);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash batch scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	FlashBatchQuery query;

	flash_progress_slot_enter(call->progress, FLASH_PHASE_SEARCH,
							  batch->read_ahead != NULL ? (int64) batch->read_ahead_count
														: FLASH_UNKNOWN_TOTAL);
	while (take_queries(batch, &query, 1) > 0)
	{
		FlashStatement *statement;

		parameters->params[0] = flash_parameter(query.value, target->value_type);
		statement = open_scan(target->index, sql, parameters);
		flash_statement_run(statement, return_scanned, &(Ranking){call, query.id});
		flash_statement_close(statement);
		MemoryContextReset(context);
		flash_progress_slot_advance(call->progress, 1);
	}
	MemoryContextSwitchTo(caller);
}

static uint32
next_queries(FlashQueryStream *stream, FlashJoinInput *input, FlashBatchQuery *queries, uint32 most)
{
	uint32 count = take_queries((Batch *) stream, queries, most);
	FlashValue *values = palloc(count * sizeof(FlashValue));
	const FlashJoinQuery *hashed;

	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		values[i] = flash_join_input_read(input, queries[i].value);
	}
	hashed = flash_hash_queries(flash_join_input_shape(input), input->has_features, values, count,
								input->resources.threads);
	for (uint32 i = 0; i < count; i++)
	{
		queries[i].hash = hashed[i].hash;
		queries[i].features = hashed[i].features;
	}
	return count;
}

static void
return_neighbours(void *argument, const FlashBatchQuery *query, const FlashNeighbour *neighbours,
				  uint32 count)
{
	flash_call_return_neighbours(argument, query->id, neighbours, count);
}

/* The least number of queries for which a join is worth while. */
static uint32
break_even(const FlashCall *call, const FlashStatement *rows)
{
	Relation index = index_open(call->target.index, NoLock);
	FlashShape shape = {.kind = flash_column_type(index)->kind};
	double queries = flash_statement_estimate(rows) / ROWS_PER_QUERY;
	bool has_lists = flash_has_only_lists(call->target.index);

	if (flash_index_recall(index) == 1 && !has_lists)
		queries = Min(queries, EXACT_QUERIES);
	if ((flash_family(&shape)->has_signatures || has_lists) && flash_call_can_load_lazily(call))
		queries = Min(queries, (double) SHARING_QUERIES / flash_threads());
	index_close(index, NoLock);
	return 1 + (uint32) Min(queries, (double) maintenance_work_mem);
}

static bool
has_many_queries(Batch *batch, const FlashStatement *rows)
{
	QueryBuffer buffer = {batch, .most = break_even(batch->call, rows)};
	bool are_many;

	batch->read_ahead = buffer.queries = flash_alloc(buffer.most * sizeof(FlashBatchQuery));
	are_many = flash_statement_run(batch->queries, take_query, &buffer);
	batch->read_ahead_count = buffer.count;
	return are_many;
}

/* Returns the statement for the rows to join the queries with, or NULL if scans are to be used. */
static FlashStatement *
plan_join(Batch *batch)
{
	FlashStatement *rows;

	if (flash_is_distributed(batch->call->target.index))
		return NULL;

	rows = flash_call_select(batch->call, batch->call->filter_sql);
	if (!flash_statement_reads_shards(rows) && has_many_queries(batch, rows))
		return rows;
	flash_statement_close(rows);
	return NULL;
}

static void
search(FlashCall *call)
{
	Batch batch = {.stream.next = next_queries,
				   .call = call,
				   .queries = open_queries(call),
				   .scratch = AllocSetContextCreate(CurrentMemoryContext, "flash batch query",
													ALLOCSET_DEFAULT_SIZES)};
	FlashStatement *rows = plan_join(&batch);

	if (rows == NULL)
		scan_for_each(&batch);
	else if (flash_call_join_input(call, rows, NULL)->findable > 0)
	{
		flash_progress_slot_enter(call->progress, FLASH_PHASE_SEARCH, FLASH_UNKNOWN_TOTAL);
		flash_find_nearest(call->input, &batch.stream, return_neighbours, call);
	}
	flash_statement_close(batch.queries);
}

Datum
flash_search_batch(PG_FUNCTION_ARGS)
{
	static const FlashSignature signature = {.name = "flash_search_batch",
											 .k = 2,
											 .metric = -5,
											 .key = -4,
											 .max_distance = -3,
											 .filter = -2,
											 .exact = -1};

	return flash_call(fcinfo, &signature, search);
}
