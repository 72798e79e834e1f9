/*
 * join_call.h
 *	  What the whole-table functions share: their arguments, their rows and keys, and their result.
 */
#ifndef FLASH_FUNCTIONS_JOIN_CALL_H
#define FLASH_FUNCTIONS_JOIN_CALL_H

#include "fmgr.h"
#include "nodes/execnodes.h"

#include "pg/call/statement.h"
#include "pg/call/target.h"
#include "pg/functions/spool.h"
#include "pg/join/nearest.h"

/*
 * The positions of a function's arguments, or 0 for those that it lacks.  The index is always the
 * first argument.  Negative positions count from the end, because some overloads have further
 * arguments in the middle that only name types.
 */
typedef struct FlashSignature
{
	const char *name;
	int k;
	int max_distance;
	int metric;
	int key;
	int filter;
	int sources;
	int exact;
	int within;
	bool key_is_first; /* of the result's columns; it is otherwise the second */
} FlashSignature;

typedef struct FlashCall
{
	FunctionCallInfo fcinfo;
	ReturnSetInfo *result;
	FlashSpool *spool; /* from the plan node, if there is one and the result fits it */
	FlashProgressSlot *progress;

	FlashTarget target;
	FlashSearchRequest request;
	const char *filter_sql; /* NULL for all rows */
	const char *sources_sql;

	Expr *key;			   /* set by flash_call_select() */
	FlashJoinInput *input; /* set by flash_call_join_input() */
} FlashCall;

/*
 * Checks the arguments and runs the body in a memory context of its own.  Keys are cast to the
 * type of their column in the result.
 */
extern Datum flash_call(FunctionCallInfo fcinfo, const FlashSignature *signature,
						void (*body)(FlashCall *call));

/*
 * Opens a SELECT of the key, table OID and TID of the rows that meet a condition, which may be
 * NULL.  Refuses a table that Citus has distributed.
 */
extern FlashStatement *flash_call_select(FlashCall *call, const char *condition_sql);

/* The same with further columns after the key.  The rows are sorted by the first of those. */
extern FlashStatement *flash_call_select_ordered(FlashCall *call, const char *columns_sql,
												 const char *condition_sql);

/* Adds a row of either kind of SELECT to a rowset, and returns its number. */
extern uint32 flash_add_selected_row(FlashRowset *rowset, TupleTableSlot *row, uint16 roles);

/* Whether the findable rows can be taken from the index, without running that SELECT. */
extern bool flash_call_can_load_lazily(const FlashCall *call);

/*
 * Builds the join's input from the rows of two such statements, and closes them.  'findable' must
 * have the call's filter as its condition.  'sources' may be the same statement, or NULL.
 */
extern FlashJoinInput *flash_call_join_input(FlashCall *call, FlashStatement *findable,
											 FlashStatement *sources);

/* Returns a row.  Its third and fourth columns are ignored if the result lacks them. */
extern void flash_call_return(FlashCall *call, NullableDatum first, NullableDatum second,
							  double distance, int rank);

/* Returns the neighbours of a query, which the result calls by 'name'. */
extern void flash_call_return_neighbours(FlashCall *call, NullableDatum name,
										 const FlashNeighbour *neighbours, uint32 count);

/* A column of a row, copied to the current memory context and detoasted. */
extern NullableDatum flash_copy_column(TupleTableSlot *row, int column);

#endif /* FLASH_FUNCTIONS_JOIN_CALL_H */
