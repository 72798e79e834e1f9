/*
 * join_call.c
 *	  Reads the arguments of a whole-table function, and gets its rows from the executor.
 *
 * The search then reads the index and the heap directly, but only for rows that the executor has
 * returned.  If the executor would return every visible row, it is only started, to check the
 * privileges, and the rows are loaded lazily from the index.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/call/condition.h"
#include "pg/call/shards.h"
#include "pg/common/compat.h"
#include "pg/functions/join_call.h"
#include "pg/join/join_load.h"
#include "pg/join/lazy_rows.h"

#define ROWS_PER_REPORT 4096

typedef struct Loader
{
	FlashCall *call;
	FlashRowset *rowset;
	uint16 roles;
} Loader;

/* Returns NULL if the function has no such argument, or if its value is NULL. */
static const Datum *
argument(FunctionCallInfo fcinfo, int position)
{
	const NullableDatum *given = &fcinfo->args[position < 0 ? PG_NARGS() + position : position];

	return position == 0 || given->isnull ? NULL : &given->value;
}

static Datum
required(FunctionCallInfo fcinfo, int position, const char *name)
{
	const NullableDatum *given = &fcinfo->args[position < 0 ? PG_NARGS() + position : position];

	if (given->isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", name));
	return given->value;
}

static char *
optional_text(FunctionCallInfo fcinfo, int position)
{
	const Datum *given = argument(fcinfo, position);

	return given ? TextDatumGetCString(*given) : NULL;
}

static char *
optional_condition(FunctionCallInfo fcinfo, int position, const char *name)
{
	char *condition = optional_text(fcinfo, position);

	return condition ? flash_condition_sql(name, condition) : NULL;
}

static void
read_arguments(FlashCall *call, const FlashSignature *signature)
{
	FunctionCallInfo fcinfo = call->fcinfo;
	const Datum *max_distance = argument(fcinfo, signature->max_distance);
	Oid key_type = TupleDescAttr(call->result->setDesc, !signature->key_is_first)->atttypid;
	int k;

	call->target = flash_target_resolve(&(FlashTargetName){
		.index = DatumGetObjectId(required(fcinfo, 0, "index")),
		.metric = optional_text(fcinfo, signature->metric),
		.key = optional_text(fcinfo, signature->key),
		.key_type = signature->key != 0 ? key_type : InvalidOid,
		.group = optional_text(fcinfo, signature->within),
	});
	call->request = (FlashSearchRequest){
		.metric = call->target.metric,
		.radius = max_distance ? DatumGetFloat8(*max_distance) : INFINITY,
		.trusts_estimates =
			signature->exact != 0 && !DatumGetBool(required(fcinfo, signature->exact, "exact")),
	};
	flash_check_radius(call->request.radius, call->request.metric);

	/* A code cannot estimate how much of a small set is in a large one. */
	if (call->request.metric == FLASH_CONTAINMENT)
		call->request.trusts_estimates = false;

	call->filter_sql = optional_condition(fcinfo, signature->filter, "filter");
	call->sources_sql = optional_condition(fcinfo, signature->sources, "sources");

	if (signature->k == 0 && signature->max_distance != 0)
		(void) required(fcinfo, signature->max_distance, "max_distance");
	if (signature->k == 0)
		return;
	k = DatumGetInt32(required(fcinfo, signature->k, "k"));
	if (k < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must be at least 1, not %d", k),
				errhint("Pass the number of neighbours to find for each query."));
	call->request.k = k;
}

static void
release_progress(int code, Datum progress)
{
	flash_progress_slot_release((FlashProgressSlot *) DatumGetPointer(progress));
}

Datum
flash_call(FunctionCallInfo fcinfo, const FlashSignature *signature, void (*body)(FlashCall *call))
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash whole table", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	FlashCall call = {.fcinfo = fcinfo, .result = (ReturnSetInfo *) fcinfo->resultinfo};

	InitMaterializedSRF(fcinfo, 0);
	read_arguments(&call, signature);
	if (TupleDescAttr(call.result->setDesc, 0)->attbyval &&
		TupleDescAttr(call.result->setDesc, 1)->attbyval)
		call.spool = fcinfo->flinfo->fn_extra;

	call.progress = flash_progress_slot_acquire(signature->name, call.target.index);
	PG_ENSURE_ERROR_CLEANUP(release_progress, PointerGetDatum(call.progress));
	{
		body(&call);
	}
	PG_END_ENSURE_ERROR_CLEANUP(release_progress, PointerGetDatum(call.progress));
	flash_progress_slot_release(call.progress);

	if (call.input)
		flash_join_input_close(call.input);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return (Datum) 0;
}

static void
add_system_column(Query *query, AttrNumber column, Oid type)
{
	Var *value = makeVar(linitial_node(RangeTblRef, query->jointree->fromlist)->rtindex, column,
						 type, -1, InvalidOid, 0);

	query->targetList =
		lappend(query->targetList,
				makeTargetEntry((Expr *) value, (AttrNumber) (list_length(query->targetList) + 1),
								NULL, false));
}

/*
 * The parser records which columns need privileges.  So the SQL mentions the indexed value, in a
 * form that the planner drops.  The system columns are added after parsing, because a grant on
 * single columns does not cover them.
 */
static FlashStatement *
select_rows(FlashCall *call, const char *columns_sql, const char *condition_sql,
			const char *order_sql)
{
	const FlashTarget *target = &call->target;
	char *sql = psprintf("SELECT %s FROM %s WHERE (true OR %s IS NULL) AND %s AND %s%s",
						 columns_sql, target->table_sql, target->value_sql, target->predicate_sql,
						 condition_sql, order_sql);
	Query *query = flash_statement_parse(sql, NULL);

	flash_refuse_distributed(target->index);
	call->key = copyObject(linitial_node(TargetEntry, query->targetList)->expr);
	add_system_column(query, TableOidAttributeNumber, OIDOID);
	add_system_column(query, SelfItemPointerAttributeNumber, TIDOID);
	return flash_statement_open(query, sql, NULL);
}

FlashStatement *
flash_call_select(FlashCall *call, const char *condition_sql)
{
	return select_rows(call, call->target.key_sql ? call->target.key_sql : "0",
					   condition_sql ? condition_sql : "true", "");
}

FlashStatement *
flash_call_select_ordered(FlashCall *call, const char *columns_sql, const char *condition_sql)
{
	return select_rows(call, psprintf("%s, %s", call->target.key_sql, columns_sql), condition_sql,
					   " ORDER BY 2");
}

NullableDatum
flash_copy_column(TupleTableSlot *row, int column)
{
	Form_pg_attribute type = TupleDescAttr(row->tts_tupleDescriptor, column);
	NullableDatum datum;

	datum.value = slot_getattr(row, column + 1, &datum.isnull);
	return flash_copy_datum(datum, type->attbyval, type->attlen);
}

/* The key is the first column, and the table's OID and the TID are the last two. */
uint32
flash_add_selected_row(FlashRowset *rowset, TupleTableSlot *row, uint16 roles)
{
	const Datum *location = row->tts_values + row->tts_tupleDescriptor->natts - 2;
	uint32 number;

	slot_getallattrs(row);
	number = flash_rowset_add(rowset, flash_rowset_leaf(rowset, DatumGetObjectId(location[0])),
							  *(ItemPointer) DatumGetPointer(location[1]), roles);
	flash_rowset_set_key(rowset, number, (NullableDatum){row->tts_values[0], row->tts_isnull[0]});
	return number;
}

static bool
load_row(void *argument, TupleTableSlot *row)
{
	Loader *loader = argument;
	uint32 number = flash_add_selected_row(loader->rowset, row, loader->roles);

	if ((number + 1) % ROWS_PER_REPORT == 0)
		flash_progress_slot_advance(loader->call->progress, ROWS_PER_REPORT);
	return true;
}

static void
load_rows(Loader *loader, FlashStatement *rows, uint16 roles)
{
	loader->roles = roles;
	flash_statement_run(rows, load_row, loader);
	flash_statement_close(rows);
}

bool
flash_call_can_load_lazily(const FlashCall *call)
{
	Oid table = IndexGetRelation(call->target.index, false);

	return call->filter_sql == NULL && check_enable_rls(table, InvalidOid, false) != RLS_ENABLED &&
		   flash_can_load_lazily(call->target.index, call->key);
}

FlashJoinInput *
flash_call_join_input(FlashCall *call, FlashStatement *findable, FlashStatement *sources)
{
	Loader loader = {call, flash_rowset_open(call->target.index, GetActiveSnapshot(),
											 exprType((Node *) call->key))};
	uint16 roles = sources == findable ? FLASH_BOTH_ROLES : FLASH_FINDABLE;

	if (sources != NULL && sources != findable)
	{
		load_rows(&loader, findable, FLASH_FINDABLE);
		load_rows(&loader, sources, FLASH_SOURCE);
	}
	else if (flash_call_can_load_lazily(call))
	{
		flash_statement_close(findable);
		flash_rowset_make_lazy(loader.rowset, call->key, roles);
	}
	else
		load_rows(&loader, findable, roles);

	call->input = flash_join_input_open(loader.rowset, call->request, call->progress);
	return call->input;
}

void
flash_call_return(FlashCall *call, NullableDatum first, NullableDatum second, double distance,
				  int rank)
{
	Datum values[] = {first.value, second.value, Float8GetDatum(distance), Int32GetDatum(rank)};
	bool nulls[] = {first.isnull, second.isnull, false, false};

	CHECK_FOR_INTERRUPTS();
	if (call->spool != NULL && !first.isnull && !second.isnull)
		flash_spool_put(call->spool, first.value, second.value, distance, rank);
	else
		tuplestore_putvalues(call->result->setResult, call->result->setDesc, values, nulls);
}

void
flash_call_return_neighbours(FlashCall *call, NullableDatum name, const FlashNeighbour *neighbours,
							 uint32 count)
{
	const NullableDatum *keys = call->input->rowset->keys;

	for (uint32 i = 0; i < count; i++)
		flash_call_return(call, name, keys[neighbours[i].row], neighbours[i].distance, (int) i + 1);
}
