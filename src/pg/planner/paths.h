/*
 * paths.h
 *	  The paths from which a FlashScan is made.
 */
#ifndef FLASH_PLANNER_PATHS_H
#define FLASH_PLANNER_PATHS_H

#include "nodes/pathnodes.h"

/* Adds the exact searches of a table's flash indexes. */
extern void flash_add_scan_paths(PlannerInfo *root, RelOptInfo *rel);

/*
 * The cheapest search of a table in the order of the query's first sort key, or NULL.  The key's
 * expression takes its query from the outer side of a nested loop.
 */
extern Path *flash_inner_scan_path(PlannerInfo *root, RelOptInfo *rel, Expr *expression,
								   Relids outer);

/* The FLASH_SCAN_LINK of a FlashScan whose searches a FlashBatch can answer; otherwise -1. */
extern int flash_scan_path_link(const Path *path);

/* Sums over the scans that flash_approximate_scan() has been applied to. */
typedef struct FlashApproximation
{
	int scans;
	Cost saving; /* against the exact searches */
} FlashApproximation;

/*
 * If the path is a FlashScan in the query's order, returns a copy that may be approximate, and adds
 * to the sums.  Returns any other path as it is.
 */
extern Path *flash_approximate_scan(PlannerInfo *root, Path *path, FlashApproximation *sums);

#endif /* FLASH_PLANNER_PATHS_H */
