/*
 * key_type.h
 *	  Checks where a call has written its arguments key_type and query_id_type.
 */
#ifndef FLASH_FUNCTIONS_KEY_TYPE_H
#define FLASH_FUNCTIONS_KEY_TYPE_H

#include "nodes/nodes.h"

/*
 * Raises an error if PostgreSQL has taken a result column's type from the wrong argument.  The
 * function's planner support passes every request that it gets.
 */
extern void flash_check_key_types(const Node *request);

#endif /* FLASH_FUNCTIONS_KEY_TYPE_H */
