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
 * The positions of a function's arguments, or 0 for those that it lacks.  The index is the first.
 * Negative ones count from the end, past the arguments that only name types.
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
} FlashSignature;

typedef struct FlashCall
{
	FunctionCallInfo fcinfo;
	ReturnSetInfo *result;
	FlashSpool *spool; /* if the caller has lent one, and the result's types fit it */
	FlashProgressSlot *progress;

	FlashTarget target;
	FlashSearchRequest request;
	const char *filter_sql; /* NULL for all rows */
	const char *sources_sql;

	Expr *key;			   /* set by flash_call_select() */
	FlashJoinInput *input; /* set by flash_call_join_input() */
} FlashCall;

/*
 * Checks the arguments and runs the body, in a memory context of its own.  The result's second
 * column says what type keys have.
 */
extern Datum flash_call(FunctionCallInfo fcinfo, const FlashSignature *signature,
						void (*body)(FlashCall *call));

/*
 * Opens the statement for the visible rows that meet a condition, which may be NULL.  Refuses a
 * table that Citus has distributed.
 */
extern FlashStatement *flash_call_select(FlashCall *call, const char *condition_sql);

/* Whether the index can say which rows such a statement has, if its condition is the filter. */
extern bool flash_call_can_load_lazily(const FlashCall *call);

/*
 * Makes the corpus of the rows of two such statements, and closes them.  The first is for the
 * filter.  They may be the same, and 'sources' may be NULL.
 */
extern FlashJoinInput *flash_call_join_input(FlashCall *call, FlashStatement *findable,
											 FlashStatement *sources);

/* Returns a row.  Its third and fourth columns are ignored if the result lacks them. */
extern void flash_call_return(FlashCall *call, NullableDatum first, NullableDatum second,
							  double distance, int rank);

/* Returns the neighbours of a question that has this name. */
extern void flash_call_return_neighbours(FlashCall *call, NullableDatum name,
										 const FlashNeighbour *neighbours, uint32 count);

/* A column of a row, copied to the current memory context and detoasted. */
extern NullableDatum flash_copy_column(TupleTableSlot *row, int column);

#endif /* FLASH_FUNCTIONS_JOIN_CALL_H */
