/*
 * compaction.c
 *	  Does the jobs that compaction_plan.c finds due, in a worker if one can do them.
 *
 * One process at a time plans jobs for an index and extends its image.  A merge can take long, so
 * it locks the end of its span instead.  Other jobs then leave the segments up to there alone, and
 * go on with those that follow.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/structure/registry.h"
#include "core/util/parallel.h"
#include "pg/common/settings.h"
#include "pg/compaction/compaction.h"
#include "pg/compaction/compaction_request.h"
#include "pg/compaction/compaction_state.h"
#include "pg/compaction/launcher_state.h"
#include "pg/segments/deletions.h"
#include "pg/segments/segment_build.h"

/* An index with fewer rows than about this has no image. */
#define SMALL_ROWS 1000

/* Unless they have features, and fill more pages than this. */
#define SMALL_FEATURES_PAGES 128

/* Inserts ask for a worker each time they have opened so many pages. */
#define REQUEST_PAGES 256

/* A worker's long job has a thread for every so many processors. */
#define PROCESSORS_PER_THREAD 4

/*
 * The nice value for a long merge.  It still gets a tenth of a busy processor, because others may
 * be waiting for a buffer that it has locked.
 */
#define MERGE_NICENESS 10

/* One process's turn at compacting an index. */
typedef struct Compaction
{
	Relation index;
	FlashCompactor compactor;
	int elevel;
	uint64 max_cost;  /* falls when a job fails or has to be put off */
	bool is_deferred; /* a merge is due, but enough workers are doing long ones */
	FlashCompactionInput input;
} Compaction;

bool
flash_is_small(const FlashMeta *meta)
{
	int64 full_pages = (int64) meta->blocks - 2;

	if (meta->shape.dimensions == 0)
		return true;
	return full_pages * flash_records_per_page(meta) < SMALL_ROWS &&
		   !(meta->keeps_features && full_pages > SMALL_FEATURES_PAGES);
}

static bool
try_lock(const LOCKTAG *lock)
{
	return LockAcquire(lock, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

static void
unlock(const LOCKTAG *lock)
{
	LockRelease(lock, ExclusiveLock, false);
}

/* Only a command waits for another process, and then not for a merge. */
static bool
begin_planning(const Compaction *compaction, LOCKTAG *lock)
{
	*lock = flash_compaction_lock(compaction->index, FLASH_LOCK_PLANNING, 0);
	return LockAcquire(lock, ExclusiveLock, false, compaction->compactor != FLASH_BY_COMMAND) !=
		   LOCKACQUIRE_NOT_AVAIL;
}

/* Returns false if the index is too small for an image. */
static bool
read_input(Compaction *compaction)
{
	FlashCompactionInput *input = &compaction->input;

	*input = (FlashCompactionInput){compaction->compactor, flash_read_meta(compaction->index)};
	if (flash_is_small(&input->meta))
		return false;

	input->image = flash_map_image(compaction->index, &input->meta);
	input->waste = flash_add_waste(&input->image.id, &(FlashWaste){0});
	input->max_cost = compaction->max_cost;
	if (compaction->compactor != FLASH_BY_COMMAND)
		input->max_cost = Min(input->max_cost, flash_max_job_cost(&input->image.id));
	return true;
}

/* The last sequence number of the segments that other processes are merging, or 0. */
static uint64
end_of_merges(Relation index, const FlashImage *image)
{
	for (int i = image->count - 1; i >= 0; i--)
	{
		uint64 end = image->mappings[i]->file.span.last;
		LOCKTAG lock = flash_compaction_lock(index, FLASH_LOCK_MERGE, end);

		if (!try_lock(&lock))
			return end;
		unlock(&lock);
	}
	return 0;
}

/* As read_input(), for a caller that holds the planning lock, so that no merge can begin. */
static bool
read_planning_input(Compaction *compaction)
{
	FlashCompactionInput *input = &compaction->input;
	uint64 end;

	if (!read_input(compaction))
		return false;
	end = end_of_merges(compaction->index, &input->image);

	/* A merge may have ended after the image was mapped, and before its lock was tried. */
	input->image = flash_map_image(compaction->index, &input->meta);
	while (input->kept < input->image.count &&
		   input->image.mappings[input->kept]->file.span.after < end)
		input->kept++;
	return true;
}

/* A scan's job counts as failed until it ends, so one that times out is not repeated at once. */
static void
begin_job(const Compaction *compaction, uint64 cost)
{
	if (compaction->compactor == FLASH_BY_SCAN)
		flash_note_failure(&compaction->input.image.id, cost);
}

/* A segment takes disk space until its replacement is complete, so a smaller job may still fit. */
static void
end_job(Compaction *compaction, uint64 cost, bool is_done)
{
	if (is_done)
		flash_forget_failure(&compaction->input.image.id, cost);
	else
	{
		flash_note_failure(&compaction->input.image.id, cost);
		compaction->max_cost = cost - 1;
		compaction->elevel = DEBUG1;
	}
}

/* This lasts until the caller's GUC nesting level ends. */
static void
limit_threads(const FlashCompactionJob *job, const FlashMeta *meta)
{
	int most = flash_job_is_long(job, meta) ? flash_processor_count() / PROCESSORS_PER_THREAD : 1;

	(void) set_config_option("flash.threads", psprintf("%d", Max(Min(flash_threads(), most), 1)),
							 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

static bool
build(Compaction *compaction, const FlashCompactionJob *job)
{
	const FlashCompactionInput *input = &compaction->input;
	int level = NewGUCNestLevel();
	bool is_done;

	if (compaction->compactor == FLASH_BY_WORKER)
		limit_threads(job, &input->meta);
	begin_job(compaction, job->cost);
	is_done = flash_build_segment(compaction->index, &input->meta, job->span, compaction->elevel);
	end_job(compaction, job->cost, is_done);
	AtEOXact_GUC(true, level);

	/* Even if the job has failed, the image now has a directory that must be removed one day. */
	flash_ensure_launcher();

	if (is_done && job->position < input->image.count)
		flash_reset_merge_waste(&input->image.id, job->position);
	return is_done;
}

static void
extend_image(Compaction *compaction)
{
	LOCKTAG lock;

	if (!begin_planning(compaction, &lock))
		return;
	while (read_planning_input(compaction))
	{
		FlashCompactionJob job = flash_plan_extension(&compaction->input);

		if (job.cost == 0)
			break;
		if (build(compaction, &job))
		{
			flash_reset_page_waste(&compaction->input.image.id);
			break;
		}
	}
	unlock(&lock);
}

static void
update_deletions(Compaction *compaction)
{
	LOCKTAG lock = flash_compaction_lock(compaction->index, FLASH_LOCK_DELETIONS, 0);
	uint64 cost = read_input(compaction) ? flash_plan_deletions(&compaction->input) : 0;

	if (cost == 0 || !try_lock(&lock))
		return;
	begin_job(compaction, cost);
	end_job(compaction, cost, flash_update_deletions(compaction->index));
	flash_reset_page_waste(&compaction->input.image.id);
	unlock(&lock);
}

/* There are permits for all workers but one, which is left for the new pages of all indexes. */
static bool
take_permit(Relation index, LOCKTAG *permit)
{
	for (int number = 0; number < Max(flash_max_workers - 1, 1); number++)
	{
		*permit = flash_compaction_lock(index, FLASH_LOCK_LONG_MERGE, number);
		if (try_lock(permit))
			return true;
	}
	return false;
}

/* The worker cannot undo this.  Each thread has its own priority, which new ones inherit. */
static void
lower_priority(void)
{
	flash_limit_idle_threads(1);
	(void) setpriority(PRIO_PROCESS, 0, MERGE_NICENESS);
}

/* Returns false if a merge is due, but a smaller one must be tried instead. */
static bool
try_merge(Compaction *compaction)
{
	LOCKTAG planning;
	LOCKTAG merge;
	LOCKTAG permit;
	FlashCompactionJob job = {0};
	bool needs_permit;
	bool is_done = false;

	if (!begin_planning(compaction, &planning))
		return true;
	if (read_planning_input(compaction))
		job = flash_plan_merge(&compaction->input);
	merge = flash_compaction_lock(compaction->index, FLASH_LOCK_MERGE, job.span.last);
	if (job.cost > 0 && !try_lock(&merge))
		job.cost = 0;
	unlock(&planning);
	if (job.cost == 0)
		return true;

	needs_permit = compaction->compactor == FLASH_BY_WORKER &&
				   flash_job_is_long(&job, &compaction->input.meta);
	if (!needs_permit)
		is_done = build(compaction, &job);
	else if (take_permit(compaction->index, &permit))
	{
		lower_priority();
		is_done = build(compaction, &job);
		unlock(&permit);
	}
	else
	{
		compaction->is_deferred = true;
		compaction->max_cost = job.cost - 1;
	}
	unlock(&merge);
	return is_done;
}

/* Returns false if it has left a job that is due. */
static bool
compact(Relation index, FlashCompactor compactor, int elevel)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash compaction", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Compaction compaction = {index, compactor, elevel, PG_UINT64_MAX};

	extend_image(&compaction);
	update_deletions(&compaction);
	while (!try_merge(&compaction))
		CHECK_FOR_INTERRUPTS();

	/* A VACUUM may have ended during the merge. */
	update_deletions(&compaction);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return !compaction.is_deferred;
}

bool
flash_compact_if_due(Relation index)
{
	return compact(index, FLASH_BY_WORKER, LOG);
}

void
flash_compact_after_vacuum(Relation index, bool is_throttled)
{
	if (!is_throttled && flash_max_workers > 0)
		(void) compact(index, FLASH_BY_VACUUM, LOG);
	(void) flash_request_compaction(index);
}

void
flash_complete_image(Relation index, int elevel)
{
	FlashMeta meta = flash_read_meta(index);
	FlashImageId id = flash_image_id(index, &meta);

	/* The counters of a new index may still have the waste of one that was dropped. */
	if (flash_list_segments(&id) == NIL)
	{
		flash_reset_page_waste(&id);
		flash_reset_merge_waste(&id, 0);
	}
	(void) compact(index, FLASH_BY_COMMAND, elevel);
}

void
flash_note_opened_page(Relation index, uint64 sequence)
{
	if (sequence % REQUEST_PAGES == 0)
		(void) flash_request_compaction(index);
}

void
flash_note_drift(const FlashImage *image, const FlashStep *first_step)
{
	const FlashSegment *base = &image->mappings[0]->segment;

	if (flash_structure(base->header)->is_learned && first_step->stage == FLASH_STAGE_SCAN &&
		!first_step->on_device)
		(void) flash_add_waste(&image->id,
							   &(FlashWaste){.merges = {flash_step_cost(base, first_step)}});
}

static bool
has_due_job(FlashCompactionInput *input, FlashCompactor compactor)
{
	input->compactor = compactor;
	return flash_plan_extension(input).cost > 0 || flash_plan_deletions(input) > 0 ||
		   flash_plan_merge(input).cost > 0;
}

FlashImage
flash_image_for_scan(Relation index, const FlashMeta *meta)
{
	FlashCompactionInput input = {.meta = *meta, .image = flash_map_image(index, meta)};
	FlashWaste waste = flash_search_waste(&input.image, meta);

	/* The launcher may have been terminated, or may have found no free slot. */
	if (input.image.count > 0)
		flash_ensure_launcher();

	input.waste = flash_add_waste(&input.image.id, &waste);
	input.max_cost = flash_max_job_cost(&input.image.id);
	if (!has_due_job(&input, FLASH_BY_WORKER) || flash_request_compaction(index) ||
		!has_due_job(&input, FLASH_BY_SCAN))
		return input.image;

	(void) compact(index, FLASH_BY_SCAN, LOG);
	return flash_map_image(index, meta);
}
