/*
 * row_list.c
 *	  Turns the TIDs that a scan's caller lists into a bitmap of allowed rows for each segment.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/segment/allowed.h"
#include "core/segment/tid_map.h"
#include "pg/gpu/device.h"
#include "pg/scan/row_list.h"

/* TIDs are looked up in small batches, and in large ones once a list has this many. */
#define LONG_LIST 12288
#define SMALL_BATCH 1024
#define LARGE_BATCH 32768

/* A batch and its rows take 10 bytes a TID, and may have a quarter of work_mem. */
#define BATCH_BYTES_PER_TID 40

/* Larger bitmaps are not kept for the next list. */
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
	return flash_bitmap_size(view->image.mappings[segment]->segment.layout.column_rows);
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
	list->threads = 1;
	list->batch_room = SMALL_BATCH;
	list->batch = MemoryContextAlloc(context, SMALL_BATCH * sizeof(ItemPointerData));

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
add_batch(FlashRowList *list)
{
	const FlashImage *image = &list->view->image;

	CHECK_FOR_INTERRUPTS();
	flash_tid_set_add(list->tids, list->batch, list->batch_count);
	for (int i = 0; i < image->count; i++)
		list->segments[i].count +=
			flash_allow_tids(&image->mappings[i]->segment, list->segments[i].bitmap,
							 (const FlashTid *) list->batch, list->batch_count, list->threads);
	list->total += list->batch_count;
	list->batch_count = 0;
}

/* Once a list has turned out to be long, its batches become large enough for threads. */
static void
enlarge_batch(FlashRowList *list)
{
	int room = (int) Min(LARGE_BATCH, (double) work_mem * 1024 / BATCH_BYTES_PER_TID);

	if (list->total < LONG_LIST || list->batch_room >= room)
		return;
	list->threads = flash_resources().threads;
	list->batch_room = room;
	list->batch = repalloc(list->batch, room * sizeof(ItemPointerData));
}

static void
add_tids(FlashRowList *list, const ItemPointerData *tids, int count)
{
	while (count > 0)
	{
		int taken = Min(count, list->batch_room - list->batch_count);

		memcpy(list->batch + list->batch_count, tids, taken * sizeof(ItemPointerData));
		list->batch_count += taken;
		tids += taken;
		count -= taken;
		if (list->batch_count == list->batch_room)
		{
			add_batch(list);
			enlarge_batch(list);
		}
	}
}

void
flash_list_tids(FlashRowList *list, const ItemPointerData *tids, int count)
{
	if (list->earlier == NULL)
		add_tids(list, tids, count);
	else
		for (int i = 0; i < count; i++)
			if (flash_tid_set_has(list->earlier->tids, &tids[i]))
				add_tids(list, &tids[i], 1);
}

void
flash_row_list_finish(FlashRowList *list)
{
	add_batch(list);
	pfree(list->batch);
	list->batch = NULL;
	list->earlier = NULL;
}
