/*
 * top_search.c
 *	  What the methods of searching for a top k share, and the method that scans every row.
 */
#include "core/structure/top_search.h"

#include "core/structure/grid_scan.h"
#include "core/structure/scan.h"

void
flash_visit_range(FlashTopSearch *search, FlashVisit *visits, FlashVisit range)
{
	for (uint32_t first = FLASH_MAX(range.first_row, search->first_row); first < range.end_row;
		 first += FLASH_VISIT_ROWS)
		visits[search->request.visit_count++] = (FlashVisit){
			first, FLASH_MIN(range.end_row, first + FLASH_VISIT_ROWS), range.cell, range.key};
}

void
flash_scan_listed(FlashTopSearch *search, FlashTopK *best)
{
	const FlashRequest *request = &search->request;
	bool has_cells = flash_has_cells(request->segment->header);
	FlashAnswer answer = {*best};

	if (search->resources == NULL)
		flash_scan_on_thread(request, &answer.best);
	else if (request->visit_count > 0)
		flash_answer_scan(request, search->resources, &answer);
	*best = answer.best;

	search->step.stage = FLASH_STAGE_SCAN;
	search->step.on_device |= answer.on_device;
	for (const FlashVisit *visit = request->visits; visit < request->visits + request->visit_count;
		 visit++)
	{
		if (visit->key > best->limit)
			continue;
		search->step.buckets +=
			has_cells && (visit == request->visits || visit->cell != visit[-1].cell);
		search->step.rows += visit->end_row - visit->first_row;
	}
}

size_t
flash_visits_size(const FlashSegment *segment)
{
	const FlashSegmentHeader *header = segment->header;

	return ((size_t) header->cells + header->rows / FLASH_VISIT_ROWS + 1) * sizeof(FlashVisit);
}

static size_t
scan_room_size(const FlashSegment *segment)
{
	return flash_visits_size(segment) + flash_grid_room(segment->header);
}

static void
scan_all(FlashTopSearch *search, FlashTopK *best)
{
	flash_use_grid(&search->request,
				   (char *) search->room + flash_visits_size(search->request.segment));
	search->request.visits = search->room;
	search->request.visit_count = 0;
	flash_visit_range(search, search->room,
					  (FlashVisit){0, search->request.segment->header->rows, 0, -INFINITY});
	flash_scan_listed(search, best);
}

const FlashTopMethod flash_scan_method = {true, scan_room_size, scan_all};
