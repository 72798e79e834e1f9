/*
 * stat_progress.c
 *	  The rows of the view flash_stat_progress.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/join/progress.h"

/* As in the server's own views, anyone may see the process and its database. */
#define PUBLIC_COLUMNS 2

static const char *const phase_names[] = {
	[FLASH_PHASE_TABLE] = "reading table",			[FLASH_PHASE_INDEX] = "reading index",
	[FLASH_PHASE_COPIES] = "merging copies",		[FLASH_PHASE_SEARCH] = "searching",
	[FLASH_PHASE_CROWDS] = "searching crowds",		[FLASH_PHASE_GROUPS] = "naming groups",
	[FLASH_PHASE_CENTROIDS] = "learning centroids", [FLASH_PHASE_CLUSTERS] = "assigning clusters",
};

PG_FUNCTION_INFO_V1(flash_stat_get_progress);

static void
return_report(ReturnSetInfo *result, const FlashProgressReport *report)
{
	Datum values[] = {
		Int32GetDatum(report->pid),
		ObjectIdGetDatum(report->database),
		CStringGetTextDatum(NameStr(report->function)),
		ObjectIdGetDatum(report->index),
		TimestampTzGetDatum(report->started),
		CStringGetTextDatum(phase_names[report->phase]),
		Int64GetDatum(report->done),
		Int64GetDatum(report->total),
	};
	bool nulls[lengthof(values)] = {[lengthof(values) - 1] = report->total == FLASH_UNKNOWN_TOTAL};

	if (!has_privs_of_role(GetUserId(), report->role) &&
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
		memset(nulls + PUBLIC_COLUMNS, true, sizeof(nulls) - PUBLIC_COLUMNS);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
flash_stat_get_progress(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < FLASH_PROGRESS_SLOTS; i++)
	{
		FlashProgressReport report = flash_progress_slot_read(i);

		if (report.pid != 0)
			return_report((ReturnSetInfo *) fcinfo->resultinfo, &report);
	}
	return (Datum) 0;
}
