/*
 * structure.c
 *	  The functions that several search structures have in their tables.
 */
#include "core/structure/structure.h"

#include "core/util/host.h"

bool
flash_next_top(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
			   FlashTopK *found)
{
	const FlashTopMethod *method = search->structure->top_method;
	FlashProgress *progress = &search->progress;
	bool obeys_probes = progress->wanted == 0 && flash_has_cells(search->segment->header);
	FlashTopSearch top = {{search->segment, search->query, search->allowed},
						  .probes = obeys_probes ? search->options.probes : 0,
						  .resources = resources};

	if (flash_is_exact(search->query))
		return false;
	if (search->state == NULL)
		search->state = flash_alloc(method->room_size(search->segment));
	top.room = search->state;

	flash_progress_ask(progress, goal, search->segment->header->rows, found);
	method->search(&top, found);
	if (top.probes > 0)
		flash_progress_trust(progress, found);
	else
		flash_progress_note(progress, found);
	search->last = top.step;
	return true;
}

FlashBucketCounts
flash_count_cells(const FlashSegmentHeader *header)
{
	return (FlashBucketCounts){.tables = 1, .buckets = header->cells, .reservoirs = header->cells};
}

FlashReservoirRows
flash_read_cell(const FlashSegment *segment, uint32_t table, uint32_t cell)
{
	uint32_t start = segment->cells[cell].first_row;
	uint32_t count = segment->cells[cell + 1].first_row - start;

	return (FlashReservoirRows){NULL, start, count, count};
}

FlashBucketCounts
flash_count_one_bucket(const FlashSegmentHeader *header)
{
	return (FlashBucketCounts){.tables = 1, .buckets = 1, .reservoirs = 1};
}

FlashReservoirRows
flash_read_one_bucket(const FlashSegment *segment, uint32_t table, uint32_t reservoir)
{
	return (FlashReservoirRows){NULL, 0, segment->header->rows, segment->header->rows};
}

void
flash_locate_one_bucket(const FlashSegment *segment, const FlashHash *hash,
						FlashValueBucket *location)
{
	*location = (FlashValueBucket){0};
}
