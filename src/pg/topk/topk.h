/*
 * topk.h
 *	  What the planner's hooks call to plan an ORDER BY distance LIMIT k.
 */
#ifndef FLASH_TOPK_TOPK_H
#define FLASH_TOPK_TOPK_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

extern const CustomScanMethods flash_topk_methods;

/*
 * The elements of a FlashTopK's custom_private.  In custom_exprs, the expressions would become
 * references to any equal column of the input.  The scans below have them there, for their
 * parameters' sake.
 */
typedef enum FlashTopKPrivate
{
	FLASH_TOPK_KEYS, /* a Sort without input or target list */
	FLASH_TOPK_LIMIT,
	FLASH_TOPK_OFFSET /* may be NULL */
} FlashTopKPrivate;

/*
 * If the query wants its nearest groups, and an index of the table can sort the rows by that
 * distance, makes that the first of query_pathkeys.  Call it before the table's searches are added.
 */
extern void flash_request_group_order(PlannerInfo *root, RelOptInfo *rel);

/* If the query wants the nearest groups of this subquery, adds a path that gives them in order. */
extern void flash_add_subquery_groups(PlannerInfo *root, RelOptInfo *rel);

/* Replaces the ordered paths by one with a FlashTopK, where that is allowed and is cheaper. */
extern void flash_choose_topk_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered);

#endif /* FLASH_TOPK_TOPK_H */
