/*
 * module.c
 *	  What happens when the library is loaded, and the access method's handler.
 */
#include "postgres.h"

#include "commands/vacuum.h"
#include "fmgr.h"

#include "pg/am/am.h"
#include "pg/common/settings.h"
#include "pg/compaction/launcher_state.h"
#include "pg/hooks.h"
#include "pg/planner/cost.h"
#include "pg/scan/scan.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* This comes first because it may fail, and the rest cannot be done a second time. */
	flash_start_launcher_at_load();

	flash_define_settings();
	flash_define_options();
	flash_install_alter_hook();
	flash_install_planner_hooks();
}

PG_FUNCTION_INFO_V1(flash_handler);

Datum
flash_handler(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *routine = makeNode(IndexAmRoutine);

	/*
	 * Scans can also do without a key and search for nulls, but only FlashScan is to ask that.  So
	 * the planner makes a plain index scan only for a query that spells out the operator <@>.
	 */
	routine->amsupport = FLASH_HASH_PROC;
	routine->amcanorderbyop = true;
	routine->amcanmulticol = true;
	routine->amsearcharray = true;
	routine->amparallelvacuumoptions =
		VACUUM_OPTION_PARALLEL_BULKDEL | VACUUM_OPTION_PARALLEL_COND_CLEANUP;

	routine->ambuild = flash_build;
	routine->ambuildempty = flash_build_empty;
	routine->ambuildphasename = flash_build_phase_name;
	routine->aminsert = flash_insert;
	routine->ambulkdelete = flash_bulk_delete;
	routine->amvacuumcleanup = flash_vacuum_cleanup;
	routine->amcostestimate = flash_cost_estimate;
	routine->amoptions = flash_parse_options;
	routine->amvalidate = flash_validate;
	routine->ambeginscan = flash_begin_scan;
	routine->amrescan = flash_rescan;
	routine->amgettuple = flash_get_tuple;
	routine->amendscan = flash_end_scan;
	PG_RETURN_POINTER(routine);
}
