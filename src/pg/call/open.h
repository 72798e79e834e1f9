/*
 * open.h
 *	  Reads the arguments of SQL functions, and opens the index that one of them names.
 */
#ifndef FLASH_CALL_OPEN_H
#define FLASH_CALL_OPEN_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef enum FlashRight
{
	FLASH_READ_ALL, /* SELECT on the table, with no row hidden by a policy */
	FLASH_OWN
} FlashRight;

/* These raise an error that has the argument's name if it is NULL, or less than 'least'. */
extern void flash_require_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern int flash_integer_argument(FunctionCallInfo fcinfo, int number, const char *name, int least);

/* Returns NULL if the argument is NULL. */
extern char *flash_text_argument(FunctionCallInfo fcinfo, int number);

/*
 * Locks the index and its table.  Raises an error unless it is a valid flash index.  If REINDEX
 * CONCURRENTLY has just replaced it, this opens the new one, so callers take the OID from the
 * result.
 */
extern Relation flash_open_index(Oid oid);

/* A relation's name with its schema, quoted. */
extern char *flash_qualified_name(Oid relation);

/*
 * For functions that read an index directly, bypassing the executor's checks.  Returns the OIDs of
 * the leaf indexes: the index itself, or those of its partitions.  They and their tables stay
 * locked until the transaction ends.  Raises an error unless it is a valid flash index, the user
 * has the right to its table, and all of that table's rows are on this server.
 */
extern List *flash_index_leaves(Oid oid, FlashRight right);

/* Opens each of those indexes in turn.  What the function allocates is freed after each call. */
extern void flash_visit_leaves(List *leaves, void (*visit)(Relation index, void *argument),
							   void *argument);

#endif /* FLASH_CALL_OPEN_H */
