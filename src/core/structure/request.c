/*
 * request.c
 *	  Answers a request: on the device if that takes it, else by the stages on the CPU.
 */
#include "core/structure/request.h"

#include "core/lsh/gather.h"
#include "core/lsh/probe.h"
#include "core/lsh/select.h"
#include "core/structure/refine.h"
#include "core/structure/scan.h"
#include "core/util/host.h"

/* A probe, with its rows, takes about as long as a scan of so many bytes. */
#define PROBE_SIZE 1000

static void
answer_from_tables(const FlashRequest *request, FlashAnswer *answer)
{
	const FlashSegment *segment = request->segment;
	size_t probes = (size_t) segment->header->tables.count * request->probes;
	FlashExtent *extents = flash_alloc(probes * sizeof(FlashExtent));
	size_t count = flash_probe(segment, request->keys, request->probes, extents);
	uint32_t *rows = flash_alloc(count * sizeof(uint32_t));
	FlashRefiner refiner;

	flash_gather(extents, probes, rows);
	count = flash_select(request->selection, rows, count,
						 FLASH_MIN(request->shortlist, segment->header->rows), &answer->cut);

	flash_refine_begin(&refiner, request->query, &answer->best);
	for (size_t i = 0; i < count; i++)
		if (flash_range_filter_row(request->range_filter, segment, rows[i]))
			flash_refine(&refiner, rows[i], flash_segment_hash(segment, rows[i]), -INFINITY);
	flash_refine_flush(&refiner);

	flash_free(rows);
	flash_free(extents);
}

void
flash_answer(const FlashRequest *request, const FlashResources *resources, FlashAnswer *answer)
{
	answer->on_device = resources->device && resources->device->answer(request, answer);
	if (answer->on_device)
		return;

	if (request->probes > 0)
		answer_from_tables(request, answer);
	else
		flash_scan(request, resources->threads, &answer->best);
	if (resources->device && resources->device->note_cpu)
		resources->device->note_cpu();
}

size_t
flash_request_rows(const FlashRequest *request)
{
	size_t rows = 0;

	for (uint32_t i = 0; i < request->visit_count; i++)
		rows += request->visits[i].end_row - request->visits[i].first_row;
	return rows;
}

size_t
flash_request_size(const FlashRequest *request)
{
	const FlashSegment *segment = request->segment;

	if (request->probes == 0)
		return flash_scan_size(segment, flash_request_rows(request));
	return (size_t) segment->header->tables.count * request->probes * PROBE_SIZE +
		   request->shortlist * segment->layout.row_size;
}
