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

static_assert(sizeof(FlashTid) == sizeof(ItemPointerData), "a FlashTid is an ItemPointerData");

FlashRowList *
flash_row_list_create(FlashView *view, const FlashRowList *earlier)
{
	MemoryContext context = AllocSetContextCreate(GetMemoryChunkContext(view), "flash row list",
												  ALLOCSET_DEFAULT_SIZES);
	FlashRowList *list = MemoryContextAllocZero(
		context, offsetof(FlashRowList, segments) + view->image.count * sizeof(FlashListedRows));

	list->view = view;
	list->earlier = earlier;
	list->tids.context = context;
	for (int i = 0; i < view->image.count; i++)
		list->segments[i].bitmap = MemoryContextAllocZero(
			context, flash_bitmap_size(view->image.mappings[i]->segment.header->rows));
	return list;
}

void
flash_row_list_free(FlashRowList *list)
{
	MemoryContextDelete(list->tids.context);
}

static void
add_tids(FlashRowList *list, const ItemPointerData *tids, int count)
{
	const FlashImage *image = &list->view->image;

	flash_tid_set_add(&list->tids, tids, count);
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
		if (flash_tid_set_has(&list->earlier->tids, &tids[i]))
			common[kept++] = tids[i];
		if (kept == BATCH_TIDS || i == count - 1)
		{
			add_tids(list, common, kept);
			kept = 0;
		}
	}
}
