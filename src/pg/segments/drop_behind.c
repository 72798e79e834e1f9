/*
 * drop_behind.c
 *	  Starts to write the pages that a pass has left, and offers them for eviction.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "core/build/fault_in.h"
#include "pg/segments/drop_behind.h"
#include "pg/segments/write_behind.h"

#define PROBES 8

static bool
has_evicted_pages(const FlashDropBehind *file)
{
	for (size_t i = 0; i < PROBES; i++)
	{
		size_t offset = flash_huge_page_start(file->filled / PROBES * i);
		unsigned char status;

		if (mincore(file->memory + offset, 1, &status) == 0 && (status & 1) == 0)
			return true;
	}
	return false;
}

void
flash_drop_behind(FlashDropBehind *file, size_t start, size_t end)
{
	/* The stream has not left its last page yet. */
	start = flash_huge_page_start(start);
	end = flash_huge_page_start(end);
	if (start == end)
		return;

	file->is_short = file->is_short || has_evicted_pages(file);
	if (!file->is_short)
		return;
	flash_start_writing(file->descriptor, start, end);
#ifdef MADV_COLD
	(void) madvise(file->memory + start, end - start, MADV_COLD);
#endif
}
