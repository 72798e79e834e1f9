/*
 * vacuum.c
 *	  VACUUM: removes the records of dead rows, and tells the image which rows those were.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/am/am.h"
#include "pg/compaction/compaction.h"
#include "pg/segments/deletions.h"
#include "pg/storage/vacuum.h"

/*
 * Only VACUUM frees TIDs, and one runs at a time.  So every TID that can be reused under the new
 * count of removed records had lost its record when this pass left that record's page.
 */
IndexBulkDeleteResult *
flash_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
				  IndexBulkDeleteCallback callback, void *state)
{
	FlashDeletionPass *deletions = flash_deletions_begin(info->index);
	FlashVacuum vacuum = {info, stats, callback, state, flash_deletions_add_page, deletions};

	stats = flash_vacuum_pages(&vacuum);
	flash_deletions_end(deletions, flash_read_meta(info->index).removed);
	return stats;
}

IndexBulkDeleteResult *
flash_vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
	if (info->analyze_only)
		return stats;

	/* Even with nothing to remove, count the rows and find free space that a crash lost. */
	if (stats == NULL)
		stats = flash_vacuum_pages(&(FlashVacuum){info});
	else
		flash_compact_after_vacuum(info->index, VacuumCostActive);
	return stats;
}
