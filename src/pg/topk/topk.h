/*
 * topk.h
 *	  What the planner's hooks call to plan an ORDER BY distance LIMIT k.
 */
#ifndef FLASH_TOPK_TOPK_H
#define FLASH_TOPK_TOPK_H

#include "nodes/pathnodes.h"

/* Replaces the ordered paths by one with a FlashTopK, where that is allowed and is cheaper. */
extern void flash_choose_topk_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered);

#endif /* FLASH_TOPK_TOPK_H */
