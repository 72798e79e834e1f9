/*
 * table_scan.h
 *	  Lists the rows that pass a filter by reading the whole table, alone or with parallel workers.
 */
#ifndef FLASH_FILTER_TABLE_SCAN_H
#define FLASH_FILTER_TABLE_SCAN_H

#include "nodes/extensible.h"

#include "pg/filter/page_test.h"

/* The node FlashFilter, which each process runs below a Gather.  Its rows are arrays of TIDs. */
extern const CustomScanMethods flash_filter_node_methods;

/* A Gather of that node, which tests the relation's clauses, and a join if it has a column. */
extern Path *flash_table_scan_path(PlannerInfo *root, RelOptInfo *rel, int workers,
								   Expr *join_column, List *join);

/* 'gather' is the state of such a plan, or NULL to scan in this process. */
extern void flash_scan_table(FlashRowTest *test, PlanState *gather, FlashTidReceiver receiver,
							 void *argument);

#endif /* FLASH_FILTER_TABLE_SCAN_H */
