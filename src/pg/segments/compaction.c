/*
 * compaction.c
 *	  Decides when to build a segment, for which records, and in which process.
 *
 * Each scan adds the pages that it reads outside the image to an accumulated scan cost.  When that
 * reaches the cost of building a segment for those pages, one is built.  As in the ski-rental
 * problem, the total is then within a small factor of the best choice in hindsight.
 *
 * A new segment is merged with the preceding ones that are not much larger, which keeps their
 * number logarithmic.  A short job is done by the scan that finds it due, and a long one by a
 * worker.
 */
#include "postgres.h"

#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/structure/registry.h"
#include "pg/common/compat.h"
#include "pg/segments/cleanup_worker.h"
#include "pg/segments/compaction.h"
#include "pg/segments/compaction_request.h"
#include "pg/segments/deletions.h"
#include "pg/segments/segment_build.h"

/* An index with fewer rows than about this has no image. */
#define SMALL_ROWS 1000

/* A few pages are searched as quickly as a segment. */
#define MIN_COMPACTION_PAGES 8

/* The cost of building a segment.  The unit of all costs is the time to search one page. */
#define BUILD_BASE_COST 200
#define BUILD_PAGE_COST 16

/* Scanning so many bytes of signatures takes as long as searching a page. */
#define PAGE_SCAN_SIZE (2 * BLCKSZ)

/* The longest job, in pages, that a query does itself if a worker could do it. */
#define MAX_INLINE_PAGES 256

/* A new segment absorbs a preceding one that has at most this many times its rows. */
#define MERGE_RATIO 4

/* The whole image is rebuilt when VACUUM has removed more than 1 / STALE_RATIO of its rows. */
#define STALE_RATIO 4

/* How long other scans hold off after a worker was started, and after a job has failed. */
#define WORKER_START_MS 1000
#define RETRY_MS 30000

/* SQL's advisory locks have 1 or 2 in this field. */
#define COMPACTION_LOCK_KIND 0xF1A5

typedef struct Job
{
	FlashSpan span; /* empty if there is nothing to do */
	uint64 pages;	/* the number that the job reads */
} Job;

bool
flash_is_small(const FlashMeta *meta)
{
	int64 full_pages = (int64) meta->blocks - 2;

	return meta->shape.dimensions == 0 || full_pages * flash_records_per_page(meta) < SMALL_ROWS;
}

/* An upper bound on the number of pages that have records with sequence numbers above 'after'. */
static uint64
pages_opened(const FlashMeta *meta, uint64 after)
{
	return meta->sequence > after ? Min(meta->sequence - after, meta->blocks - 1) : 0;
}

/* The pages to read for those records, which is all if the metapage cannot locate them. */
static uint64
pages_after(const FlashMeta *meta, uint64 after)
{
	uint64 pages = pages_opened(meta, after);

	return pages > Max(FLASH_RING_SIZE, meta->appended) ? meta->blocks - 1 : pages;
}

static uint64
build_cost(uint64 pages)
{
	return BUILD_BASE_COST + pages * BUILD_PAGE_COST;
}

static bool
is_stale(const FlashImage *image, const FlashMeta *meta)
{
	uint64 removed = image->count > 0 ? image->mappings[0]->file.removed : meta->removed;

	return meta->removed > removed + flash_image_rows(image) / STALE_RATIO ||
		   (image->count > 1 && pg_atomic_read_u64(&flash_image_counters(&image->id)->drift_cost) >=
									build_cost(meta->blocks));
}

/* Chooses the span of the next segment.  It will not replace the first 'kept' segments. */
static Job
plan_job(const FlashImage *image, const FlashMeta *meta, uint64 min_pages, int kept)
{
	Job job = {{flash_image_end(image), meta->sequence - 1}};
	uint64 rows = pages_opened(meta, job.span.after) * flash_records_per_page(meta);

	if (kept == 0 && job.span.after <= job.span.last && is_stale(image, meta))
		job.span.after = 0;
	else if (job.span.after + min_pages > job.span.last)
		return (Job){0};

	for (int i = image->count - 1; i >= kept && job.span.after > 0; i--)
	{
		uint64 earlier = image->mappings[i]->segment.header->rows;

		if (earlier > rows * MERGE_RATIO || earlier + rows > FLASH_MAX_SEGMENT_ROWS)
			break;
		rows += earlier;
		job.span.after = image->mappings[i]->file.span.after;
	}
	job.pages = pages_after(meta, job.span.after);
	return job;
}

/* Keeps two processes from doing the same work.  Unlike an index lock, a standby grants it. */
static LOCKTAG
compaction_lock(Relation index)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, RelationGetRelid(index), 0, COMPACTION_LOCK_KIND);
	return tag;
}

static void
pause_compaction(FlashCounters *counters, int milliseconds)
{
	pg_atomic_write_u64(&counters->busy_until,
						TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds));
}

/*
 * A segment occupies disk space until its replacement is complete.  So if a job has failed, one
 * that replaces fewer segments may still fit.
 */
static void
try_smaller_jobs(Relation index, const FlashMeta *meta, Job failed)
{
	for (int kept = 1;; kept++)
	{
		FlashImage image = flash_map_image(index, meta);
		Job job = plan_job(&image, meta, 1, kept);

		if (kept > image.count)
			return;
		if (job.span.after <= failed.span.after)
			continue;
		if (flash_build_segment(index, meta, job.span, DEBUG1))
			return;
		failed = job;
	}
}

/* The caller holds the compaction lock.  The job is planned again, as it may have changed. */
static void
do_compaction(Relation index, int elevel)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash compaction", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	FlashMeta meta = flash_read_meta(index);
	FlashImage image = flash_map_image(index, &meta);
	FlashCounters *counters = flash_image_counters(&image.id);
	Job job = plan_job(&image, &meta, 1, 0);
	bool done = job.pages == 0 || flash_build_segment(index, &meta, job.span, elevel);

	if (!done)
		try_smaller_jobs(index, &meta, job);
	pause_compaction(counters, done ? 0 : RETRY_MS);
	pg_atomic_write_u64(&counters->scan_cost, 0);
	if (job.pages > 0 && job.span.after == 0)
		pg_atomic_write_u64(&counters->drift_cost, 0);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
flash_complete_image(Relation index, int elevel)
{
	FlashMeta meta = flash_read_meta(index);
	LOCKTAG lock = compaction_lock(index);

	if (flash_is_small(&meta))
		return;

	(void) LockAcquire(&lock, ExclusiveLock, false, false);
	do_compaction(index, elevel);
	LockRelease(&lock, ExclusiveLock, false);
}

void
flash_note_drift(const FlashImage *image, const FlashStep *first_step)
{
	const FlashSegment *base = &image->mappings[0]->segment;

	if (flash_structure(base->header)->is_learned && first_step->stage == FLASH_STAGE_SCAN &&
		!first_step->on_device)
		pg_atomic_fetch_add_u64(&flash_image_counters(&image->id)->drift_cost,
								(int64) (flash_scan_size(base, first_step->rows) / PAGE_SCAN_SIZE));
}

void
flash_compact_if_due(Relation index)
{
	flash_complete_image(index, LOG);
	(void) flash_update_deletions(index);
}

FlashImage
flash_image_for_scan(Relation index, const FlashMeta *meta)
{
	FlashImage image = flash_map_image(index, meta);
	FlashCounters *counters = flash_image_counters(&image.id);
	Job job = plan_job(&image, meta, MIN_COMPACTION_PAGES, 0);
	uint64 uncovered = pages_after(meta, flash_image_end(&image));
	LOCKTAG lock = compaction_lock(index);
	uint64 scan_cost;

	/* The cleanup worker may have been terminated, or may have found no free slot. */
	if (image.count > 0)
		flash_ensure_cleanup_worker();
	if (job.pages == 0)
		return image;

	/* A stale image is charged as if its share of dead rows had to be read from the pages. */
	scan_cost = pg_atomic_add_fetch_u64(
		&counters->scan_cost,
		(int64) (is_stale(&image, meta) ? job.pages / STALE_RATIO + 1 : uncovered));
	if ((uncovered <= MAX_INLINE_PAGES && scan_cost < build_cost(uncovered)) ||
		GetCurrentTimestamp() < (TimestampTz) pg_atomic_read_u64(&counters->busy_until) ||
		LockAcquire(&lock, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return image;

	if ((job.pages > MAX_INLINE_PAGES || scan_cost >= 2 * build_cost(job.pages)) &&
		flash_request_compaction(index))
		pause_compaction(counters, WORKER_START_MS);
	else if (job.pages <= MAX_INLINE_PAGES || scan_cost >= build_cost(job.pages))
	{
		/*
		 * If statement_timeout cancels this job, later scans wait a while and then start a worker.
		 */
		pause_compaction(counters, RETRY_MS);
		pg_atomic_fetch_add_u64(&counters->scan_cost, (int64) (2 * build_cost(job.pages)));
		do_compaction(index, LOG);
	}
	LockRelease(&lock, ExclusiveLock, false);
	return flash_map_image(index, meta);
}
