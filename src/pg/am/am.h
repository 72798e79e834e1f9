/*
 * am.h
 *	  The access method's callbacks, each in the file of its name.
 */
#ifndef FLASH_AM_AM_H
#define FLASH_AM_AM_H

#include "access/amapi.h"
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

/* build.c */
extern IndexBuildResult *flash_build(Relation heap, Relation index, IndexInfo *info);
extern void flash_build_empty(Relation index);
extern char *flash_build_phase_name(int64 phase);

/* insert.c */
extern bool flash_insert(Relation index, Datum *values, bool *isnull, ItemPointer heap_tid,
						 Relation heap, IndexUniqueCheck unique, bool unchanged, IndexInfo *info);

/* scan.c */
extern IndexScanDesc flash_begin_scan(Relation index, int nkeys, int norderbys);
extern void flash_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys,
						 int norderbys);
extern bool flash_get_tuple(IndexScanDesc scan, ScanDirection direction);
extern void flash_end_scan(IndexScanDesc scan);

/* vacuum.c */
extern IndexBulkDeleteResult *flash_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
												IndexBulkDeleteCallback callback, void *state);
extern IndexBulkDeleteResult *flash_vacuum_cleanup(IndexVacuumInfo *info,
												   IndexBulkDeleteResult *stats);

/* pg/planner/cost.c */
extern void flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count,
								Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
								double *correlation, double *pages);

/* validate.c */
extern bool flash_validate(Oid opclass);

/* Whether the relation is a flash index, partitioned or not. */
extern bool flash_is_index(Relation relation);

#endif /* FLASH_AM_AM_H */
