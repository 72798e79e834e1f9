/*
 * ranking.h
 *	  Queries that number their nearest rows with a window function.
 *
 *	  SELECT id, rank() OVER (ORDER BY d) ... ORDER BY d LIMIT k
 *	  SELECT id, row_number() OVER (ORDER BY d) AS place ... ORDER BY place LIMIT k
 *
 * A rank depends only on the rows before it, so the first k rows can be chosen and then ranked.
 */
#ifndef FLASH_TOPK_RANKING_H
#define FLASH_TOPK_RANKING_H

#include "nodes/pathnodes.h"

/*
 * Returns the SortGroupClauses of an order of the rows that suits both the window and the ORDER BY,
 * or NIL if there is none, or if the query has any other window function.
 */
extern List *flash_ranking_order(PlannerInfo *root, const WindowClause *window);

/* The last WindowAgg in a path of the ordered relation, or NULL. */
extern WindowAggPath *flash_window_path(Path *path);

#endif /* FLASH_TOPK_RANKING_H */
