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
	[FLASH_PHASE_TABLE] = "reading table",	   [FLASH_PHASE_INDEX] = "reading index",
	[FLASH_PHASE_TWINS] = "merging copies",	   [FLASH_PHASE_SEARCH] = "searching",
	[FLASH_PHASE_CROWDS] = "searching crowds", [FLASH_PHASE_GROUPS] = "naming groups",
};

PG_FUNCTION_INFO_V1(flash_stat_get_progress);

static void
return_reading(ReturnSetInfo *result, const FlashReading *reading)
{
	Datum values[] = {
		Int32GetDatum(reading->pid),
		ObjectIdGetDatum(reading->database),
		CStringGetTextDatum(NameStr(reading->function)),
		ObjectIdGetDatum(reading->index),
		TimestampTzGetDatum(reading->started),
		CStringGetTextDatum(phase_names[reading->phase]),
		Int64GetDatum(reading->done),
		Int64GetDatum(reading->total),
	};
	bool nulls[lengthof(values)] = {[lengthof(values) - 1] = reading->total == FLASH_UNKNOWN_TOTAL};

	if (!has_privs_of_role(GetUserId(), reading->role) &&
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
		memset(nulls + PUBLIC_COLUMNS, true, sizeof(nulls) - PUBLIC_COLUMNS);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
flash_stat_get_progress(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < FLASH_GAUGES; i++)
	{
		FlashReading reading = flash_progress_slot_read(i);

		if (reading.pid != 0)
			return_reading((ReturnSetInfo *) fcinfo->resultinfo, &reading);
	}
	return (Datum) 0;
}
