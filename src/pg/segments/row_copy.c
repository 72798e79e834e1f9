/*
 * row_copy.c
 *	  Turns records into the rows and the features of a segment.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "core/build/derive.h"
#include "core/segment/extreme_rows.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/segments/build_progress.h"
#include "pg/segments/merge_blocks.h"
#include "pg/segments/row_copy.h"

/* Rows are buffered up to this size, and then those of one more page. */
#define WRITE_SIZE ((size_t) 4 << 20)

/* Threads copy the buffer in chunks of this size, because page faults take most of the time. */
#define TASK_SIZE ((size_t) 128 << 10)

/* A worker must notice that it blocks others even while it reads pages with no row to copy. */
#define PAGES_PER_CHECK 64

typedef struct Copier
{
	FlashDraft *draft;
	FlashCopiedRows *copied;
	FlashSegmentOptions options;
	FlashLayout layout;
	size_t hash_size;
	bool keeps_features;
	int threads;
	BlockNumber pages; /* of the span */
	char *buffer;
	size_t buffered;
	size_t written; /* where the buffer belongs in the file */
} Copier;

static void
note_null_page(Copier *copier, BlockNumber block)
{
	uint32 *count = &copier->copied->directories.null_pages;

	if (*count == 0)
		copier->copied->null_pages = flash_alloc(copier->pages * sizeof(BlockNumber));
	if (*count == 0 || copier->copied->null_pages[*count - 1] != block)
		copier->copied->null_pages[(*count)++] = block;
}

/* Features go straight to the file, which has room for them already. */
static void
copy_value(Copier *copier, const FlashSlot *slot, FlashRow *row)
{
	if (copier->keeps_features)
	{
		char *place =
			copier->draft->memory + copier->layout.features + copier->copied->features.size;

		row->features = flash_count_features(&copier->copied->features, slot->features);
		memcpy(place, slot->features, flash_features_size(slot->features));
		memcpy(flash_row_hash(row), slot->features, sizeof(FlashFeatures));
	}
	else if (slot->features != NULL)
		flash_hash_from_features(&copier->options.shape, slot->features, flash_row_hash(row));
	else
		memcpy(flash_row_hash(row), slot->hash, copier->hash_size);
}

static void
buffer_rows(void *argument, const FlashSlot *slots, int count)
{
	Copier *copier = argument;

	for (int i = 0; i < count; i++)
	{
		FlashRow *row = (FlashRow *) (copier->buffer + copier->buffered);

		if (slots[i].hash == NULL)
		{
			note_null_page(copier, flash_slot_block(slots[i].number));
			continue;
		}
		copier->copied->directories.extreme_rows += flash_is_extreme_norm(slots[i].hash->norm);
		row->slot = slots[i].number;
		memcpy(row->heap_tid, &slots[i].record->heap_tid, sizeof(row->heap_tid));
		copy_value(copier, &slots[i], row);
		if (copier->options.columns > 0)
		{
			row->nulls = (uint16) slots[i].record->nulls;
			memcpy(flash_row_filter_keys(&copier->layout, row), slots[i].record->filter_keys,
				   copier->options.columns * sizeof(uint64));
		}
		copier->buffered += copier->layout.row_size;
		copier->copied->rows++;
	}
}

static void
write_chunk(void *argument, size_t task, int thread)
{
	const Copier *copier = argument;
	size_t start = task * TASK_SIZE;

	memcpy(copier->draft->memory + copier->written + start, copier->buffer + start,
		   Min(TASK_SIZE, copier->buffered - start));
}

static FlashDraftOutcome
write_rows(Copier *copier)
{
	FlashDraftOutcome outcome =
		flash_fits_segment(&copier->options, copier->copied->rows, &copier->copied->features)
			? flash_grow_draft(copier->draft, copier->written + copier->buffered)
			: FLASH_DRAFT_TOO_MANY_ROWS;

	if (outcome != FLASH_DRAFT_SUCCEEDED)
		return outcome;
	flash_parallel_for(write_chunk, copier, flash_divide_up(copier->buffered, TASK_SIZE),
					   copier->threads);
	copier->draft->cache.filled = copier->written + copier->buffered;
	flash_drop_behind(&copier->draft->cache, copier->written, copier->draft->cache.filled);
	copier->written += copier->buffered;
	copier->buffered = 0;
	return FLASH_DRAFT_SUCCEEDED;
}

static void
count_features(void *argument, const FlashSlot *slots, int count)
{
	FlashSegmentHeader *totals = argument;

	for (int i = 0; i < count; i++)
	{
		if (slots[i].features == NULL)
			continue;
		totals->rows += totals->rows < PG_UINT32_MAX;
		(void) flash_count_features(&totals->features, slots[i].features);
	}
}

/*
 * The features follow parts whose sizes depend on all rows, so a first pass counts those.  A span
 * can only lose records, so the copy needs no more room than that.
 */
static FlashDraftOutcome
make_room_for_features(Copier *copier, const FlashReader *reader, const FlashBlockList *blocks)
{
	FlashSegmentHeader header = {0};

	for (BlockNumber i = 0; i < blocks->count; i++)
	{
		flash_visit_block(reader, flash_nth_block(blocks, i), count_features, &header);
		if (i % PAGES_PER_CHECK == 0)
			flash_check_interrupts();
	}
	if (!flash_fits_segment(&copier->options, header.rows, &header.features))
		return FLASH_DRAFT_TOO_MANY_ROWS;

	header = flash_plan_segment(&copier->options, header.rows, header.features);
	copier->layout = flash_segment_layout(&header);
	return flash_grow_draft(copier->draft, copier->layout.device_size);
}

FlashDraftOutcome
flash_copy_rows(FlashDraft *draft, Relation index, const FlashMeta *meta,
				const FlashResources *resources, FlashCopiedRows *copied)
{
	FlashReader reader = flash_reader(index, meta, draft->file.span);
	FlashBlockList blocks = flash_merge_blocks(index, draft->file.span);
	FlashSegmentHeader empty = {.shape = meta->shape, .columns = meta->columns};
	size_t most = Min(WRITE_SIZE, resources->memory / 4);
	Copier *copier = palloc(sizeof(Copier));
	size_t page_size;
	FlashDraftOutcome outcome = FLASH_DRAFT_SUCCEEDED;

	/* Like a sequential scan, leave the shared buffers to others if the pages would fill many. */
	if (blocks.count > (BlockNumber) NBuffers / 4)
		reader.strategy = GetAccessStrategy(BAS_BULKREAD);
	reader.newest = &copied->newest;
	*copier = (Copier){draft,
					   copied,
					   flash_segment_options(meta),
					   flash_segment_layout(&empty),
					   .hash_size = flash_hash_size(&meta->shape),
					   .keeps_features = meta->keeps_features,
					   .threads = resources->threads,
					   .pages = blocks.count};
	copier->written = copier->layout.rows;
	page_size = flash_most_records_per_page(meta) * copier->layout.row_size;
	copier->buffer = palloc0(Min(most, blocks.count * page_size) + page_size);

	if (copier->keeps_features)
		outcome = make_room_for_features(copier, &reader, &blocks);
	reader.wants_features = true;
	for (BlockNumber i = 0; i < blocks.count && outcome == FLASH_DRAFT_SUCCEEDED; i++)
	{
		flash_visit_block(&reader, flash_nth_block(&blocks, i), buffer_rows, copier);
		if (copier->buffered >= most || i == blocks.count - 1)
		{
			outcome = write_rows(copier);
			flash_report_copy(i + 1, blocks.count);
		}
		else if (i % PAGES_PER_CHECK == 0)
			flash_check_interrupts();
	}
	copied->features_start = copier->layout.features;
	pfree(copier->buffer);
	pfree(copier);
	FreeAccessStrategy(reader.strategy);
	return outcome;
}
