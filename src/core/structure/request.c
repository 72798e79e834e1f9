/*
 * request.c
 *	  Sends a request to the device if that takes it, and otherwise to the CPU.
 */
#include "core/structure/request.h"

void
flash_dispatch(const FlashRequest *request, const FlashResources *resources, FlashCpuAnswer on_cpu,
			   FlashAnswer *answer)
{
	const FlashDevice *device = resources->device;

	answer->on_device = device && device->answer(request, answer);
	if (answer->on_device)
		return;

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
