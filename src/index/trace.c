/*
 * trace.c
 *	  Collects the steps of scans.  Checks against the heap are many, so they are summed.
 */
#include "postgres.h"

#include "index/trace.h"

static MemoryContext context; /* NULL unless there is a trace */
static List *entries;

static void
forget(void *argument)
{
	if (context == argument)
		context = NULL;
}

void
flash_trace_begin(void)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	context = CurrentMemoryContext;
	entries = NIL;
	*callback = (MemoryContextCallback){.func = forget, .arg = context};
	MemoryContextRegisterResetCallback(context, callback);
}

List *
flash_trace_end(void)
{
	context = NULL;
	return entries;
}

instr_time
flash_trace_clock(void)
{
	instr_time now;

	INSTR_TIME_SET_ZERO(now);
	if (context != NULL)
		INSTR_TIME_SET_CURRENT(now);
	return now;
}

void
flash_trace_step(FlashTraceEntry entry)
{
	instr_time start = entry.time;
	FlashTraceEntry *last;
	MemoryContext caller;

	if (context == NULL)
		return;
	INSTR_TIME_SET_CURRENT(entry.time);
	INSTR_TIME_SUBTRACT(entry.time, start);

	last = entries != NIL ? llast(entries) : NULL;
	if (last && last->index == entry.index && last->step.stage == FLASH_STAGE_CHECK &&
		entry.step.stage <= FLASH_STAGE_CHECK)
	{
		last->step.rows += entry.step.rows;
		last->offered += entry.offered;
		INSTR_TIME_ADD(last->time, entry.time);
	}
	else if (entry.step.stage != FLASH_STAGE_NONE)
	{
		caller = MemoryContextSwitchTo(context);
		entries = lappend(entries, memcpy(palloc(sizeof(entry)), &entry, sizeof(entry)));
		MemoryContextSwitchTo(caller);
	}
}
