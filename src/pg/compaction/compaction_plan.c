/*
 * compaction_plan.c
 *	  Estimates the costs of searches and of jobs, and chooses the jobs.
 *
 * A job is due once searches have wasted as much as it costs.  As in the ski-rental problem, the
 * total is then within a small factor of the best choice in hindsight.  So an index that is being
 * read ends up with one segment, or with others that are too small to matter.
 *
 * A worker also does what keeps an index ready for its first search: it extends the image when many
 * pages lie beyond it, merges segments in tiers, and replaces those that have many deleted rows.
 */
#include "postgres.h"

#include <math.h>

#include "pg/compaction/compaction_plan.h"

/* Scanning so many bytes of signatures, or visiting so many cells, is like searching a page. */
#define PAGE_SCAN_SIZE (2 * BLCKSZ)
#define PAGE_SCAN_CELLS 4

/* The cost of starting to search a segment. */
#define SEGMENT_COST 8

/* A search with cells or tables costs about the geometric mean of this and of a full scan. */
#define STRUCTURE_COST 16

/* The pages that a search reads for its candidates, if a segment lacks their TIDs. */
#define TID_COST 32

/* No merge is worth it for less than 1 / TOLERANCE_RATIO of the cost of its first segment. */
#define TOLERANCE_RATIO 8

/* The cost of any job: waking a worker, making the file durable, and mapping it in the backends. */
#define JOB_COST 1000

/* The cost of a page of rows in a segment that is too small to be trained, and in a larger one. */
#define FLAT_PAGES 256
#define FLAT_PAGE_COST 16
#define TRAINED_PAGE_COST 128

/* A merge that adds at most this cost to an extension, or as much again, is a part of it. */
#define CHEAP_MERGE_COST 16000

/* See flash_job_is_long(). */
#define SHORT_JOB_COST 200000

/* Fewer pages than this are searched as quickly as a segment. */
#define MIN_EXTENSION_PAGES 8

/* So many pages get a segment from a worker even if nobody searches them. */
#define MANY_PAGES 64

/* A worker needs no waste to merge segments that have this many times the rows of their first. */
#define TIER_RATIO 8

/* A command merges a segment with those after it, unless it has over this many times their rows. */
#define COMMAND_MERGE_RATIO 4

/*
 * Segments are replaced without waste if more than one in so many of their rows are deleted.  The
 * VACUUM that removed them has cost about as much as that does.  A command waits for more.
 */
#define STALE_RATIO 12
#define COMMAND_STALE_RATIO 4

/* The rows that a job would replace or add. */
typedef struct Contents
{
	uint64 rows; /* not counting the deleted ones */
	uint64 first_rows;
	uint64 deleted;
	FlashFeatureTotals features; /* of the segments, with their deleted rows */
} Contents;

/* An upper bound on the number of pages that have records of a span. */
static uint64
pages_opened(const FlashMeta *meta, FlashSpan span)
{
	return span.last > span.after ? Min(span.last - span.after, meta->blocks - 1) : 0;
}

/* The pages to read for those records, which is all if the metapage cannot locate them. */
static uint64
pages_read(const FlashMeta *meta, FlashSpan span)
{
	if (meta->sequence > span.after + Max(FLASH_RING_SIZE, meta->appended))
		return meta->blocks - 1;
	return pages_opened(meta, span);
}

static uint64
live_rows(const FlashMapping *mapping)
{
	return mapping->segment.header->rows - flash_deleted_rows(mapping);
}

uint64
flash_step_cost(const FlashSegment *segment, const FlashStep *step)
{
	return flash_scan_size(segment, step->rows) / PAGE_SCAN_SIZE + step->buckets / PAGE_SCAN_CELLS;
}

static uint64
search_cost(const FlashSegment *segment)
{
	uint64 scan = flash_segment_scan_size(segment) / PAGE_SCAN_SIZE;

	return SEGMENT_COST + Min(scan, (uint64) sqrt((double) scan * STRUCTURE_COST));
}

FlashWaste
flash_search_waste(const FlashImage *image, const FlashMeta *meta)
{
	FlashWaste waste = {0};
	uint64 pages = pages_read(meta, (FlashSpan){flash_image_end(image), meta->sequence});
	uint64 later = 0;

	if (pages > MIN_EXTENSION_PAGES)
		waste.pages = pages;
	for (int i = image->count - 1; i >= 0; i--)
	{
		const FlashMapping *mapping = image->mappings[i];
		uint64 cost = search_cost(&mapping->segment);
		uint64 deleted = cost * flash_deleted_rows(mapping) / Max(mapping->segment.header->rows, 1);

		if (!flash_has_tids(mapping, meta))
			waste.pages = Max(waste.pages, TID_COST);
		if (later + deleted > cost / TOLERANCE_RATIO)
			waste.merges[Min(i, FLASH_MERGE_POSITIONS - 1)] =
				later + deleted - cost / TOLERANCE_RATIO;
		later += cost;
	}
	return waste;
}

/* The segments that a job replaces locate their own pages.  See merge_blocks.h. */
static uint64
build_cost(const FlashCompactionInput *input, FlashSpan span, uint64 rows)
{
	const FlashMeta *meta = &input->meta;
	FlashSpan covered = {span.after, flash_image_end(&input->image)};
	FlashSpan rest = {covered.last, span.last};
	uint64 read =
		pages_opened(meta, covered) + (rest.last > rest.after ? pages_read(meta, rest) : 0);
	uint64 pages = rows / flash_records_per_page(meta);
	uint64 flat = Min(pages, FLAT_PAGES);

	return JOB_COST + Min(read, meta->blocks - 1) + flat * FLAT_PAGE_COST +
		   (pages - flat) * TRAINED_PAGE_COST;
}

static bool
has_lost_share(Contents contents, int ratio)
{
	return contents.deleted * ratio > contents.rows + contents.deleted;
}

/* 'price' is what the job costs beyond the work that is done in any case. */
static bool
merge_is_due(const FlashCompactionInput *input, const FlashCompactionJob *job, Contents contents,
			 uint64 price)
{
	FlashSegmentOptions options = flash_segment_options(&input->meta);
	uint64 later_rows = contents.rows - contents.first_rows;
	uint64 waste = input->waste.merges[Min(job->position, FLASH_MERGE_POSITIONS - 1)];
	bool is_stale = has_lost_share(
		contents, input->compactor == FLASH_BY_COMMAND ? COMMAND_STALE_RATIO : STALE_RATIO);

	if (is_stale && input->compactor != FLASH_BY_SCAN)
		return true;
	if (input->compactor == FLASH_BY_VACUUM ||
		(!flash_fits_segment(&options, contents.rows, &contents.features) && !is_stale))
		return false;
	if (input->compactor == FLASH_BY_COMMAND)
		return contents.first_rows <= later_rows * COMMAND_MERGE_RATIO;
	if (waste >= price)
		return true;
	return input->compactor == FLASH_BY_WORKER && contents.first_rows * TIER_RATIO <= contents.rows;
}

/* Extends a job, which may be empty, back over as many segments as are due to be merged with it. */
static FlashCompactionJob
add_merge(const FlashCompactionInput *input, FlashCompactionJob base, uint64 rows, uint64 max_cost)
{
	Contents contents = {rows};
	FlashCompactionJob best = base;

	for (int i = input->image.count - 1; i >= input->kept; i--)
	{
		const FlashMapping *mapping = input->image.mappings[i];
		FlashCompactionJob job = {{mapping->file.span.after, base.span.last}, i};

		contents.first_rows = live_rows(mapping);
		contents.rows += contents.first_rows;
		contents.deleted += flash_deleted_rows(mapping);
		contents.features.size += mapping->segment.header->features.size;
		contents.features.count += mapping->segment.header->features.count;
		job.cost = build_cost(input, job.span, contents.rows);
		if (job.cost > max_cost)
			break;

		/* Building a single segment again gains nothing but the removal of its deleted rows. */
		if ((mapping->file.span.last < job.span.last || contents.deleted > 0) &&
			merge_is_due(input, &job, contents, Max(job.cost - base.cost, 1)))
			best = job;
	}
	return best;
}

static bool
extension_is_due(const FlashCompactionInput *input, const FlashCompactionJob *job)
{
	uint64 pages = pages_opened(&input->meta, job->span);

	if (input->compactor == FLASH_BY_COMMAND)
		return true;
	if (input->compactor == FLASH_BY_SCAN)
		return pages >= MIN_EXTENSION_PAGES && input->waste.pages >= job->cost;

	/* These rows will be copied sooner or later, so waiting saves no more than JOB_COST. */
	return input->image.count == 0 || pages >= MANY_PAGES ||
		   (pages >= MIN_EXTENSION_PAGES && input->waste.pages >= JOB_COST);
}

FlashCompactionJob
flash_plan_extension(const FlashCompactionInput *input)
{
	const FlashMeta *meta = &input->meta;
	FlashCompactionJob job = {{flash_image_end(&input->image), meta->sequence - 1},
							  input->image.count};
	uint64 rows = pages_opened(meta, job.span) * flash_records_per_page(meta);

	job.cost = build_cost(input, job.span, rows);
	if (rows == 0 || job.cost > input->max_cost || !extension_is_due(input, &job))
		return (FlashCompactionJob){0};
	return add_merge(input, job, rows, Min(2 * job.cost + CHEAP_MERGE_COST, input->max_cost));
}

FlashCompactionJob
flash_plan_merge(const FlashCompactionInput *input)
{
	FlashCompactionJob none = {.span.last = flash_image_end(&input->image)};

	return add_merge(input, none, 0, input->max_cost);
}

uint64
flash_plan_deletions(const FlashCompactionInput *input)
{
	const FlashImage *image = &input->image;

	for (int i = 0; i < image->count; i++)
	{
		FlashSpan span = {image->mappings[i]->file.span.after, flash_image_end(image)};
		uint64 cost = JOB_COST + pages_read(&input->meta, span);

		if (flash_has_tids(image->mappings[i], &input->meta))
			continue;
		if (cost > input->max_cost ||
			(input->compactor == FLASH_BY_SCAN && input->waste.pages < cost))
			return 0;
		return cost;
	}
	return 0;
}

/*
 * Appended pages can be located however many there are, so a large index that only grows can bear
 * longer delays.  Reused pages cannot, once they have left the metapage's ring.
 */
bool
flash_job_is_long(const FlashCompactionJob *job, const FlashMeta *meta)
{
	return job->cost > SHORT_JOB_COST + (uint64) meta->appended;
}
