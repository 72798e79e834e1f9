/*
 * load.h
 *	  Fills a new index with the records of its table, in one process or in several.
 *
 * The caller logs the metapage afterwards.
 */
#ifndef FLASH_AM_LOAD_H
#define FLASH_AM_LOAD_H

#include "access/relscan.h"
#include "nodes/execnodes.h"
#include "port/atomics.h"

/* One process's part in a load. */
typedef struct FlashLoad
{
	Relation heap;
	Relation index; /* has its metapage */
	IndexInfo *info;
	TableScanDesc scan; /* a parallel one, which the load ends; or NULL for the whole table */
	int processes;
	pg_atomic_uint64 *records; /* the number of records written by all processes */
} FlashLoad;

/* Returns the number of live rows that were read. */
extern double flash_load_rows(const FlashLoad *load);

/* As flash_load_rows(), with parallel workers if the table is large enough.  Sets 'scan'. */
extern double flash_load_in_parallel(FlashLoad *load);

#endif /* FLASH_AM_LOAD_H */
