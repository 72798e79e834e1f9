/*
 * groups.h
 *	  The connected groups that a corpus's pairs form, found without listing the pairs.
 */
#ifndef FLASH_JOIN_GROUPS_H
#define FLASH_JOIN_GROUPS_H

#include "pg/join/join_input.h"

/*
 * Gives for each row of the roster some row of its group, the same for the whole group; or
 * FLASH_NO_ROW if it is in no pair.  This uses the corpus up: it is good only for closing.
 */
extern uint32 *flash_find_groups(FlashJoinInput *input);

#endif /* FLASH_JOIN_GROUPS_H */
