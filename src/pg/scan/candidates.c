/*
 * candidates.c
 *	  Merges the candidates of an index's segments and of its newest pages.
 *
 * Each of these sources has a frontier: it has offered every row whose key is below that.  The
 * pending row with the least bound is handed out once no frontier is below its bound.  Until then,
 * the source with the least frontier is searched further.  A key is a float that grows with the
 * distance; see core/quantize/query.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "core/search/segment_search.h"
#include "core/structure/refine.h"
#include "core/util/random.h"
#include "pg/common/settings.h"
#include "pg/gpu/device.h"
#include "pg/scan/candidates.h"
#include "pg/scan/trace.h"
#include "pg/segments/compaction.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

/* The rows that a source has offered, as one bit for each of 64 consecutive rows. */
typedef struct Seen
{
	uint64 word;
	uint64 bits;
	char status;
} Seen;

#define SH_PREFIX seen
#define SH_ELEMENT_TYPE Seen
#define SH_KEY_TYPE uint64
#define SH_KEY word
#define SH_HASH_KEY(table, key) ((uint32) flash_mix64(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define FIRST_SEEN 64
#define FIRST_PENDING 64

/* In an unordered search, the rows of a longer answer are fetched in the order of the heap. */
#define MAX_IN_BOUND_ORDER 1024

/* A segment, or the pages of the records that no segment has. */
typedef struct Source
{
	FlashReader reader;
	FlashSegmentSearch segment_search; /* for pages, only its progress and last step are used */
	FlashBlockList blocks;
	seen_hash *offered;
	bool has_tids; /* the segment's copies of TIDs are valid: VACUUM has freed none */
} Source;

typedef struct Pending
{
	float bound;
	uint32 source;
	uint64 row; /* a slot, or a segment's row number, perhaps from in_heap_order() */
} Pending;

struct FlashCandidates
{
	FlashQuery query;
	FlashResources resources;
	bool bounded;
	bool is_unordered;
	bool used_device;
	float beyond;	  /* rows with this key or a greater one are outside the radius */
	size_t page_rows; /* the most records on an index page */
	FlashImage image;
	Pending *pending; /* a heap, with the least bound on top */
	size_t pending_count;
	size_t pending_room;
	int source_count;
	Source sources[FLEXIBLE_ARRAY_MEMBER];
};

/* What search_pages() passes to refine_page(). */
typedef struct PageSearch
{
	FlashCandidates *candidates;
	Source *source;
	FlashRefiner refiner;
} PageSearch;

/* Ties go by source and row, so the order does not depend on how a device or threads answer. */
static inline bool
precedes(const Pending *a, const Pending *b)
{
	if (a->bound != b->bound)
		return a->bound < b->bound;
	return a->source != b->source ? a->source < b->source : a->row < b->row;
}

/* The heap keeps its "worst" item on top, which here is the row to hand out next. */
#define FLASH_HEAP_ITEM Pending
#define FLASH_HEAP_IS_WORSE(a, b) precedes(&(a), &(b))
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) pending_##name
#include "core/util/heap_template.h"

/* Returns false if the source has offered the row before. */
static bool
note_offer(Source *source, uint64 row)
{
	uint64 bit = UINT64CONST(1) << row % 64;
	bool found;
	Seen *seen = seen_insert(source->offered, row / 64, &found);
	uint64 before = found ? seen->bits : 0;

	seen->bits = before | bit;
	return (before & bit) == 0;
}

static void
add_pending(FlashCandidates *candidates, const Source *source, uint64 row, float bound)
{
	if (candidates->pending_count == candidates->pending_room)
	{
		candidates->pending_room *= 2;
		candidates->pending =
			repalloc_huge(candidates->pending, candidates->pending_room * sizeof(Pending));
	}
	candidates->pending_count =
		pending_offer(candidates->pending, candidates->pending_count, candidates->pending_room,
					  (Pending){bound, source - candidates->sources, row});
}

static Pending
remove_first_pending(FlashCandidates *candidates)
{
	Pending *heap = candidates->pending;
	Pending first = heap[0];
	size_t count = --candidates->pending_count;

	pending_replace_top(heap, count, heap[count]);
	return first;
}

/* Whether the bounds hold for rows with such norms.  Only an exact search needs to know. */
static bool
has_bounds(const FlashCandidates *candidates, float min_norm, float max_norm)
{
	return !flash_is_exact(&candidates->query) ||
		   flash_bounds_cover(&candidates->query, min_norm, max_norm);
}

static void
add_unbounded_rows(FlashCandidates *candidates, Source *source, uint32 first_row, uint32 end_row)
{
	const FlashSegment *segment = source->segment_search.segment;

	for (uint32 row = first_row; row < end_row; row++)
	{
		float norm = flash_segment_hash(segment, row)->norm;

		CHECK_FOR_INTERRUPTS();
		if (!has_bounds(candidates, norm, norm) &&
			flash_allowed_row(&source->segment_search.allowed, segment, row) &&
			note_offer(source, row))
			add_pending(candidates, source, row, -INFINITY);
	}
}

/* Queues the segment's rows whose bounds do not hold, so that they are checked first. */
static void
add_unbounded(FlashCandidates *candidates, Source *source)
{
	const FlashSegmentHeader *header = source->segment_search.segment->header;
	const FlashCell *cells = source->segment_search.segment->cells;

	if (has_bounds(candidates, header->min_norm, header->max_norm))
		return;
	if (!flash_has_cells(header))
		add_unbounded_rows(candidates, source, 0, header->rows);
	else
		for (const FlashCell *cell = cells; cell < cells + header->cells; cell++)
			if (!has_bounds(candidates, cell->min_norm, cell->max_norm))
				add_unbounded_rows(candidates, source, cell->first_row, cell[1].first_row);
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
flash_candidates_begin(Relation index, const FlashMeta *meta, const FlashSearchRequest *request,
					   const FlashValue *query, const FlashContinuation *continuation)
{
	FlashImage image = flash_is_small(meta) ? (FlashImage){0} : flash_image_for_scan(index, meta);
	FlashCandidates *candidates;
	Source *source;

	if (request->recall < 1)
		image = flash_continued_image(index, image, continuation);
	candidates = palloc0(offsetof(FlashCandidates, sources) + (image.count + 1) * sizeof(Source));
	flash_query_prepare(&candidates->query, &meta->shape, query, request->metric, request->recall);
	candidates->query.rounding = flash_column_rounding(index, &meta->shape, request->recall);
	candidates->bounded = flash_has_radius(request);
	candidates->beyond =
		candidates->bounded
			? flash_distance_key(&candidates->query, nextafter(request->radius, INFINITY))
			: INFINITY;
	candidates->is_unordered = request->k == 0;
	candidates->image = image;
	candidates->page_rows = flash_records_per_page(meta);
	candidates->resources = flash_resources();
	candidates->pending_room = FIRST_PENDING;
	candidates->pending = palloc(FIRST_PENDING * sizeof(Pending));

	for (int i = 0; i < image.count; i++)
	{
		const FlashSegment *segment = &image.mappings[i]->segment;

		source = add_source(candidates, index, meta, image.mappings[i]->file.span);
		source->has_tids = image.mappings[i]->file.removed == meta->removed;
		flash_segment_search_init(&source->segment_search, segment, &candidates->query,
								  flash_allowed_by_filter(segment, request->filter),
								  (FlashSearchOptions){flash_probes, flash_selection});
		add_unbounded(candidates, source);
	}

	source =
		add_source(candidates, index, meta, (FlashSpan){flash_image_end(&image), meta->sequence});
	source->reader.filter = request->filter;
	source->blocks = flash_span_blocks(index, source->reader.span);
	source->segment_search.progress = flash_no_progress(&candidates->query);
	return candidates;
}

static void
refine_page(void *argument, const FlashSlot *slots, int count)
{
	PageSearch *search = argument;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		if (slot->hash == NULL)
			continue;
		if (has_bounds(search->candidates, slot->hash->norm, slot->hash->norm))
			flash_refine(&search->refiner, slot->number, slot->hash, -INFINITY);
		else if (note_offer(search->source, slot->number))
			add_pending(search->candidates, search->source, slot->number, -INFINITY);
	}
	flash_refine_flush(&search->refiner);
}

static void
search_pages(FlashCandidates *candidates, Source *source, FlashGoal goal, FlashTopK *found)
{
	size_t most = source->blocks.count * candidates->page_rows;
	PageSearch search;

	search.candidates = candidates;
	search.source = source;
	flash_progress_ask(&source->segment_search.progress, goal, most, found);
	flash_refine_begin(&search.refiner, &candidates->query, found);
	for (BlockNumber i = 0; i < source->blocks.count; i++)
		flash_visit_block(&source->reader, flash_nth_block(&source->blocks, i), refine_page,
						  &search);
	flash_progress_note(&source->segment_search.progress, found);
	source->segment_search.last = (FlashStep){FLASH_STAGE_PAGES, .rows = search.refiner.total};
}

/* Converts a key for a trace, in which infinity means that no row is left. */
static double
frontier_distance(const FlashCandidates *candidates, float key)
{
	return isinf(key) ? key : flash_key_distance(&candidates->query, key);
}

/*
 * Puts a row's heap block in the upper 32 bits of its number, so that rows sort by their place in
 * the heap.  Slots are in about that order already.
 */
static uint64
in_heap_order(const Source *source, uint64 row)
{
	ItemPointerData tid;

	if (source->segment_search.segment == NULL)
		return row;
	memcpy(&tid, flash_segment_row(source->segment_search.segment, row)->heap_tid, sizeof(tid));
	return (uint64) ItemPointerGetBlockNumberNoCheck(&tid) << 32 | row;
}

/* Queues an answer's new rows.  An unordered search sorts those of a long answer by heap page. */
static void
add_found(FlashCandidates *candidates, Source *source, const FlashTopK *found)
{
	bool goes_by_page = candidates->is_unordered && found->count > MAX_IN_BOUND_ORDER;

	for (size_t i = 0; i < found->count; i++)
	{
		const FlashCandidate *next = &found->candidates[i];

		CHECK_FOR_INTERRUPTS();
		if (!note_offer(source, next->row))
			continue;
		if (goes_by_page && next->bound < candidates->beyond)
			add_pending(candidates, source, in_heap_order(source, next->row), -INFINITY);
		else
			add_pending(candidates, source, next->row, next->bound);
	}
}

/* Searches a source further, in order to move its frontier toward the key 'needed'. */
static void
advance_source(FlashCandidates *candidates, Source *source, float needed)
{
	FlashTraceEntry trace = {RelationGetRelid(source->reader.index), .time = flash_trace_clock()};
	FlashGoal goal = {needed, INFINITY};
	FlashTopK found;

	/*
	 * Rows beyond the cutoff of another source are of no use until that one is searched again too.
	 */
	for (int i = 0; i < candidates->source_count; i++)
		if (&candidates->sources[i] != source)
			goal.enough = Min(goal.enough, candidates->sources[i].segment_search.progress.cutoff);
	if (goal.enough < needed || goal.enough > candidates->beyond)
		goal.enough = candidates->beyond;

	if (source->segment_search.segment)
		flash_segment_search_next(&source->segment_search, goal, &candidates->resources, &found);
	else
		search_pages(candidates, source, goal, &found);

	candidates->used_device |= source->segment_search.last.on_device;
	trace.segment = source->segment_search.segment ? (int) (source - candidates->sources) + 1 : 0;
	if (trace.segment > 1 && !flash_is_exact(&candidates->query) && source->offered->members == 0 &&
		found.count > found.wanted / 2)
		flash_note_drift(&candidates->image, &candidates->sources[0].segment_search.last);
	trace.span = source->reader.span;
	trace.frontier = frontier_distance(candidates, source->segment_search.progress.frontier);
	flash_trace_segment_search(trace, &source->segment_search, &found);

	add_found(candidates, source, &found);
	if (found.candidates)
		pfree(found.candidates);
}

/* The source with the least frontier, of those that have rows left. */
static Source *
least_advanced_source(FlashCandidates *candidates)
{
	Source *least = NULL;

	for (int i = 0; i < candidates->source_count; i++)
	{
		const FlashProgress *progress = &candidates->sources[i].segment_search.progress;

		if (!progress->exhausted &&
			(least == NULL || progress->frontier < least->segment_search.progress.frontier))
			least = &candidates->sources[i];
	}
	return least;
}

/* Returns NULL for a row that came from the index pages. */
static const FlashRow *
pending_row(const FlashCandidates *candidates, const Pending *pending)
{
	const FlashSegment *segment = candidates->sources[pending->source].segment_search.segment;

	return segment ? flash_segment_row(segment, (uint32) pending->row) : NULL;
}

/* Takes the first pending row.  May return false if VACUUM has removed it. */
static bool
take_pending(FlashCandidates *candidates, ItemPointer heap_tid)
{
	Pending pending = remove_first_pending(candidates);
	const Source *source = &candidates->sources[pending.source];
	const FlashRow *row = pending_row(candidates, &pending);
	uint64 slot = row ? row->slot : pending.row;

	if (candidates->pending_count > 0)
		__builtin_prefetch(pending_row(candidates, candidates->pending));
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
		Source *source = least_advanced_source(candidates);
		const Pending *first = candidates->pending_count > 0 ? candidates->pending : NULL;
		float needed = Min(first ? first->bound : INFINITY, candidates->beyond);
		float frontier = source ? source->segment_search.progress.frontier : INFINITY;

		/*
		 * An unordered search takes any row that may be inside the radius, and need not look
		 * further.
		 */
		bool will_do = candidates->is_unordered && first && first->bound < candidates->beyond;

		CHECK_FOR_INTERRUPTS();
		if ((!will_do && frontier < needed && may_be_nearer(candidates, frontier, distance)) ||
			(source && !first && !limited))
		{
			if (distance)
				needed = fminf(needed, flash_distance_key(&candidates->query, *distance));
			advance_source(candidates, source, needed);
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

FlashStopReason
flash_candidates_stop(FlashCandidates *candidates, double *frontier)
{
	const Source *source = least_advanced_source(candidates);
	float key = source ? source->segment_search.progress.frontier : INFINITY;
	bool has_pending = candidates->pending_count > 0;

	if (has_pending)
		key = fminf(key, candidates->pending->bound);
	*frontier = frontier_distance(candidates, key);

	if (source == NULL && !has_pending)
		return FLASH_STOP_EXHAUSTED;
	if (flash_all_distances_are_nan(candidates))
		return FLASH_STOP_UNORDERED;
	if (flash_is_exact(&candidates->query))
		return FLASH_STOP_EXACT;
	return flash_probes > 0 && candidates->image.count > 0 ? FLASH_STOP_PROBES : FLASH_STOP_RECALL;
}
