/*
 * source.c
 *	  Remembers which rows a source has offered, and finds their TIDs.
 *
 * Most searches offer a few dozen rows, and clearing a bitmap of all rows would slow them.  So the
 * offered rows are kept in a hash table until that is as large as the bitmap.
 */
#include "postgres.h"

#include "core/util/host.h"
#include "core/util/random.h"
#include "pg/scan/source.h"

/* A bit for each of 32 consecutive rows that has been offered. */
typedef struct Offered
{
	uint64 word;
	uint32 bits;
	char status;
} Offered;

#define SH_PREFIX offered
#define SH_ELEMENT_TYPE Offered
#define SH_KEY_TYPE uint64
#define SH_KEY word
#define SH_HASH_KEY(table, key) ((uint32) flash_mix64(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define FIRST_OFFERED 64

static void
init_segment_source(FlashSource *source, const FlashMapping *mapping, const FlashFilter *filter)
{
	const FlashView *view = source->view;
	const FlashSegment *segment = &mapping->segment;

	source->reader = flash_reader(view->index, &view->meta, mapping->file.span);
	source->mapping = mapping;
	source->segment = segment;
	source->blocks = (FlashBlockList){segment->header->directories.null_pages, segment->null_pages};
	source->has_tids = flash_has_tids(mapping, &view->meta);
	source->allowed = flash_allowed_by_filter(segment, filter);
	source->rows = segment->header->rows;
	source->left = flash_most_allowed(&source->allowed, segment);
}

static void
set_pages(FlashSource *source, FlashBlockList blocks)
{
	source->blocks = blocks;
	source->rows = (uint64) blocks.count * FLASH_PAGE_ROWS;
	source->left = (uint64) blocks.count * flash_most_records_per_page(&source->view->meta);
}

FlashSources *
flash_sources_create(const FlashView *view, const FlashFilter *filter)
{
	int count = view->image.count + 1;
	FlashSources *sources = palloc0(offsetof(FlashSources, each) + count * sizeof(FlashSource));
	FlashTidSet *handed_out = count > 1 ? flash_tid_set_create(CurrentMemoryContext) : NULL;

	sources->count = count;
	for (int i = 0; i < count; i++)
	{
		FlashSource *source = &sources->each[i];

		source->view = view;
		if (i < view->image.count)
		{
			init_segment_source(source, view->image.mappings[i], filter);
			source->handed_out = handed_out;
		}
		else
		{
			source->reader = flash_reader(view->index, &view->meta, view->newest);
			set_pages(source, view->blocks);
		}
		source->reader.filter = filter;
		flash_source_recover(source);
	}
	return sources;
}

static void
drop_unlisted(FlashSource *source)
{
	if (source->unoffered != NULL && source->allowed.bitmap != NULL)
		for (size_t word = 0; word < flash_bitmap_size(source->rows) / sizeof(uint32); word++)
			source->unoffered[word] &= source->allowed.bitmap[word];
}

void
flash_sources_restrict(FlashSources *sources, const FlashRowList *list)
{
	for (int i = 0; i < sources->count; i++)
	{
		FlashSource *source = &sources->each[i];

		source->listed = list->tids;
		if (source->segment != NULL)
		{
			source->allowed.bitmap = list->segments[i].bitmap;
			source->listed_rows = list->segments[i].count;
			source->left = Min(source->left, source->listed_rows);
			drop_unlisted(source);
		}
		if (flash_tid_set_is_empty(list->tids))
			source->left = source->blocks.count = 0;
	}
}

void
flash_source_recover(FlashSource *source)
{
	if (!flash_source_is_damaged(source))
		return;

	/* If the file has changed since it was mapped, the next query judges it as it is now. */
	if (!flash_mapping_is_outdated(source->mapping))
		flash_discard_mapping(source->mapping);

	if (source->offered != NULL)
		offered_destroy(source->offered);
	if (source->unoffered != NULL)
		pfree(source->unoffered);

	*source = (FlashSource){source->view, source->reader, source->mapping, .listed = source->listed,
							.handed_out = source->handed_out};
	if (source->listed == NULL || !flash_tid_set_is_empty(source->listed))
		set_pages(source, flash_span_blocks(source->reader.index, source->reader.span));
}

static void
drop_deleted(FlashSource *source)
{
	const uint32 *deleted = source->segment ? source->mapping->deletions.bitmap : NULL;

	if (deleted != NULL)
		for (size_t word = 0; word < flash_bitmap_size(source->rows) / sizeof(uint32); word++)
			source->unoffered[word] &= ~deleted[word];
}

const uint32 *
flash_source_unoffered(FlashSource *source)
{
	size_t size = flash_bitmap_size(source->rows);

	if (source->unoffered != NULL)
		return source->unoffered;

	source->unoffered = memset(flash_alloc(size), 0xFF, size);
	drop_unlisted(source);
	drop_deleted(source);
	if (source->offered != NULL)
	{
		offered_iterator iterator;
		const Offered *offered;

		offered_start_iterate(source->offered, &iterator);
		while ((offered = offered_iterate(source->offered, &iterator)) != NULL)
			source->unoffered[offered->word] &= ~offered->bits;
		offered_destroy(source->offered);
		source->offered = NULL;
	}
	return source->unoffered;
}

/* Chooses between the hash table and the bitmap. */
static void
prepare_offer(FlashSource *source)
{
	size_t entries = source->offered ? source->offered->size : FIRST_OFFERED;

	if (2 * entries * sizeof(Offered) > flash_bitmap_size(source->rows))
		flash_source_unoffered(source);
	else if (source->offered == NULL)
		source->offered = offered_create(CurrentMemoryContext, FIRST_OFFERED, NULL);
}

bool
flash_source_offer(FlashSource *source, uint64 row)
{
	uint32 bit = 1U << row % 32;
	bool is_new;

	if (source->unoffered == NULL)
		prepare_offer(source);

	if (source->unoffered != NULL)
	{
		is_new = (source->unoffered[row / 32] & bit) != 0;
		source->unoffered[row / 32] &= ~bit;
	}
	else
	{
		bool found;
		Offered *offered = offered_insert(source->offered, row / 32, &found);

		is_new = !found || (offered->bits & bit) == 0;
		offered->bits = found ? offered->bits | bit : bit;
	}
	source->left -= is_new && source->left > 0;
	return is_new;
}

void
flash_source_withdraw(FlashSource *source, uint64 row)
{
	uint32 bit = 1U << row % 32;

	if (source->unoffered != NULL)
		source->unoffered[row / 32] |= bit;
	else
		offered_lookup(source->offered, row / 32)->bits &= ~bit;
	source->left++;
}

bool
flash_source_has_offered(const FlashSource *source, uint64 row)
{
	const Offered *offered;

	if (source->unoffered != NULL)
		return (source->unoffered[row / 32] >> row % 32 & 1) == 0;
	offered = source->offered ? offered_lookup(source->offered, row / 32) : NULL;
	return offered != NULL && (offered->bits >> row % 32 & 1) != 0;
}

bool
flash_source_tid(const FlashSource *source, uint64 row, ItemPointer tid)
{
	if (source->segment != NULL && flash_is_deleted(source->mapping, row))
		return false;
	if (source->segment == NULL || !source->has_tids)
	{
		uint64 slot = flash_source_slot(source, row);

		return !flash_source_is_damaged(source) && flash_read_slot(&source->reader, slot, tid) &&
			   flash_source_allows(source, tid);
	}
	*tid = flash_segment_tid(source->segment, row);
	return flash_is_allowed(source->allowed.bitmap, row);
}

bool
flash_source_hand_out(FlashSource *source, const ItemPointerData *tid)
{
	if (flash_source_is_damaged(source))
		return false;
	if (source->segment != NULL)
		flash_tid_set_add(source->handed_out, tid, 1);
	return true;
}
