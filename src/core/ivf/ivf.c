/*
 * ivf.c
 *	  The functions of the IVF structure, and those of the flat scan.
 */
#include "core/ivf/ivf.h"

#include "core/ivf/ivf_probe.h"
#include "core/ivf/train.h"
#include "core/quantize/dense.h"
#include "core/structure/scan.h"
#include "core/util/host.h"

/* The cells in which an exact search looks for a first row within a radius. */
#define NEAREST_CELLS 4

static void
ivf_plan(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	if (flash_family(&options->shape)->has_signatures)
		header->cells = flash_plan_cells(options, header->rows);
}

static FlashIvfProbe *
start_probe(FlashSegmentSearch *search)
{
	search->state = flash_alloc(sizeof(FlashIvfProbe));
	flash_ivf_probe_init(search->state, search->segment, search->query, &search->allowed);
	return search->state;
}

static void
note_step(FlashSegmentSearch *search)
{
	const FlashIvfProbe *probe = search->state;

	search->last = (FlashStep){FLASH_STAGE_SCAN, probe->on_device, probe->cells, probe->rows};
}

/* Scans the cells that may hold one of the next top k, which without cells is every row. */
static bool
scan_next(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
		  FlashTopK *found)
{
	FlashProgress *progress = &search->progress;
	FlashIvfProbe *probe;

	if (search->state == NULL)
	{
		start_probe(search);

		/* If this scan takes over from LSH tables, their last candidate gives it a limit. */
		if (progress->cutoff >= goal.needed && search->options.probes == 0)
		{
			if (goal.enough < goal.needed || goal.enough > progress->cutoff)
				goal.enough = progress->cutoff;
			progress->wanted /= progress->growth;
		}
	}

	flash_progress_ask(progress, goal, search->segment->header->rows, found);
	probe = search->state;
	probe->request.short_query = NULL;
	if (!search->is_direct)
		flash_ivf_probe_shorten(probe, found->limit);
	flash_ivf_probe(probe, resources, found);
	flash_progress_note(progress, found);
	note_step(search);
	return true;
}

/* With flash.probes, and in an exact search within a radius, the nearest cells come first. */
static bool
ivf_next(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
		 FlashTopK *found)
{
	FlashProgress *progress = &search->progress;

	if (search->state == NULL && search->options.probes > 0)
	{
		progress->wanted = FLASH_FIRST_SHORTLIST;
		flash_topk_init(found, progress->wanted, INFINITY);
		flash_ivf_probe_nearest(start_probe(search), search->options.probes, resources, found);
		flash_progress_trust(progress, found);
	}
	else if (search->state == NULL && flash_is_exact(search->query) && goal.enough < INFINITY)
	{
		progress->first_wanted = FLASH_LARGE_FIRST_WANTED;
		flash_topk_init(found, FLASH_EXACT_FIRST_WANTED, goal.enough);
		flash_ivf_probe_nearest(start_probe(search), NEAREST_CELLS, &(FlashResources){NULL, 1},
								found);
	}
	else
		return scan_next(search, goal, resources, found);
	note_step(search);
	return true;
}

static void
ivf_locate(const FlashSegment *segment, const FlashHash *hash, FlashValueBucket *location)
{
	float *scores = flash_alloc(segment->header->cells * sizeof(float));
	uint8_t row[FLASH_MAX_WIDTH];
	uint32_t cell = 0;
	float top;

	flash_pack_row(hash, segment->pack.width, row);
	top = flash_score_cells(segment, row, scores);
	while (cell < segment->header->cells - 1 && scores[cell] < top)
		cell++;
	*location = (FlashValueBucket){.bucket = cell};
	flash_free(scores);
}

const FlashStructure flash_ivf_structure = {
	.is_learned = true,
	.plan = ivf_plan,
	.is_in = flash_has_centroids,
	.builder = &flash_ivf_builder,
	.next = ivf_next,
	.answer = flash_answer_scan,
	.cost = flash_scan_cost,
	.count_buckets = flash_count_cells,
	.read_reservoir = flash_read_cell,
	.locate = ivf_locate,
};

const FlashStructure flash_flat_structure = {
	.next = scan_next,
	.answer = flash_answer_scan,
	.cost = flash_scan_cost,
	.estimate = flash_estimate_codes,
	.count_buckets = flash_count_one_bucket,
	.read_reservoir = flash_read_one_bucket,
	.locate = flash_locate_one_bucket,
};
