/*
 * vacuum.h
 *	  A pass that removes the records of dead rows, for VACUUM and for a change of dimensions.
 */
#ifndef FLASH_STORAGE_VACUUM_H
#define FLASH_STORAGE_VACUUM_H

#include "access/genam.h"

typedef struct FlashVacuum
{
	IndexVacuumInfo *info;
	IndexBulkDeleteResult *stats;	 /* from an earlier pass, or NULL */
	IndexBulkDeleteCallback is_dead; /* or NULL, to only count */
	void *state;

	/* If not NULL, this is called when the pass has left a page. */
	void (*after_page)(void *argument, BlockNumber block);
	void *argument;
} FlashVacuum;

extern IndexBulkDeleteResult *flash_vacuum_pages(FlashVacuum *vacuum);

#endif /* FLASH_STORAGE_VACUUM_H */
