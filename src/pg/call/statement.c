/*
 * statement.c
 *	  Drives the executor as an SQL function does.
 *
 * SPI would not let its caller add columns that need no privilege, or stop at a row of its choice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/call/statement.h"
#include "pg/common/compat.h"

struct FlashStatement
{
	DestReceiver receiver;
	QueryDesc *query;
	bool has_more;

	FlashRowHandler handle;
	void *argument;
	MemoryContext caller;
};

void
flash_locate_error(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

static bool
only_reads(const Query *query)
{
	return query->commandType == CMD_SELECT && !query->hasModifyingCTE && query->rowMarks == NIL;
}

Query *
flash_statement_parse(const char *sql, ParamListInfo parameters)
{
	ErrorContextCallback callback = {error_context_stack, flash_locate_error, (void *) sql};
	int count = parameters ? parameters->numParams : 0;
	Oid *types = palloc(count * sizeof(Oid));
	Query *query = NULL;
	List *statements;

	for (int i = 0; i < count; i++)
		types[i] = parameters->params[i].ptype;

	error_context_stack = &callback;
	statements = pg_parse_query(sql);
	if (list_length(statements) == 1 && IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		query = parse_analyze_fixedparams(linitial(statements), sql, types, count, NULL);
	error_context_stack = callback.previous;

	return query != NULL && only_reads(query) ? query : NULL;
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *receiver)
{
	FlashStatement *statement = (FlashStatement *) receiver;
	MemoryContext executor = MemoryContextSwitchTo(statement->caller);

	statement->has_more = !statement->handle(statement->argument, row);
	MemoryContextSwitchTo(executor);
	return !statement->has_more;
}

static FlashStatement *
open_statement(Query *query, const char *sql, ParamListInfo parameters, int options)
{
	FlashStatement *statement = palloc(sizeof(FlashStatement));
	PlannedStmt *plan = pg_plan_query(linitial(pg_rewrite_query(query)), sql, options, parameters);

	if (!CommandIsReadOnly(plan))
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot lock rows in a search"));

	*statement = (FlashStatement){flash_receiver(receive_row), .has_more = true};
	statement->query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
									   &statement->receiver, parameters, NULL, 0);
	ExecutorStart(statement->query, EXEC_FLAG_SKIP_TRIGGERS);
	return statement;
}

FlashStatement *
flash_statement_open(Query *query, const char *sql, ParamListInfo parameters)
{
	return open_statement(query, sql, parameters, 0);
}

FlashStatement *
flash_statement_open_whole(Query *query, const char *sql)
{
	return open_statement(query, sql, NULL, CURSOR_OPT_PARALLEL_OK);
}

bool
flash_statement_run(FlashStatement *statement, FlashRowHandler handle, void *argument)
{
	bool was_read_only = XactReadOnly;

	if (!statement->has_more)
		return false;
	statement->has_more = false;
	statement->handle = handle;
	statement->argument = argument;
	statement->caller = CurrentMemoryContext;

	/* A condition may call volatile functions. */
	XactReadOnly = true;
	PG_TRY();
	{
		flash_executor_run(statement->query);
	}
	PG_FINALLY();
	{
		XactReadOnly = was_read_only;
	}
	PG_END_TRY();
	return statement->has_more;
}

double
flash_statement_estimate(const FlashStatement *statement)
{
	return statement->query->plannedstmt->planTree->plan_rows;
}

/* A partition that the planner has pruned is not in the range table. */
bool
flash_statement_reads_shards(const FlashStatement *statement)
{
	ListCell *cell;

	foreach (cell, statement->query->plannedstmt->rtable)
	{
		const RangeTblEntry *table = lfirst(cell);

		if (table->relkind == RELKIND_FOREIGN_TABLE && get_rel_relispartition(table->relid))
			return true;
	}
	return false;
}

void
flash_statement_close(FlashStatement *statement)
{
	ExecutorFinish(statement->query);
	ExecutorEnd(statement->query);
	FreeQueryDesc(statement->query);
}
