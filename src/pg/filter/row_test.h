/*
 * row_test.h
 *	  Tests a filter on rows as the table has them, without projecting them first.
 */
#ifndef FLASH_FILTER_ROW_TEST_H
#define FLASH_FILTER_ROW_TEST_H

#include "pg/filter/key_set.h"

typedef struct FlashRowTest
{
	Relation table;
	Snapshot snapshot;
	ExprContext *context;
	ExprState *clauses;
	Bitmapset *parameters; /* the executor's parameters that the expressions use */

	/* A row is tested for a join too, if there is one and its keys have been read. */
	ExprState *join_column;
	FlashKeySet keys;
} FlashRowTest;

/* The expressions, of FlashFilterExpression, are among the node's own.  'join' may be NIL. */
extern void flash_row_test_init(FlashRowTest *test, CustomScanState *node, List *expressions,
								List *join);

extern bool flash_row_passes(FlashRowTest *test, TupleTableSlot *row);

#endif /* FLASH_FILTER_ROW_TEST_H */
