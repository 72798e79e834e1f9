/*
 * search_path.h
 *	  Finds the path of a query's scans and joins that gets its order from flash indexes.
 */
#ifndef FLASH_TOPK_SEARCH_PATH_H
#define FLASH_TOPK_SEARCH_PATH_H

#include "nodes/pathnodes.h"

/* The least number of rows that a plan is chosen for, and the guess for an unknown LIMIT. */
#define FLASH_USUAL_ROWS 10

/* A path that is sorted by the first of query_pathkeys.  It is NULL if there is none. */
typedef struct FlashOrderedSearch
{
	Path *exact;
	Path *approximate; /* a copy with the same costs, which only a FlashTopK can use */
	Cost saving;	   /* how much less that copy really costs */
} FlashOrderedSearch;

/* Whether the query, or a subquery in its FROM, reads a table that has a flash index. */
extern bool flash_reads_indexed_table(PlannerInfo *root);

/* The relation that joins all of the query's tables. */
extern RelOptInfo *flash_joined_relation(PlannerInfo *root);

/* Strips what the planner has added to a path for the later sort keys and the final target list. */
extern Path *flash_ordered_input(Path *path);

/* The search that a path comes to without those additions. */
extern FlashOrderedSearch flash_search_in(PlannerInfo *root, Path *path);

/* Of the searches in some paths, the one whose first rows are the cheapest. */
extern FlashOrderedSearch flash_cheapest_search(PlannerInfo *root, List *paths, double rows);

extern Cost flash_cost_of_first(const Path *path, double rows);

/* The same but for any sorting, whose cost depends on the OFFSET. */
extern Cost flash_deciding_cost(Path *path, double rows);

/* Makes a path compute its relation's target, and any of the TargetEntries that this lacks. */
extern Path *flash_project(PlannerInfo *root, RelOptInfo *rel, Path *path, List *entries);

#endif /* FLASH_TOPK_SEARCH_PATH_H */
