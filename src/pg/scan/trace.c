/*
 * trace.c
 *	  Collects the steps of scans.  Consecutive checks of rows against the heap become one entry.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/lsh/lsh.h"
#include "core/lsh/probe.h"
#include "core/lsh/select.h"
#include "core/util/host.h"
#include "pg/scan/trace.h"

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

bool
flash_is_tracing(void)
{
	return context != NULL;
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
		last->late += entry.late;
		INSTR_TIME_ADD(last->time, entry.time);
	}
	else if (entry.step.stage != FLASH_STAGE_NONE)
	{
		caller = MemoryContextSwitchTo(context);
		entries = lappend(entries, memcpy(palloc(sizeof(entry)), &entry, sizeof(entry)));
		MemoryContextSwitchTo(caller);
	}
}

static int
compare_candidates(const void *a, const void *b)
{
	return flash_is_worse(a, b) - flash_is_worse(b, a);
}

/* Records the probed buckets.  A device does not return its counts, so the probes are repeated. */
static void
note_probes(FlashTraceEntry *entry, const FlashSegmentSearch *segment_search,
			const FlashCandidate *candidates)
{
	const FlashSegmentHeader *header = segment_search->segment->header;
	const FlashProbing *probing = flash_lsh_probing(segment_search);
	FlashExtent *extents = palloc(entry->step.buckets * sizeof(FlashExtent));
	uint8 *counts = palloc0(header->rows);

	entry->probes = probing->probes;
	entry->buckets = palloc(entry->step.buckets * sizeof(uint32));
	entry->counts = flash_alloc(entry->offered * sizeof(uint32));

	flash_probe(segment_search->segment, probing->keys, probing->probes, extents);
	for (uint32 i = 0; i < entry->step.buckets; i++)
	{
		uint32 salt = flash_table_salt(&header->shape, i / probing->probes);

		CHECK_FOR_INTERRUPTS();
		entry->buckets[i] = flash_key_bucket(&header->tables, salt, probing->keys[i]);
		for (const uint32 *row = extents[i].rows; row < extents[i].rows + extents[i].count; row++)
			counts[*row] += counts[*row] < FLASH_MAX_COUNT;
	}
	for (uint64 i = 0; i < entry->offered; i++)
		entry->counts[i] = counts[candidates[i].row];
	pfree(counts);
	pfree(extents);
}

void
flash_trace_source_search(FlashTraceEntry entry, const FlashSource *source,
						  const FlashSegmentSearch *segment_search, const FlashTopK *found)
{
	size_t size = found->count * sizeof(FlashCandidate);
	FlashCandidate *sorted;
	FlashTraceEntry *added;
	MemoryContext caller;

	entry.step = segment_search->last;
	entry.span = source->reader.span;
	entry.offered = found->count;
	flash_trace_step(entry);
	if (context == NULL || entry.step.stage == FLASH_STAGE_NONE)
		return;

	caller = MemoryContextSwitchTo(context);
	added = llast(entries);
	sorted = memcpy(flash_alloc(size), found->candidates, size);
	qsort(sorted, found->count, sizeof(FlashCandidate), compare_candidates);
	added->slots = flash_alloc(found->count * sizeof(uint64));
	for (size_t i = 0; i < found->count; i++)
		added->slots[i] = flash_source_slot(source, sorted[i].row);
	if (entry.step.stage == FLASH_STAGE_TABLES)
		note_probes(added, segment_search, sorted);
	if (flash_source_is_damaged(source))
		added->offered = 0;
	pfree(sorted);
	MemoryContextSwitchTo(caller);
}
