/*
 * batch.h
 *	  FlashBatch, which lets the searches for many outer rows be answered together.
 *
 * The node lies on the outer side of a nested loop, or below the projection that has a subquery.
 * It returns its input's rows unchanged.  But it reads them ahead, and has each FlashScan that will
 * be run for them evaluate its keys, and find its first candidates, in advance.
 */
#ifndef FLASH_PLANNER_BATCH_H
#define FLASH_PLANNER_BATCH_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

extern const CustomScanMethods flash_batch_methods;

/* The elements of a FlashBatch's custom_private.  The first three are lists of integers. */
typedef enum FlashBatchPrivate
{
	FLASH_BATCH_SCANS,		/* each scan's FLASH_SCAN_LINK */
	FLASH_BATCH_PARAMETERS, /* those that pass an outer row to the scans */
	FLASH_BATCH_COLUMNS,	/* for each of them, the input's column, from 0 */
	FLASH_BATCH_INIT_PLANS /* of the inner side; for each, its plan_id and the parameters it sets */
} FlashBatchPrivate;

/* Puts a FlashBatch on the outer sides of those of the join's nested loops that can use one. */
extern void flash_batch_joins(PlannerInfo *root, RelOptInfo *join);

/* The same for the subqueries in the target list of a query's final paths. */
extern void flash_batch_subqueries(PlannerInfo *root, RelOptInfo *final);

extern bool flash_is_batch_path(const Path *path);

#endif /* FLASH_PLANNER_BATCH_H */
