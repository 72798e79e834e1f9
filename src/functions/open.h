/*
 * open.h
 *	  The index that a function's argument names.
 */
#ifndef FLASH_OPEN_H
#define FLASH_OPEN_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef enum FlashRight
{
	FLASH_READ_ALL, /* SELECT on the table, with no row hidden by a policy */
	FLASH_OWN
} FlashRight;

/* Locks the index and its table.  Raises an error unless it is a valid flash index. */
extern Relation flash_open_index(Oid oid);

/* A relation's name with its schema, quoted. */
extern char *flash_qualified_name(Oid relation);

/*
 * For functions that read an index past the executor's checks.  Returns the OIDs of the index, or
 * if it is partitioned, of the indexes that hold its rows.  They and their tables are locked until
 * the transaction ends.  Raises an error unless it is a valid flash index on which the user has the
 * right.
 */
extern List *flash_index_leaves(Oid oid, FlashRight right);

#endif /* FLASH_OPEN_H */
