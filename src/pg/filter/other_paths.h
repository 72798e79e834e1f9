/*
 * other_paths.h
 *	  Finds what a filter can take from other indexes, and from tables that the query joins.
 */
#ifndef FLASH_FILTER_OTHER_PATHS_H
#define FLASH_FILTER_OTHER_PATHS_H

#include "nodes/pathnodes.h"

/* A copy with these clauses, and no paths or indexes.  Its paths will be serial and plain. */
extern RelOptInfo *flash_copy_relation(const RelOptInfo *rel, List *clauses);

/* The best bitmap scan for some of a table's clauses, or NULL if no index serves them. */
extern BitmapHeapPath *flash_bitmap_path(PlannerInfo *root, RelOptInfo *rel, List *clauses);

/* Whether every row of such a bitmap passes the clauses, unless an index asks for a recheck. */
extern bool flash_bitmap_decides(const BitmapHeapPath *bitmap, List *clauses);

/* An equality between a column of the searched table and the keys of a table or subquery. */
typedef struct FlashJoinFilter
{
	Expr *column;
	Oid opno; /* with the column on its left */
	Oid collation;
	IndexOptInfo *index;	 /* a B-tree on the column, or NULL */
	Selectivity selectivity; /* the share of the searched table's rows that have a partner */

	/* One of these two gives the keys, as its only column. */
	Path *path;
	Expr *subplan;
	double key_count;
	Cost key_cost;
} FlashJoinFilter;

/* The inner join or semijoin that keeps the fewest rows, or NULL if none leaves out many. */
extern FlashJoinFilter *flash_join_filter(PlannerInfo *root, RelOptInfo *rel);

/*
 * The planner does not turn the subquery of a policy into a join.  This returns the equality of a
 * clause column IN (SELECT key), or of an EXISTS that comes to that, if the column has a B-tree.
 */
extern FlashJoinFilter *flash_subquery_filter(PlannerInfo *root, RelOptInfo *rel, Expr *clause);

#endif /* FLASH_FILTER_OTHER_PATHS_H */
