/*
 * build_progress.h
 *	  The phases of CREATE INDEX, as pg_stat_progress_create_index shows them.
 *
 * A compaction builds segments too, so these report nothing unless an index is being created.
 */
#ifndef FLASH_SEGMENTS_BUILD_PROGRESS_H
#define FLASH_SEGMENTS_BUILD_PROGRESS_H

#include "commands/progress.h"
#include "storage/block.h"

#include "core/build/observer.h"

typedef enum FlashBuildPhase
{
	FLASH_PHASE_HASH = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1,
	FLASH_PHASE_COPY,
	FLASH_PHASE_FIRST_PASS /* plus a FlashPass */
} FlashBuildPhase;

/* So many of the index's pages have been copied. */
extern void flash_report_copy(BlockNumber done, BlockNumber total);

/* A pass has dealt with so many rows. */
extern void flash_report_pass(FlashPass pass, uint32 done, uint32 total);

#endif /* FLASH_SEGMENTS_BUILD_PROGRESS_H */
