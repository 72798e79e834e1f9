/*
 * groups.h
 *	  Finds the connected components of the graph of pairs, without listing the pairs.
 */
#ifndef FLASH_JOIN_GROUPS_H
#define FLASH_JOIN_GROUPS_H

#include "pg/join/join_input.h"

/*
 * Returns, for each row of the rowset, a row that represents its group, or FLASH_NO_ROW if it is
 * in no pair.  This changes the input's roles and allowed rows, so no other search may follow.
 */
extern uint32 *flash_find_groups(FlashJoinInput *input);

#endif /* FLASH_JOIN_GROUPS_H */
