/*
 * coerce.h
 *	  Gives a query the type of the column that it is compared with.
 */
#ifndef FLASH_FUNCTIONS_COERCE_H
#define FLASH_FUNCTIONS_COERCE_H

#include "nodes/pathnodes.h"

/*
 * Returns a copy of a call in which no cast hides a column from its index, or NULL if the call has
 * no such cast.  The copy may be of another overload.
 */
extern FuncExpr *flash_uncast_within(PlannerInfo *root, FuncExpr *call);

/*
 * If the first two arguments are a column of flash_sparse(n) and a query that may lack dimensions,
 * gives the query that type modifier.  Returns whether it has changed the list.
 */
extern bool flash_take_sparse_typmod(PlannerInfo *root, List *arguments);

#endif /* FLASH_FUNCTIONS_COERCE_H */
