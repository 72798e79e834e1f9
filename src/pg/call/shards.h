/*
 * shards.h
 *	  Tables whose rows are on other servers, and so in no local index.
 *
 * A query reaches those rows.  A function that reads an index directly would miss them, so it has
 * to refuse.
 */
#ifndef FLASH_CALL_SHARDS_H
#define FLASH_CALL_SHARDS_H

#include "nodes/pg_list.h"

/* Whether Citus keeps the rows of the index's table in shards. */
extern bool flash_is_distributed(Oid index);

/* Raises an error if it does. */
extern void flash_refuse_distributed(Oid index);

/* Raises an error if one of these partitions of the index's table is foreign. */
extern void flash_refuse_foreign(Oid index, List *partitions);

#endif /* FLASH_CALL_SHARDS_H */
