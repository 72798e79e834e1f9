/*
 * order.h
 *	  Which plans may rely on the order of a scan.
 *
 * A scan may miss a near row and return it last.  That is what a search for the first few rows
 * accepts, but it would make a complete ordering, a minimum, a grouping or a merge join wrong.
 */
#ifndef FLASH_ORDER_H
#define FLASH_ORDER_H

#include "nodes/pathnodes.h"

/* Whether the query can do with such an order from a path of one of its base relations. */
extern bool flash_order_suffices(PlannerInfo *root, const Path *path);

/* If it cannot, and a subquery's rows may come from a scan, has them count as unordered. */
extern void flash_doubt_subquery_order(PlannerInfo *root, RelOptInfo *rel);

/* The same for a foreign table or join, whose server may have a flash index. */
extern void flash_doubt_foreign_order(PlannerInfo *root, RelOptInfo *rel);

#endif /* FLASH_ORDER_H */
