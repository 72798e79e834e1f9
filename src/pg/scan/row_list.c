/*
 * row_list.c
 *	  Turns the TIDs that a scan's caller lists into a bitmap of allowed rows for each segment.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/segment/allowed.h"
#include "core/segment/tid_map.h"
#include "pg/scan/row_list.h"

#define BATCH_TIDS 512
#define MOST_SPARE_BYTES ((size_t) 2 << 20)

static_assert(sizeof(FlashTid) == sizeof(ItemPointerData), "a FlashTid is an ItemPointerData");

/* The bitmaps of all segments of one list. */
typedef struct Bitmaps
{
	MemoryContextCallback release;
	size_t size;
	uint32 words[FLEXIBLE_ARRAY_MEMBER];
} Bitmaps;

/*
 * The bitmaps of an earlier list.  The C library would return that much memory to the system, and
 * faulting it in again takes longer than a search among a hundred rows.
 */
static Bitmaps *spare;

static void
release_bitmaps(void *argument)
{
	Bitmaps *bitmaps = argument;

	if (spare == NULL && bitmaps->size <= MOST_SPARE_BYTES)
		spare = bitmaps;
	else
		pfree(bitmaps);
}

/* Returns so many bytes of zeros, which last as long as the context. */
static uint32 *
allocate_bitmaps(MemoryContext context, size_t size)
{
	Bitmaps *bitmaps;

	if (spare != NULL && spare->size < size)
	{
		pfree(spare);
		spare = NULL;
	}
	if (spare == NULL)
	{
		spare = MemoryContextAllocHuge(TopMemoryContext, offsetof(Bitmaps, words) + size);
		spare->size = size;
	}

	bitmaps = spare;
	spare = NULL;
	bitmaps->release = (MemoryContextCallback){.func = release_bitmaps, .arg = bitmaps};
	MemoryContextRegisterResetCallback(context, &bitmaps->release);
	return memset(bitmaps->words, 0, size);
}

static size_t
bitmap_size(const FlashView *view, int segment)
{
	return flash_bitmap_size(view->image.mappings[segment]->segment.header->rows);
}

FlashRowList *
flash_row_list_create(FlashView *view, const FlashRowList *earlier)
{
	MemoryContext context = AllocSetContextCreate(GetMemoryChunkContext(view), "flash row list",
												  ALLOCSET_DEFAULT_SIZES);
	FlashRowList *list = MemoryContextAllocZero(
		context, offsetof(FlashRowList, segments) + view->image.count * sizeof(FlashListedRows));
	size_t size = 0;
	uint32 *words;

	list->view = view;
	list->earlier = earlier;
	list->tids = flash_tid_set_create(context);

	for (int i = 0; i < view->image.count; i++)
		size += bitmap_size(view, i);
	words = allocate_bitmaps(context, size);
	for (int i = 0; i < view->image.count; i++)
	{
		list->segments[i].bitmap = words;
		words += bitmap_size(view, i) / sizeof(uint32);
	}
	return list;
}

void
flash_row_list_free(FlashRowList *list)
{
	MemoryContextDelete(GetMemoryChunkContext(list));
}

static void
add_tids(FlashRowList *list, const ItemPointerData *tids, int count)
{
	const FlashImage *image = &list->view->image;

	flash_tid_set_add(list->tids, tids, count);
	for (int i = 0; i < image->count; i++)
		list->segments[i].count += flash_allow_tids(
			&image->mappings[i]->segment, list->segments[i].bitmap, (const FlashTid *) tids, count);
}

void
flash_list_tids(FlashRowList *list, const ItemPointerData *tids, int count)
{
	ItemPointerData common[BATCH_TIDS];
	int kept = 0;

	CHECK_FOR_INTERRUPTS();
	if (list->earlier == NULL)
	{
		add_tids(list, tids, count);
		return;
	}

	for (int i = 0; i < count; i++)
	{
		if (flash_tid_set_has(list->earlier->tids, &tids[i]))
			common[kept++] = tids[i];
		if (kept == BATCH_TIDS || i == count - 1)
		{
			add_tids(list, common, kept);
			kept = 0;
		}
	}
}
