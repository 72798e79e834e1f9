/*
 * candidates.c
 *	  Merges the candidates of several sources, and widens whichever is behind.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "core/refine.h"
#include "core/widen.h"
#include "index/candidates.h"
#include "index/column.h"
#include "index/options.h"
#include "index/settings.h"
#include "index/trace.h"
#include "index/upkeep.h"

typedef struct Seen
{
	uint64 row;
	char status;
} Seen;

#define SH_PREFIX seen
#define SH_ELEMENT_TYPE Seen
#define SH_KEY_TYPE uint64
#define SH_KEY row
#define SH_HASH_KEY(table, key) ((uint32) flash_mix64(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define FIRST_SEEN 64

/* A segment, or the pages of the records that no segment has. */
typedef struct Source
{
	FlashReader reader;
	FlashWidening widening; /* for pages, only its progress and last step are used */
	FlashBlockList blocks;
	seen_hash *offered;
	bool has_tids; /* whether it is a segment of which VACUUM has freed none */
} Source;

typedef struct Pending
{
	pairingheap_node node;
	float bound;
	uint32 source;
	uint64 row;
} Pending;

struct FlashCandidates
{
	FlashQuery query;
	FlashResources resources;
	bool bounded;
	bool used_device;
	float beyond;	  /* rows with this key or a greater one are outside the radius */
	size_t page_rows; /* the most on a page */
	FlashImage image;
	pairingheap *pending;
	int source_count;
	Source sources[FLEXIBLE_ARRAY_MEMBER];
};

static int
compare_pending(const pairingheap_node *a, const pairingheap_node *b, void *argument)
{
	float left = ((const Pending *) a)->bound;
	float right = ((const Pending *) b)->bound;

	return (left < right) - (left > right);
}

static Source *
add_source(FlashCandidates *candidates, Relation index, const FlashMeta *meta, FlashSpan span)
{
	Source *source = &candidates->sources[candidates->source_count++];

	source->reader = flash_reader(index, meta, span);
	source->offered = seen_create(CurrentMemoryContext, FIRST_SEEN, NULL);
	return source;
}

FlashCandidates *
flash_candidates_begin(Relation index, const FlashMeta *meta, const FlashQuestion *question)
{
	double recall = question->recall;

	/* Signatures give no certain bounds, so an exact search has no use for the image. */
	FlashImage image = recall < 1 ? flash_image_for_scan(index, meta) : (FlashImage){0};
	FlashCandidates *candidates =
		palloc0(offsetof(FlashCandidates, sources) + (image.count + 1) * sizeof(Source));
	Source *source;

	flash_query_prepare(&candidates->query, &meta->shape, question->value, question->metric,
						recall);
	candidates->query.filter = question->filter;
	candidates->query.rounding = flash_column_rounding(index, &meta->shape, recall);
	candidates->bounded = question->radius != NULL;
	candidates->beyond =
		candidates->bounded
			? flash_distance_key(&candidates->query, nextafter(*question->radius, INFINITY))
			: INFINITY;
	candidates->image = image;
	candidates->page_rows = flash_records_per_page(meta);
	candidates->resources = flash_resources();
	candidates->pending = pairingheap_allocate(compare_pending, NULL);

	for (int i = 0; i < image.count; i++)
	{
		source = add_source(candidates, index, meta, image.mappings[i]->file.span);
		source->has_tids = image.mappings[i]->file.removed == meta->removed;
		flash_widening_init(&source->widening, &image.mappings[i]->segment, &candidates->query,
							(FlashTactics){flash_probes, flash_selection});
	}

	source =
		add_source(candidates, index, meta, (FlashSpan){flash_image_end(&image), meta->sequence});
	source->reader.filter = question->filter;
	source->blocks = flash_span_blocks(index, source->reader.span);
	source->widening.progress = flash_no_progress(&candidates->query);
	return candidates;
}

static void
refine_page(void *argument, const FlashSlot *slots, int count)
{
	for (int i = 0; i < count; i++)
		if (slots[i].hash)
			flash_refine(argument, slots[i].number, slots[i].hash, -INFINITY);
	flash_refine_flush(argument);
}

static void
search_pages(const FlashCandidates *candidates, Source *source, FlashGoal goal, FlashBest *found)
{
	size_t most = source->blocks.count * candidates->page_rows;
	FlashRefiner refiner;

	flash_progress_ask(&source->widening.progress, goal, most, found);
	flash_refine_begin(&refiner, &candidates->query, found);
	for (BlockNumber i = 0; i < source->blocks.count; i++)
		flash_visit_block(&source->reader, flash_nth_block(&source->blocks, i), refine_page,
						  &refiner);
	flash_progress_note(&source->widening.progress, found);
	source->widening.last = (FlashStep){FLASH_STAGE_PAGES, .rows = refiner.total};
}

/* For a trace, where infinity means that no row is left. */
static double
frontier_distance(const FlashCandidates *candidates, float key)
{
	return isinf(key) ? key : flash_key_distance(&candidates->query, key);
}

static void
widen(FlashCandidates *candidates, Source *source, float needed)
{
	FlashTraceEntry trace = {RelationGetRelid(source->reader.index), .time = flash_trace_clock()};
	FlashGoal goal = {needed, INFINITY};
	FlashBest found;

	/* To go beyond where another source stopped, that one would have to be asked again too. */
	for (int i = 0; i < candidates->source_count; i++)
		if (&candidates->sources[i] != source)
			goal.enough = Min(goal.enough, candidates->sources[i].widening.progress.reach);
	if (goal.enough < needed || goal.enough > candidates->beyond)
		goal.enough = candidates->beyond;

	if (source->widening.segment)
		flash_widen(&source->widening, goal, &candidates->resources, &found);
	else
		search_pages(candidates, source, goal, &found);

	candidates->used_device |= source->widening.last.on_device;
	trace.segment = source->widening.segment ? (int) (source - candidates->sources) + 1 : 0;
	if (trace.segment > 1 && source->offered->members == 0 && found.count > found.wanted / 2)
		flash_note_drift(&candidates->image, &candidates->sources[0].widening.last);
	trace.span = source->reader.span;
	trace.frontier = frontier_distance(candidates, source->widening.progress.frontier);
	flash_trace_widening(trace, &source->widening, &found);

	for (size_t i = 0; i < found.count; i++)
	{
		bool seen;
		Pending *pending;

		CHECK_FOR_INTERRUPTS();
		seen_insert(source->offered, found.candidates[i].row, &seen);
		if (seen)
			continue;
		pending = palloc(sizeof(Pending));
		*pending = (Pending){.bound = found.candidates[i].bound,
							 .source = source - candidates->sources,
							 .row = found.candidates[i].row};
		pairingheap_add(candidates->pending, &pending->node);
	}
	if (found.candidates)
		pfree(found.candidates);
}

/* The source with the least frontier, of those that have rows left. */
static Source *
hindmost_source(FlashCandidates *candidates)
{
	Source *hindmost = NULL;

	for (int i = 0; i < candidates->source_count; i++)
	{
		const FlashProgress *progress = &candidates->sources[i].widening.progress;

		if (!progress->exhausted &&
			(hindmost == NULL || progress->frontier < hindmost->widening.progress.frontier))
			hindmost = &candidates->sources[i];
	}
	return hindmost;
}

/* Takes the first pending row.  May return false if VACUUM has removed it. */
static bool
take_pending(FlashCandidates *candidates, ItemPointer heap_tid)
{
	Pending *pending = (Pending *) pairingheap_remove_first(candidates->pending);
	const Source *source = &candidates->sources[pending->source];
	const FlashSegment *segment = source->widening.segment;
	const FlashRow *row = segment ? flash_segment_row(segment, pending->row) : NULL;
	uint64 slot = row ? row->slot : pending->row;

	pfree(pending);
	if (row == NULL || !source->has_tids)
		return flash_read_slot(&source->reader, slot, heap_tid);
	memcpy(heap_tid, row->heap_tid, sizeof(row->heap_tid));
	return true;
}

/* Whether a row with this key may be inside the radius, and nearer than the distance. */
static bool
may_be_nearer(const FlashCandidates *candidates, float key, const double *distance)
{
	return key < candidates->beyond &&
		   (distance == NULL || flash_key_distance(&candidates->query, key) < *distance);
}

bool
flash_next_candidate(FlashCandidates *candidates, const double *distance, ItemPointer heap_tid)
{
	bool limited = distance != NULL || candidates->bounded;

	for (;;)
	{
		Source *source = hindmost_source(candidates);
		Pending *first = pairingheap_is_empty(candidates->pending)
							 ? NULL
							 : (Pending *) pairingheap_first(candidates->pending);
		float needed = Min(first ? first->bound : INFINITY, candidates->beyond);
		float frontier = source ? source->widening.progress.frontier : INFINITY;

		CHECK_FOR_INTERRUPTS();
		if ((frontier < needed && may_be_nearer(candidates, frontier, distance)) ||
			(source && !first && !limited))
		{
			if (distance)
				needed = fminf(needed, flash_distance_key(&candidates->query, *distance));
			widen(candidates, source, needed);
		}
		else if (!first || (limited && !may_be_nearer(candidates, first->bound, distance)))
			return false;
		else if (take_pending(candidates, heap_tid))
			return true;
	}
}

bool
flash_all_distances_are_nan(const FlashCandidates *candidates)
{
	return isinf(flash_key_distance(&candidates->query, 0));
}

bool
flash_candidates_used_device(const FlashCandidates *candidates)
{
	return candidates->used_device;
}

FlashStop
flash_candidates_stop(FlashCandidates *candidates, double *frontier)
{
	const Source *source = hindmost_source(candidates);
	float key = source ? source->widening.progress.frontier : INFINITY;
	bool has_pending = !pairingheap_is_empty(candidates->pending);

	if (has_pending)
		key = fminf(key, ((Pending *) pairingheap_first(candidates->pending))->bound);
	*frontier = frontier_distance(candidates, key);

	if (source == NULL && !has_pending)
		return FLASH_STOP_EXHAUSTED;
	if (flash_all_distances_are_nan(candidates))
		return FLASH_STOP_UNORDERED;
	if (candidates->query.miss == 0)
		return FLASH_STOP_EXACT;
	return flash_probes > 0 && candidates->image.count > 0 ? FLASH_STOP_PROBES : FLASH_STOP_RECALL;
}
