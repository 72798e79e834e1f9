/*
 * am.h
 *	  The access method's callbacks, each in the file of its name.
 */
#ifndef FLASH_AM_H
#define FLASH_AM_H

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

/* output.c */
extern void flash_install_executor_hook(void);

/* Tells the executor the distance of the row that an ordered scan returns, or that it is NULL. */
extern void flash_output_distance(IndexScanDesc scan, const double *distance);

/* vacuum.c */
extern IndexBulkDeleteResult *flash_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
												IndexBulkDeleteCallback callback, void *state);
extern IndexBulkDeleteResult *flash_vacuum_cleanup(IndexVacuumInfo *info,
												   IndexBulkDeleteResult *stats);

/* cost.c */
extern void flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count,
								Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
								double *correlation, double *pages);

/* paths.c */
extern void flash_install_planner_hook(void);

/* While it is set, the statement that has these parameters uses no other flash index. */
typedef struct FlashNamedIndex
{
	Oid index;
	ParamListInfo parameters;
} FlashNamedIndex;

extern FlashNamedIndex flash_named_index;

/* Whether this is that index or one of its partitions, and the scans of those that have ended. */
extern bool flash_is_named_index(Oid index);
extern uint64 flash_named_scans;

/* validate.c */
extern bool flash_validate(Oid opclass);

/* Whether the relation is a flash index, partitioned or not. */
extern bool flash_is_index(Relation relation);

#endif /* FLASH_AM_H */
