/*
 * build_progress.c
 *	  Reports how far the building of a segment has come.
 */
#include "postgres.h"

#include "pgstat.h"

#include "pg/segments/build_progress.h"

static void
report(int64 phase, int done_column, int64 done, int total_column, int64 total)
{
	const int columns[] = {PROGRESS_CREATEIDX_SUBPHASE, done_column, total_column};
	const int64 values[] = {phase, done, total};

	if (MyBEEntry != NULL && MyBEEntry->st_progress_command == PROGRESS_COMMAND_CREATE_INDEX)
		pgstat_progress_update_multi_param(lengthof(columns), columns, values);
}

void
flash_report_copy(BlockNumber done, BlockNumber total)
{
	report(FLASH_PHASE_COPY, PROGRESS_SCAN_BLOCKS_DONE, done, PROGRESS_SCAN_BLOCKS_TOTAL, total);
}

void
flash_report_pass(FlashPass pass, uint32 done, uint32 total)
{
	report(FLASH_PHASE_FIRST_PASS + pass, PROGRESS_CREATEIDX_TUPLES_DONE, done,
		   PROGRESS_CREATEIDX_TUPLES_TOTAL, total);
}
