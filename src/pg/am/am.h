/*
 * am.h
 *	  The access method's callbacks for building, changing and validating an index.
 *
 * The others are declared in scan/scan.h, storage/options.h and planner/cost.h.
 * module.c puts them all together.
 */
#ifndef FLASH_AM_AM_H
#define FLASH_AM_AM_H

#include "access/amapi.h"
#include "nodes/execnodes.h"

/* alter.c */
extern void flash_install_alter_hook(void);

/* build.c */
extern IndexBuildResult *flash_build(Relation heap, Relation index, IndexInfo *info);
extern void flash_build_empty(Relation index);
extern char *flash_build_phase_name(int64 phase);

/* insert.c */
extern bool flash_insert(Relation index, Datum *values, bool *isnull, ItemPointer heap_tid,
						 Relation heap, IndexUniqueCheck unique, bool unchanged, IndexInfo *info);

/* references.c */

/*
 * Called for an index that is being built concurrently.  If the command goes on to put it in the
 * place of another, the transaction that does so also updates the definitions that name that one.
 */
extern void flash_references_watch(Relation heap, Relation index);

/* vacuum.c */
extern IndexBulkDeleteResult *flash_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
												IndexBulkDeleteCallback callback, void *state);
extern IndexBulkDeleteResult *flash_vacuum_cleanup(IndexVacuumInfo *info,
												   IndexBulkDeleteResult *stats);

/* validate.c */
extern bool flash_validate(Oid opclass);

#endif /* FLASH_AM_AM_H */
