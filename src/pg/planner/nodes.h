/*
 * nodes.h
 *	  What the plan of a FlashScan passes from the planner to the executor.
 *
 * FlashScan searches one index.  It may be approximate only below a FlashTopK (pg/topk), which
 * sorts the rows that a Limit will return.  So every other node gets exactly the rows, and the
 * order, that a sequential scan and a sort would give it.
 */
#ifndef FLASH_PLANNER_NODES_H
#define FLASH_PLANNER_NODES_H

#include "nodes/extensible.h"

extern const CustomScanMethods flash_scan_methods;

/*
 * A FlashScan's custom_scan_tlist has the columns that it reads, and last, if it is ordered, the
 * distance.  These are the elements of its custom_exprs.
 */
typedef enum FlashScanExpression
{
	FLASH_SCAN_CONDITIONS,		 /* a list, in the form of flash_match_conditions() */
	FLASH_SCAN_QUERY,			 /* NULL unless the scan is ordered */
	FLASH_SCAN_THRESHOLDS,		 /* a list, in the form of flash_plan_threshold() */
	FLASH_SCAN_LIMIT,			 /* the search is exact if this is NULL or evaluates to NULL */
	FLASH_SCAN_OFFSET,			 /* may be NULL */
	FLASH_SCAN_ONE_TIME_FILTERS, /* a list of conditions without which there is no search */
	FLASH_SCAN_GATES,			 /* those that a Result above it tests; NIL unless it has a link */
	FLASH_SCAN_FILTER_EXPRESSIONS, /* NIL if there is no filter; see pg/filter/methods.h */
	FLASH_SCAN_LATE_QUAL /* the part of the plan's qual that such a filter does not test */
} FlashScanExpression;

/* The elements of its custom_private. */
typedef enum FlashScanPrivate
{
	FLASH_SCAN_INDEX,	  /* a list of one OID */
	FLASH_SCAN_COLUMNS,	  /* an integer list of each condition's index column, from 0 */
	FLASH_SCAN_ORDER,	  /* an Integer, FlashScanGoal's 'order' */
	FLASH_SCAN_KEEPS_NAN, /* a Boolean, FlashScanGoal's 'keeps_nan' */
	FLASH_SCAN_FILTER,	  /* NIL, or the filter's plan */
	FLASH_SCAN_LINK		  /* an Integer: the parameter by which a FlashBatch finds it, or -1 */
} FlashScanPrivate;

#endif /* FLASH_PLANNER_NODES_H */
