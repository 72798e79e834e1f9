/*
 * segment_build.c
 *	  Builds a segment file: copies the records of a span into it, and then has the core build the
 *	  search structure in place.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "core/build/derive.h"
#include "core/build/fault_in.h"
#include "core/util/host.h"
#include "pg/gpu/device.h"
#include "pg/segments/build_progress.h"
#include "pg/segments/origin.h"
#include "pg/segments/publish.h"
#include "pg/segments/row_copy.h"
#include "pg/segments/segment_build.h"
#include "pg/segments/write_behind.h"

/*
 * Rows are distributed in up to 16 streams, however small the windows are.  The kernel reads a huge
 * page ahead for each, and if those do not fit, they evict one another before they are used.
 */
#define MIN_HUGE_WINDOW (32 * FLASH_HUGE_PAGE_SIZE)

typedef struct Builder
{
	FlashDraft draft;
	FlashResources resources;
	FlashCopiedRows copied;
	FlashLayout layout;
	FlashWriteBehind writer;
	uint64 passed_rows; /* in the current pass */
} Builder;

static void
begin_pass(void *argument, FlashPass pass)
{
	Builder *builder = argument;

	builder->passed_rows = 0;
	flash_report_pass(pass, 0, builder->copied.rows);
}

static void
leave_rows(void *argument, FlashPass pass, FlashWindow rows)
{
	Builder *builder = argument;
	size_t start = builder->layout.rows + rows.first * builder->layout.row_size;

	builder->passed_rows += rows.count;
	flash_report_pass(pass, Min(builder->passed_rows, builder->copied.rows), builder->copied.rows);
	if (pass == FLASH_PASS_FINISH)
		flash_write_finished_rows(&builder->writer, flash_window_end(rows));
	flash_drop_behind(&builder->draft.cache, start, start + rows.count * builder->layout.row_size);
}

/*
 * For a file that does not fit in the page cache.  That may have little more room than the build
 * was given, and must hold what is being read and written as well as a window.
 */
static void
spare_page_cache(Builder *builder, const FlashSegment *segment)
{
	builder->resources.memory /= 2;
	if (flash_window_size(segment, &builder->resources) < MIN_HUGE_WINDOW)
		(void) madvise(builder->draft.memory, builder->draft.mapped, MADV_NOHUGEPAGE);
}

/* Their place changes if VACUUM has removed rows since they were counted. */
static void
move_features(const Builder *builder)
{
	char *memory = builder->draft.memory;
	size_t from = builder->copied.features_start;
	size_t size = builder->copied.features.size;
	size_t to = builder->layout.features;
	size_t vacated = Min(size, Max(from, to) - Min(from, to));

	if (vacated == 0)
		return;
	memmove(memory + to, memory + from, size);
	memset(memory + (to < from ? from + size - vacated : from), 0, vacated);
}

static FlashDraftOutcome
build_structure(Builder *builder, Relation index, const FlashMeta *meta)
{
	FlashSegmentOptions options = flash_segment_options(meta);
	FlashSegmentHeader header =
		flash_plan_segment(&options, builder->copied.rows, builder->copied.features);
	FlashSegment segment = {.name = builder->draft.file.path};
	FlashDraftOutcome outcome;

	header.directories = builder->copied.directories;
	header.directories.has_tid_map = true;
	header.directories.checksum_seed = (uint32) builder->draft.file.created;
	builder->layout = flash_segment_layout(&header);
	outcome = flash_grow_draft(&builder->draft, builder->layout.size);
	if (outcome != FLASH_DRAFT_SUCCEEDED)
		return outcome;
	move_features(builder);
	if (ftruncate(builder->draft.descriptor, (off_t) builder->layout.size) != 0)
		return FLASH_DRAFT_FAILED;

	memcpy(builder->draft.memory, &header, sizeof(header));
	flash_segment_open(&segment, builder->draft.memory, builder->layout.size);
	if (builder->copied.null_pages != NULL)
		memcpy(segment.null_pages, builder->copied.null_pages,
			   header.directories.null_pages * sizeof(BlockNumber));
	if (builder->draft.cache.is_short)
		spare_page_cache(builder, &segment);
	builder->writer = (FlashWriteBehind){&segment, builder->draft.descriptor,
										 builder->draft.id.is_permanent && enableFsync,
										 builder->resources.threads};
	flash_segment_derive_observed(&segment, &builder->resources,
								  &(FlashObserver){begin_pass, leave_rows, builder});
	*(FlashOrigin *) segment.origin =
		flash_make_origin(index, meta, &builder->draft.file, builder->copied.newest);
	flash_write_remainder(&builder->writer);
	return FLASH_DRAFT_SUCCEEDED;
}

static void
release_builder(int code, Datum argument)
{
	Builder *builder = (Builder *) DatumGetPointer(argument);

	if (builder->copied.null_pages != NULL)
		flash_free(builder->copied.null_pages);
	flash_close_draft(&builder->draft);
}

static FlashDraftOutcome
write_segment(Builder *builder, Relation index, const FlashMeta *meta)
{
	FlashDraftOutcome outcome =
		flash_copy_rows(&builder->draft, index, meta, &builder->resources, &builder->copied);

	if (outcome == FLASH_DRAFT_SUCCEEDED)
		outcome = build_structure(builder, index, meta);
	if (outcome == FLASH_DRAFT_SUCCEEDED &&
		!flash_publish_segment(index, meta, &builder->draft.file, builder->draft.descriptor))
		outcome = FLASH_DRAFT_FAILED;
	return outcome;
}

static FlashDraftOutcome
build_one_segment(Relation index, const FlashMeta *meta, FlashSpan span)
{
	Builder *builder = palloc(sizeof(Builder));
	FlashDraftOutcome outcome;
	int cause;

	*builder = (Builder){{flash_image_id(index, meta), flash_new_segment_file(meta, span)},
						 flash_resources()};
	builder->draft.descriptor = flash_create_draft(&builder->draft.id, &builder->draft.file);
	if (builder->draft.descriptor < 0)
		return FLASH_DRAFT_FAILED;

	PG_ENSURE_ERROR_CLEANUP(release_builder, PointerGetDatum(builder));
	{
		outcome = write_segment(builder, index, meta);
		cause = errno;
	}
	PG_END_ENSURE_ERROR_CLEANUP(release_builder, PointerGetDatum(builder));

	release_builder(0, PointerGetDatum(builder));
	errno = cause;
	return outcome;
}

bool
flash_build_segment(Relation index, const FlashMeta *meta, FlashSpan span, int elevel)
{
	FlashSpan part = span;

	while (part.after < span.last)
	{
		switch (build_one_segment(index, meta, part))
		{
			case FLASH_DRAFT_SUCCEEDED:
				part = (FlashSpan){part.last, span.last};
				break;
			case FLASH_DRAFT_TOO_MANY_ROWS:
				part.last -= (part.last - part.after) / 2;
				break;
			case FLASH_DRAFT_OUT_OF_ROOM:
				ereport(
					elevel, errcode(ERRCODE_DISK_FULL),
					errmsg("no room for the image of index \"%s\"", RelationGetRelationName(index)),
					errdetail("Searches read the index's pages instead, which is slower."),
					errhint("Images stay within flash.max_image_size, and leave as much as "
							"max_wal_size of the disk free."));
				return false;
			case FLASH_DRAFT_OVER_TEMP_FILE_LIMIT:
				ereport(elevel, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("image of index \"%s\" would exceed temp_file_limit (%dkB)",
							   RelationGetRelationName(index), temp_file_limit),
						errdetail("Searches read the index's pages instead, which is slower."),
						errhint("The images of a session's temporary indexes count together."));
				return false;
			case FLASH_DRAFT_FAILED:
				ereport(elevel, errcode_for_file_access(),
						errmsg("could not write the image of index \"%s\": %m",
							   RelationGetRelationName(index)),
						errdetail("Searches read the index's pages instead, which is slower."));
				return false;
		}
	}
	return true;
}
