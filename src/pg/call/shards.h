/*
 * shards.h
 *	  Tables whose rows are on other servers, where no index of this one has them.
 *
 * A query reaches those rows.  A function that reads an index past the executor would leave them
 * out, so it has to refuse.
 */
#ifndef FLASH_CALL_SHARDS_H
#define FLASH_CALL_SHARDS_H

#include "nodes/pg_list.h"

/* Whether Citus keeps the rows of the index's table in shards. */
extern bool flash_is_distributed(Oid index);

/* If so, raises an error. */
extern void flash_refuse_distributed(Oid index);

/* Raises an error if one of these partitions of the index's table is foreign. */
extern void flash_refuse_foreign(Oid index, List *partitions);

#endif /* FLASH_CALL_SHARDS_H */
