/*
 * join.h
 *	  Searches whose query comes from another table of a join.
 */
#ifndef FLASH_TOPK_JOIN_H
#define FLASH_TOPK_JOIN_H

#include "nodes/pathnodes.h"

/* join_path.c: adds a nested loop that searches the inner table for each outer row. */
extern void flash_add_join_path(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
								RelOptInfo *inner, JoinPathExtraData *extra);

/* Whether a nested loop has the order of its inner side, and not of its outer side. */
extern bool flash_has_inner_order(const NestPath *path);

/* single_row.c: whether a table or a join is sure to have at most one row. */
extern bool flash_is_single_row(PlannerInfo *root, Relids relids);

/*
 * limit_node.c: puts a FlashLimit on a path, which passes as many rows as the query's OFFSET and
 * LIMIT come to.  If a key is given, it also passes the rows that tie with the last on that.
 */
extern Path *flash_limit_path(PlannerInfo *root, Path *input, Expr *key);

#endif /* FLASH_TOPK_JOIN_H */
