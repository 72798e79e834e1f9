/*
 * distinct.h
 *	  FlashDistinct, the plan node that passes on the first row of each group.
 *
 * Unlike a Unique it does not need the rows of a group to be adjacent, and unlike a HashAggregate
 * it returns a group as soon as it has seen it.  So the order of its input is kept.
 */
#ifndef FLASH_TOPK_DISTINCT_H
#define FLASH_TOPK_DISTINCT_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

extern const CustomScanMethods flash_distinct_methods;

/* Values that come first in the order, but that an aggregate takes only if a group has no other. */
#define FLASH_SKIPS_NULL 1
#define FLASH_SKIPS_NAN 2

/*
 * The elements of custom_private: lists of SortGroupClauses in a path, and sort keys in a plan.
 * The plan's custom_exprs are its run condition, a list of bounds on the first key of the order.
 */
typedef enum FlashDistinctPrivate
{
	FLASH_DISTINCT_KEYS,	 /* what the rows of a group have in common */
	FLASH_DISTINCT_ORDER,	 /* the order of the input, and of the output */
	FLASH_DISTINCT_BY_GROUP, /* an order that has each group together, with its picked row first */
	FLASH_DISTINCT_SKIPS	 /* an Integer, FLASH_SKIPS_* */
} FlashDistinctPrivate;

/* Whether the path is the result of flash_group_path(). */
extern bool flash_is_group_path(const Path *path);

#endif /* FLASH_TOPK_DISTINCT_H */
