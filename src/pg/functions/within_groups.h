/*
 * within_groups.h
 *	  The argument 'within', which joins each group of rows with itself alone.
 */
#ifndef FLASH_FUNCTIONS_WITHIN_GROUPS_H
#define FLASH_FUNCTIONS_WITHIN_GROUPS_H

#include "pg/functions/join_call.h"

/*
 * Calls 'search' for each value of the column that the call names, but not for NULL.  The call's
 * input then has the rows with that value, and the memory context lasts only until the next group.
 */
extern void flash_search_within_groups(FlashCall *call, const char *sources_sql,
									   void (*search)(FlashCall *call));

#endif /* FLASH_FUNCTIONS_WITHIN_GROUPS_H */
