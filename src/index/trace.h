/*
 * trace.h
 *	  A record of the steps that a search takes, for flash_explain().
 */
#ifndef FLASH_TRACE_H
#define FLASH_TRACE_H

#include "nodes/pg_list.h"
#include "portability/instr_time.h"

#include "core/widen.h"

typedef struct FlashTraceEntry
{
	Oid index;
	int segment; /* from 1; 0 for the pages and the heap */
	FlashStep step;
	uint64 offered;
	instr_time time;
} FlashTraceEntry;

/* Scans add to the trace until the current memory context is reset, or flash_trace_end(). */
extern void flash_trace_begin(void);
extern List *flash_trace_end(void);

/* A step starts by taking the time, which costs nothing unless there is a trace. */
extern instr_time flash_trace_clock(void);
extern void flash_trace_step(FlashTraceEntry entry);

#endif /* FLASH_TRACE_H */
