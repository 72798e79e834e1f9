/*
 * grouping.h
 *	  Queries that want their nearest groups, each of which is decided by its nearest row.
 *
 *	  SELECT DISTINCT id, d ... ORDER BY d LIMIT k
 *	  SELECT doc, min(d) ... GROUP BY doc ORDER BY 2 LIMIT k
 *	  SELECT * FROM (SELECT DISTINCT ON (doc) doc, d ... ORDER BY doc, d) AS s ORDER BY d LIMIT k
 *
 * In each, rows in the order of d give the groups in order.  In the first two, the ORDER BY and the
 * LIMIT may also be those of an outer query.
 *
 * A search may be approximate only if any row can stand for its group, as in the first.  In the
 * others, missing a row would change what is reported for a group, and not only which groups are.
 */
#ifndef FLASH_TOPK_GROUPING_H
#define FLASH_TOPK_GROUPING_H

#include "nodes/pathnodes.h"

typedef struct FlashGrouping
{
	List *keys;			/* SortGroupClauses of the GROUP BY or the DISTINCT */
	List *order;		/* SortGroupClauses of the order in which the rows are needed */
	List *picking;		/* SortGroupClauses by which a group's row is picked, if that matters */
	TargetEntry *first; /* what the first clause of the order refers to */
	List *columns;		/* the TargetEntries of the order that the query does not have */
	int skips;			/* FLASH_SKIPS_* */
	Var *outer_column;	/* what an outer query sorts by, or NULL if this one has the LIMIT */
	double limit;		/* 0 if it is not known */
	List *bounds;		/* conditions on 'first' that, once false, are so for all later rows */
	bool has_other_conditions; /* on the groups' distances, which may reject all farther groups */
} FlashGrouping;

/* Returns NULL unless the query has one of those forms.  Its sort key need not be a distance. */
extern FlashGrouping *flash_find_grouping(PlannerInfo *root);

/* Adds the bounds among some conditions, in which 'column' is a group's value of 'first'. */
extern void flash_add_group_bounds(FlashGrouping *grouping, List *conditions, Expr *column);

/* The canonical path keys of the grouping's order.  They are NIL if the distance is constant. */
extern List *flash_grouping_pathkeys(PlannerInfo *root, const FlashGrouping *grouping);

/*
 * group_path.c: returns a path of 'rel' that has the groups in order, or NULL if no search can
 * give them.  If 'saving' is not NULL, the search is approximate if it may be, and that is set.
 */
extern Path *flash_group_path(PlannerInfo *root, RelOptInfo *rel, const FlashGrouping *grouping,
							  Cost *saving);

#endif /* FLASH_TOPK_GROUPING_H */
