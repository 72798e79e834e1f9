/*
 * branch.c
 *	  Asks a segment, or a list of index pages, for ever more candidates.
 *
 * Each answer is larger than the last, until memory limits it.  From then on the source leaves out
 * the rows that it has offered, so that each answer is the next batch.
 */
#include "postgres.h"

#include "core/structure/refine.h"
#include "pg/common/settings.h"
#include "pg/scan/branch.h"

/*
 * Deleted rows are left out once an answer of so many has at most 1 / DELETED_RATIO others.  Doing
 * that sooner would cost more, since a search skips fewer cells if some rows are not allowed.
 */
#define DELETED_SAMPLE 64
#define DELETED_RATIO 16

/* What search_pages() passes to refine_page(). */
typedef struct PageSearch
{
	const FlashSource *source;
	BlockNumber position; /* in the source's list of blocks */
	FlashRefiner refiner;
	FlashRefiner features_refiner; /* for the records that have features */
} PageSearch;

void
flash_branch_begin(FlashBranch *branch, FlashSource *source, const FlashQuery *query,
				   size_t most_wanted)
{
	FlashProgress *progress = &branch->search.progress;

	branch->source = source;
	branch->query = query;
	branch->excludes = false;
	if (source->segment == NULL)
		branch->search = (FlashSegmentSearch){.progress = flash_no_progress(query)};
	else
	{
		flash_segment_search_init(&branch->search, source->segment, query,
								  (FlashAllowedRows){NULL, source->allowed.range_filter},
								  (FlashSearchOptions){flash_probes, flash_selection});
		if (source->listed != NULL)
			flash_segment_search_restrict(&branch->search, source->allowed.bitmap,
										  source->listed_rows);
	}
	progress->most_wanted = most_wanted;
	progress->exhausted |= source->left == 0 && source->listed != NULL;
}

static void
refine_page(void *argument, const FlashSlot *slots, int count)
{
	PageSearch *search = argument;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
	{
		uint64 row = flash_page_row(search->position, slot->number);

		if (slot->hash != NULL && !flash_source_has_offered(search->source, row) &&
			flash_source_allows(search->source, &slot->record->heap_tid))
			flash_refine(slot->features ? &search->features_refiner : &search->refiner, row,
						 slot->hash, -INFINITY);
	}
	flash_refine_flush(&search->refiner);
	flash_refine_flush(&search->features_refiner);
}

static void
search_pages(FlashBranch *branch, FlashGoal goal, FlashTopK *found)
{
	const FlashSource *source = branch->source;
	const FlashQuery *query = branch->query;
	FlashReader reader = source->reader;
	PageSearch search;

	reader.wants_features = true;
	search.source = source;
	flash_progress_ask(&branch->search.progress, goal, source->left, found);
	flash_refine_begin(&search.refiner, query, found);
	flash_refine_begin(&search.features_refiner, query->features ? query->features : query, found);
	for (search.position = 0; search.position < source->blocks.count; search.position++)
		flash_visit_block(&reader, flash_nth_block(&source->blocks, search.position), refine_page,
						  &search);
	flash_progress_note(&branch->search.progress, found);
	branch->search.last = (FlashStep){FLASH_STAGE_PAGES,
									  .rows = search.refiner.total + search.features_refiner.total};
}

/* Whether larger answers would be filled by deleted rows, as when a whole topic has gone. */
static bool
is_amid_deleted_rows(const FlashSource *source, const FlashTopK *found)
{
	size_t deleted = 0;

	if (found->count < DELETED_SAMPLE || !flash_has_cells(source->segment->header))
		return false;
	for (size_t i = 0; i < found->count; i++)
		deleted += flash_is_deleted(source->mapping, (uint32) found->candidates[i].row);
	return found->count - deleted <= found->count / DELETED_RATIO;
}

static void
search_segment(FlashBranch *branch, FlashGoal goal, FlashResources resources, size_t memory,
			   FlashTopK *found)
{
	FlashProgress *progress = &branch->search.progress;
	size_t wanted = Max(progress->wanted * progress->growth, progress->first_wanted);
	size_t copies = memory / (wanted * sizeof(FlashCandidate));

	if (!branch->excludes && wanted > progress->most_wanted && goal.needed >= progress->cutoff)
	{
		branch->excludes = true;
		progress->first_wanted = progress->most_wanted;
	}
	if (branch->excludes)
		flash_segment_search_narrow(&branch->search, flash_source_unoffered(branch->source),
									branch->source->left);
	resources.threads = (int) Max(1, Min((size_t) resources.threads, copies));
	resources.memory = memory;
	flash_segment_search_next(&branch->search, goal, &resources, found);
	branch->excludes |= is_amid_deleted_rows(branch->source, found);
}

void
flash_branch_step(FlashBranch *branch, FlashGoal goal, FlashResources resources, size_t memory,
				  FlashTopK *found)
{
	if (branch->source->segment != NULL)
		search_segment(branch, goal, resources, memory, found);
	else
		search_pages(branch, goal, found);
}

double
flash_branch_step_cost(const FlashBranch *branch)
{
	const FlashStep *step = &branch->search.last;

	if (step->stage == FLASH_STAGE_LISTS)
		return FLASH_REQUEST_COST + (double) step->rows * FLASH_POSTING_COST;
	if (step->stage == FLASH_STAGE_SCAN)
		return (double) flash_scan_size(branch->source->segment, step->rows);
	return flash_refine_cost(branch->source->segment, branch->query, step->rows);
}
