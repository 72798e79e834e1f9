/*
 * request.c
 *	  Sends a request to the device if that takes it, and otherwise to the CPU.
 */
#include "core/structure/request.h"

#include "core/util/read_ahead.h"

/* The host has not touched the rows that a device has found, and is about to read their TIDs. */
static void
read_rows_ahead(const FlashSegment *segment, const FlashTopK *best)
{
	FlashReadAhead ahead = {0};

	for (size_t i = 0; i < best->count; i++)
		flash_read_ahead_add(&ahead, flash_segment_row(segment, best->candidates[i].row),
							 sizeof(FlashRow));
	flash_read_ahead_flush(&ahead);
}

void
flash_dispatch(const FlashRequest *request, const FlashResources *resources, FlashCpuAnswer on_cpu,
			   FlashAnswer *answer)
{
	const FlashDevice *device = resources->device;

	answer->on_device = device && device->answer(request, answer);
	if (answer->on_device)
	{
		if (flash_should_read_ahead())
			read_rows_ahead(request->segment, &answer->best);
		return;
	}

	on_cpu(request, resources->threads, answer);
	if (device && device->note_cpu)
		device->note_cpu();
}

size_t
flash_request_rows(const FlashRequest *request)
{
	size_t rows = 0;

	for (uint32_t i = 0; i < request->visit_count; i++)
		rows += request->visits[i].end_row - request->visits[i].first_row;
	return rows;
}

uint32_t
flash_count_visited_rows(const FlashRequest *request, const FlashVisit *visit)
{
	uint32_t rows = 0;

	for (size_t block = visit->first_row / FLASH_BLOCK_ROWS;
		 block * FLASH_BLOCK_ROWS < visit->end_row; block++)
		rows += __builtin_popcount(flash_visited_rows(request, visit, block));
	return rows;
}
