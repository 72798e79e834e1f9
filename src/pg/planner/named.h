/*
 * named.h
 *	  Holds a statement to the flash index that a function was given by name.
 */
#ifndef FLASH_PLANNER_NAMED_H
#define FLASH_PLANNER_NAMED_H

#include "nodes/pathnodes.h"

/* While it is set, the statement that has these parameters uses no other flash index. */
typedef struct FlashNamedIndex
{
	Oid index;
	ParamListInfo parameters;
} FlashNamedIndex;

extern FlashNamedIndex flash_named_index;

/* How many scans of a named index, or of one of its partitions, have ended. */
extern uint64 flash_named_scans;

/* Counts a scan that has ended, if it was one of those. */
extern void flash_count_named_scan(Oid index);

/* The IndexOptInfos of the flash indexes that the statement may use on a table. */
extern List *flash_usable_indexes(PlannerInfo *root, RelOptInfo *rel);

#endif /* FLASH_PLANNER_NAMED_H */
