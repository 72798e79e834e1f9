/*
 * within_groups.c
 *	  Reads a table's rows in the order of a column, and makes a join's input of each group.
 *
 * A group costs in proportion to its own rows, because the values of a small one are hashed again.
 * Only the few groups that have a good part of the table read the index; see join/join_load.c.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "pg/functions/within_groups.h"
#include "pg/join/join_load.h"

/* The columns that follow the key. */
enum
{
	COLUMN_GROUP = 1,
	COLUMN_IS_FINDABLE,
	COLUMN_IS_SOURCE
};

typedef struct GroupReader
{
	FlashCall *call;
	MemoryContext context; /* of the call */
	FlashRowset *rowset;   /* of the current group */
	uint16 roles;		   /* those of any of its rows */
	TupleTableSlot *first; /* its first row, and in the end that of the next group */
	FmgrInfo *equality;
} GroupReader;

static void
add_row(GroupReader *reader, TupleTableSlot *row)
{
	uint16 roles;

	slot_getallattrs(row);
	roles = (DatumGetBool(row->tts_values[COLUMN_IS_FINDABLE]) ? FLASH_FINDABLE : 0) |
			(DatumGetBool(row->tts_values[COLUMN_IS_SOURCE]) ? FLASH_SOURCE : 0);
	reader->roles |= roles;
	if (roles != 0)
		flash_add_selected_row(reader->rowset, row, roles);
}

static void
prepare_reader(GroupReader *reader, TupleDesc columns)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	Oid type = TupleDescAttr(columns, COLUMN_GROUP)->atttypid;

	reader->first = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	reader->equality = &lookup_type_cache(type, TYPECACHE_EQ_OPR_FINFO)->eq_opr_finfo;
	MemoryContextSwitchTo(caller);
}

static bool
is_in_group(const GroupReader *reader, TupleTableSlot *row)
{
	Oid collation = TupleDescAttr(row->tts_tupleDescriptor, COLUMN_GROUP)->attcollation;

	slot_getallattrs(row);
	return DatumGetBool(FunctionCall2Coll(reader->equality, collation,
										  reader->first->tts_values[COLUMN_GROUP],
										  row->tts_values[COLUMN_GROUP]));
}

/* Pauses at the first row of a group. */
static bool
read_row(void *argument, TupleTableSlot *row)
{
	GroupReader *reader = argument;

	if (reader->first == NULL)
		prepare_reader(reader, row->tts_tupleDescriptor);
	else if (is_in_group(reader, row))
	{
		add_row(reader, row);
		return true;
	}
	ExecCopySlot(reader->first, row);
	return false;
}

static FlashStatement *
select_groups(FlashCall *call, const char *sources_sql)
{
	const char *column = call->target.group_sql;
	const char *findable = call->filter_sql ? call->filter_sql : "true";
	const char *source = sources_sql ? sources_sql : "true";

	return flash_call_select_ordered(
		call, psprintf("%s, (%s) IS TRUE, (%s) IS TRUE", column, findable, source),
		psprintf("%s IS DISTINCT FROM NULL AND (%s OR %s)", column, findable, source));
}

/* The call's progress counts rows of the table, and does not show the phases of each group. */
static void
search_group(GroupReader *reader, FlashProgressSlot *hidden, void (*search)(FlashCall *call))
{
	FlashCall *call = reader->call;
	uint32 count = reader->rowset->count;

	if (count < 2 || reader->roles != FLASH_BOTH_ROLES)
		flash_rowset_close(reader->rowset);
	else
	{
		call->input = flash_join_input_open(reader->rowset, call->request, hidden);
		search(call);
		flash_join_input_close(call->input);
		call->input = NULL;
	}
	flash_progress_slot_advance(call->progress, count);
}

void
flash_search_within_groups(FlashCall *call, const char *sources_sql,
						   void (*search)(FlashCall *call))
{
	FlashStatement *rows = select_groups(call, sources_sql);
	FlashProgressSlot *hidden = flash_progress_slot_private();
	GroupReader reader = {call, CurrentMemoryContext};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash group", ALLOCSET_DEFAULT_SIZES);
	bool has_group = flash_statement_run(rows, read_row, &reader);

	flash_progress_slot_enter(call->progress, FLASH_PHASE_SEARCH, FLASH_UNKNOWN_TOTAL);
	MemoryContextSwitchTo(context);
	while (has_group)
	{
		CHECK_FOR_INTERRUPTS();
		reader.rowset = flash_rowset_open(call->target.index, GetActiveSnapshot(),
										  exprType((Node *) call->key));
		reader.rowset->is_distinct = true;
		reader.roles = 0;
		add_row(&reader, reader.first);
		has_group = flash_statement_run(rows, read_row, &reader);

		search_group(&reader, hidden, search);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(reader.context);

	if (reader.first != NULL)
		ExecDropSingleTupleTableSlot(reader.first);
	flash_statement_close(rows);
}
