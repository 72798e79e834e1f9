/*
 * statement.h
 *	  A SELECT that passes its rows to a callback, and that can be paused and resumed.
 *
 * It runs with the caller's rights and under the active snapshot, and cannot write.  It need not be
 * closed after an error.
 */
#ifndef FLASH_CALL_STATEMENT_H
#define FLASH_CALL_STATEMENT_H

#include "executor/tuptable.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "tcop/dest.h"

typedef struct FlashStatement FlashStatement;

/* Runs in the memory context of flash_statement_run()'s caller.  Returns false to pause. */
typedef bool (*FlashRowHandler)(void *argument, TupleTableSlot *row);

/*
 * Parses and analyses a statement, which may then be changed.  Returns NULL unless it is a single
 * SELECT that only reads.
 */
extern Query *flash_statement_parse(const char *sql, ParamListInfo parameters);

/* Plans the query, which it may scribble on, and checks privileges. */
extern FlashStatement *flash_statement_open(Query *query, const char *sql,
											ParamListInfo parameters);

/* The same for a handler that never asks for a pause, so that the plan may be parallel. */
extern FlashStatement *flash_statement_open_whole(Query *query, const char *sql);

/* Passes on rows until the handler pauses.  Returns false once there are no more. */
extern bool flash_statement_run(FlashStatement *statement, FlashRowHandler handle, void *argument);

/* The number of rows that the planner expects. */
extern double flash_statement_estimate(const FlashStatement *statement);

/* Whether the plan reads a foreign table that is a partition. */
extern bool flash_statement_reads_shards(const FlashStatement *statement);

extern void flash_statement_close(FlashStatement *statement);

/* An error context callback that makes the error's position refer to this text. */
extern void flash_locate_error(void *sql);

/* A receiver that passes each row to a function, and needs no startup or shutdown. */
static inline DestReceiver
flash_receiver(bool (*receive)(TupleTableSlot *row, DestReceiver *self))
{
	DestReceiver receiver = *None_Receiver;

	receiver.receiveSlot = receive;
	return receiver;
}

#endif /* FLASH_CALL_STATEMENT_H */
