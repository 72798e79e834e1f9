/*
 * view.c
 *	  Chooses the image that a scan uses, and finds the pages that it does not cover.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"

#include "pg/compaction/compaction.h"
#include "pg/scan/view.h"

FlashView *
flash_view_create(Relation index, const FlashMeta *meta, const FlashContinuation *continuation)
{
	FlashView *view = palloc(sizeof(FlashView));

	*view = (FlashView){index, *meta, .checked_at = GetCurrentStatementStartTimestamp()};
	if (!flash_is_small(meta))
	{
		view->image = flash_image_for_scan(index, meta);
		if (continuation != NULL)
			view->image = flash_continued_image(index, meta, view->image, continuation);
	}
	view->newest = (FlashSpan){flash_image_end(&view->image), meta->sequence};
	view->blocks = flash_span_blocks(index, view->newest);
	return view;
}

void
flash_view_check_files(FlashView *view)
{
	if (view->checked_at == GetCurrentStatementStartTimestamp())
		return;
	view->checked_at = GetCurrentStatementStartTimestamp();

	/* A file that has only been replaced or removed still has its contents. */
	for (int i = 0; i < view->image.count; i++)
	{
		FlashMapping *mapping = view->image.mappings[i];

		if (flash_mapping_is_outdated(mapping) && access(mapping->file.path, F_OK) == 0)
			flash_mark_damaged(&mapping->verifier);
	}
}
