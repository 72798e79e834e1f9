/*
 * vacuum.h
 *	  The access method's callbacks for VACUUM.  A change of dimensions calls them too.
 */
#ifndef FLASH_STORAGE_VACUUM_H
#define FLASH_STORAGE_VACUUM_H

#include "access/genam.h"

extern IndexBulkDeleteResult *flash_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
												IndexBulkDeleteCallback callback, void *state);
extern IndexBulkDeleteResult *flash_vacuum_cleanup(IndexVacuumInfo *info,
												   IndexBulkDeleteResult *stats);

#endif /* FLASH_STORAGE_VACUUM_H */
