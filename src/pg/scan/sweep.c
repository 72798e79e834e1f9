/*
 * sweep.c
 *	  Reads rows from the sources in batches, each of which is sorted by heap page.
 *
 * A segment lists the pages that have its NULL records, and its rows with extreme norms, so neither
 * kind takes a pass over the index.  Its other rows are stored cell by cell.  To put them in the
 * order of the heap, each batch takes those of a range of heap pages, which the TID map gives.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/segment/tid_map.h"
#include "pg/scan/sweep.h"

/* Batches begin with this size and double, since the caller may want only a few rows. */
#define FIRST_BATCH 64

struct FlashSweep
{
	FlashSources *sources;
	int kinds;
	const FlashQuery *query;
	size_t most; /* the greatest size that a batch aims at */

	/* The source, and the place in its list of pages or rows, or in its range of heap pages. */
	int source;
	const FlashSegment *segment; /* that the source had when its turn began */
	uint64 position;
	uint32 *in_range; /* a bitmap of the segment's rows, which is clear between batches */

	/* The key and the detail of an item are a TID.  Its number is a row, if a segment gave it. */
	FlashSortItem *batch;
	size_t room;
	size_t count;
	size_t next;
	size_t size; /* that the next batch aims at */
};

FlashSweep *
flash_sweep_begin(FlashSources *sources, int kinds, const FlashQuery *query, size_t memory)
{
	FlashSweep *sweep = palloc(sizeof(FlashSweep));

	/* The array may be twice as large as a batch, and sorting takes a copy. */
	*sweep = (FlashSweep){sources,
						  kinds,
						  query,
						  Max(memory / 3 / sizeof(FlashSortItem), FIRST_BATCH),
						  .segment = sources->each[0].segment,
						  .batch = palloc(FIRST_BATCH * sizeof(FlashSortItem)),
						  .room = FIRST_BATCH,
						  .size = FIRST_BATCH};
	return sweep;
}

void
flash_sweep_end(FlashSweep *sweep)
{
	if (sweep->in_range != NULL)
		pfree(sweep->in_range);
	pfree(sweep->batch);
	pfree(sweep);
}

static FlashSource *
current_source(const FlashSweep *sweep)
{
	return &sweep->sources->each[sweep->source];
}

/* Goes to the start of a source, or past the last one. */
static void
begin_source(FlashSweep *sweep, int source)
{
	if (sweep->in_range != NULL)
		pfree(sweep->in_range);
	sweep->in_range = NULL;
	sweep->position = sweep->count = sweep->next = 0;
	sweep->source = source;
	sweep->segment = source < sweep->sources->count ? current_source(sweep)->segment : NULL;
}

static bool
reads_pages(const FlashSweep *sweep)
{
	return current_source(sweep)->segment == NULL || sweep->kinds == FLASH_SWEEP_NULLS;
}

static bool
wants_norm(const FlashSweep *sweep, float norm)
{
	return (sweep->kinds & FLASH_SWEEP_VALUES) ||
		   ((sweep->kinds & FLASH_SWEEP_ZERO) && norm == 0) ||
		   ((sweep->kinds & FLASH_SWEEP_UNBOUNDED) &&
			!flash_bounds_cover(sweep->query, norm, norm));
}

static void
add_item(FlashSweep *sweep, ItemPointerData tid, uint32 row)
{
	if (sweep->count == sweep->room)
	{
		sweep->room *= 2;
		sweep->batch = repalloc_huge(sweep->batch, sweep->room * sizeof(FlashSortItem));
	}
	sweep->batch[sweep->count++] = (FlashSortItem){ItemPointerGetBlockNumberNoCheck(&tid),
												   ItemPointerGetOffsetNumberNoCheck(&tid), row};
}

static void
add_records(void *argument, const FlashSlot *slots, int count)
{
	FlashSweep *sweep = argument;
	FlashSource *source = current_source(sweep);

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		bool is_wanted =
			slot->hash ? wants_norm(sweep, slot->hash->norm) : sweep->kinds == FLASH_SWEEP_NULLS;

		if (is_wanted && flash_source_allows(source, &slot->record->heap_tid) &&
			(slot->hash == NULL ||
			 flash_source_offer(source, flash_page_row(sweep->position, slot->number))))
			add_item(sweep, slot->record->heap_tid, FLASH_NO_ROW);
	}
}

/* These three fill a batch, and return false if the source has no more. */
static bool
fill_from_page(FlashSweep *sweep)
{
	const FlashSource *source = current_source(sweep);
	BlockNumber block;

	if (sweep->position >= source->blocks.count ||
		(source->segment != NULL &&
		 !flash_verify(source->segment, &source->segment->null_pages[sweep->position],
					   sizeof(uint32))))
		return false;
	block = flash_nth_block(&source->blocks, sweep->position);
	if (flash_source_is_damaged(source))
		return false;
	flash_visit_block(&source->reader, block, add_records, sweep);
	sweep->position++;
	return true;
}

static bool
fill_from_extremes(FlashSweep *sweep)
{
	FlashSource *source = current_source(sweep);
	const FlashSegment *segment = source->segment;
	uint64 first = sweep->position;
	uint64 end = Min(first + sweep->size, segment->header->directories.extreme_rows);

	if (first >= end ||
		!flash_verify(segment, &segment->extreme_rows[first], (end - first) * sizeof(uint32)))
		return false;
	for (; sweep->position < end; sweep->position++)
	{
		uint32 row = segment->extreme_rows[sweep->position];

		if (flash_allowed_row(&source->allowed, segment, row) && flash_verify_row(segment, row) &&
			wants_norm(sweep, flash_segment_hash(segment, row)->norm) &&
			flash_source_offer(source, row))
			add_item(sweep, flash_segment_tid(segment, row), row);
	}
	return true;
}

/* Marks the rows of the next heap pages.  Returns false if there are no more pages. */
static bool
mark_range(FlashSweep *sweep)
{
	const FlashSegment *segment = current_source(sweep)->segment;
	const FlashTidRange *tids = &segment->header->tids;
	size_t marked = 0;

	if (sweep->in_range == NULL)
		sweep->in_range = palloc0(flash_bitmap_size(segment->header->rows));
	for (; marked < sweep->size && tids->min_block + sweep->position <= tids->max_block;
		 sweep->position++)
	{
		CHECK_FOR_INTERRUPTS();
		marked +=
			flash_allow_heap_block(segment, sweep->in_range, tids->min_block + sweep->position);
	}
	return marked > 0;
}

static bool
fill_from_segment(FlashSweep *sweep)
{
	FlashSource *source = current_source(sweep);
	const FlashSegment *segment = source->segment;
	bool takes_all = source->left <= sweep->most;

	if (source->left == 0 || (!takes_all && !mark_range(sweep)))
		return false;

	for (uint64 word = 0; word * FLASH_BLOCK_ROWS < source->rows; word++)
	{
		uint32 rows = takes_all ? UINT32_MAX : sweep->in_range[word];

		if (rows == 0)
			continue;
		if (!takes_all)
			sweep->in_range[word] = 0;
		for (rows &= flash_allowed_block(&source->allowed, segment, word); rows != 0;
			 rows &= rows - 1)
		{
			uint32 row = word * FLASH_BLOCK_ROWS + __builtin_ctz(rows);

			if (row < source->rows && flash_source_offer(source, row))
				add_item(sweep, flash_segment_tid(segment, row), row);
		}
	}
	if (takes_all)
		source->left = 0;
	return true;
}

static void
fill_batch(FlashSweep *sweep)
{
	bool has_more;

	CHECK_FOR_INTERRUPTS();
	sweep->count = sweep->next = 0;
	if (reads_pages(sweep))
		has_more = fill_from_page(sweep);
	else if (sweep->kinds & FLASH_SWEEP_VALUES)
		has_more = fill_from_segment(sweep);
	else
		has_more = fill_from_extremes(sweep);

	/* The records of a page are in about the order of the heap already. */
	if (sweep->count > 1 && !reads_pages(sweep))
		flash_radix_sort(sweep->batch, sweep->count);

	if (has_more)
		sweep->size = Min(2 * sweep->size, sweep->most);
	else if (!flash_source_is_damaged(current_source(sweep)))
		begin_source(sweep, sweep->source + 1);
}

/* A batch is in the order of the heap, so reading its rows again would miss the cache. */
static bool
is_present(const FlashSource *source, uint32 row, ItemPointer tid)
{
	return source->has_tids ? !flash_is_deleted(source->mapping, row)
							: flash_source_tid(source, row, tid);
}

bool
flash_sweep_next(FlashSweep *sweep, ItemPointer tid)
{
	while (sweep->source < sweep->sources->count)
	{
		FlashSource *source = current_source(sweep);
		FlashSortItem item;

		flash_source_recover(source);
		if (source->segment != sweep->segment)
			begin_source(sweep, sweep->source);
		if (sweep->next == sweep->count)
		{
			fill_batch(sweep);
			continue;
		}

		item = sweep->batch[sweep->next++];
		ItemPointerSet(tid, item.key, item.detail);
		if (flash_source_allows(source, tid) &&
			(item.number == FLASH_NO_ROW || is_present(source, item.number, tid)) &&
			flash_source_hand_out(source, tid))
			return true;
	}
	return false;
}
