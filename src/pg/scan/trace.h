/*
 * trace.h
 *	  A record of the steps that a search takes, for flash_explain().
 */
#ifndef FLASH_SCAN_TRACE_H
#define FLASH_SCAN_TRACE_H

#include "nodes/pg_list.h"
#include "portability/instr_time.h"

#include "core/search/segment_search.h"
#include "pg/scan/source.h"

/* Why a scan looked no further than it did. */
typedef enum FlashStopReason
{
	FLASH_STOP_EXHAUSTED, /* it had no row left */
	FLASH_STOP_UNORDERED, /* every distance is NaN */
	FLASH_STOP_EXACT,
	FLASH_STOP_RECALL,
	FLASH_STOP_PROBES
} FlashStopReason;

typedef struct FlashTraceEntry
{
	Oid index;
	int segment; /* counted from 1; 0 for index pages and for the heap */
	FlashStep step;
	uint64 offered;
	uint64 late;	 /* checked rows that are nearer than one that had been returned */
	double frontier; /* all nearer rows have been offered (at a stop, checked) */
	FlashStopReason stop;
	instr_time time;

	/* The rows that were offered, the most promising first. */
	FlashSpan span;
	uint64 *slots;

	/* These are set only by a step that probed LSH tables. */
	uint32 probes;	 /* in each table */
	uint32 *buckets; /* table by table */
	uint32 *counts;	 /* for each slot, the probed buckets that had it */
} FlashTraceEntry;

/* Scans add to the trace until the current memory context is reset, or flash_trace_end(). */
extern void flash_trace_begin(void);
extern List *flash_trace_end(void);
extern bool flash_is_tracing(void);

/* Take the time before a step, and record the step after it.  Both are cheap without a trace. */
extern instr_time flash_trace_clock(void);
extern void flash_trace_step(FlashTraceEntry entry);

/* Records a step that found candidates. */
extern void flash_trace_source_search(FlashTraceEntry entry, const FlashSource *source,
									  const FlashSegmentSearch *segment_search,
									  const FlashTopK *found);

#endif /* FLASH_SCAN_TRACE_H */
