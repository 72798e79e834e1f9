/*
 * methods.h
 *	  The ways to list the rows that can pass a filter, as a plan describes them.
 *
 * A condition that is no filter column can always be tested on each candidate.  That is quickest if
 * many of the near rows pass, which no estimate can tell.  So a plan also has methods that list the
 * rows that may pass, the cheapest first, and the executor turns to the next one when too many
 * candidates have failed.  Each list narrows the search further.
 */
#ifndef FLASH_FILTER_METHODS_H
#define FLASH_FILTER_METHODS_H

#include "nodes/pg_list.h"

/* The methods are chosen for a search that wants so many rows, whatever its LIMIT is. */
#define FLASH_FILTER_ROWS 10

typedef enum FlashFilterMethod
{
	FLASH_METHOD_BITMAP,	/* other indexes, by the bitmap plan that is the method's child */
	FLASH_METHOD_JOIN_KEYS, /* a B-tree, for each key that a joined table has */
	FLASH_METHOD_TABLE_SCAN /* every page of the table; in parallel, if a Gather is its child */
} FlashFilterMethod;

/* A step is an integer list with these elements. */
typedef enum FlashFilterStepField
{
	FLASH_STEP_METHOD,
	FLASH_STEP_COST,  /* how many candidates can fail in its time */
	FLASH_STEP_TIDS,  /* how many TIDs it is expected to read from indexes */
	FLASH_STEP_CHILD, /* a position among the scan's children, or FLASH_NO_CHILD */
	FLASH_STEP_FLAGS
} FlashFilterStepField;

#define FLASH_NO_CHILD (-1)

#define FLASH_STEP_AT_START 1	/* it is taken before the first candidate */
#define FLASH_STEP_FOR_POLICY 2 /* it must list no row that a policy hides */
#define FLASH_STEP_TEST_ALL 4	/* the indexes do not decide the policy, so each row is tested */
#define FLASH_STEP_FOR_JOIN 8	/* it leaves out rows that a join above the scan would drop */

/* A join's equality, column = key, is an OID list with these elements. */
typedef enum FlashJoinKeyField
{
	FLASH_JOIN_OPERATOR,
	FLASH_JOIN_COLLATION,
	FLASH_JOIN_INDEX,	 /* a B-tree on the column, or InvalidOid */
	FLASH_JOIN_CHILD,	 /* the position of the plan that gives the keys, or FLASH_NO_CHILD */
	FLASH_JOIN_SET_WORDS /* the size of a FlashKeySet for them */
} FlashJoinKeyField;

/* A filter's plan is a list with these elements.  Its expressions are kept apart, for setrefs.c. */
typedef enum FlashFilterPlanField
{
	FLASH_FILTER_STEPS,
	FLASH_FILTER_JOIN,		/* may be NIL */
	FLASH_FILTER_CANDIDATES /* an Integer: how many a search is expected to test, or 0 */
} FlashFilterPlanField;

typedef enum FlashFilterExpression
{
	FLASH_FILTER_CLAUSES,	  /* a list, with the policies first */
	FLASH_FILTER_JOIN_COLUMN, /* NULL unless a table scan tests it */
	FLASH_FILTER_SUBPLAN	  /* NULL unless it gives the keys of a join, in the place of a child */
} FlashFilterExpression;

#endif /* FLASH_FILTER_METHODS_H */
