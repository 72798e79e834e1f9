/*
 * segment_build.c
 *	  Builds a segment file: copies the records of a span into it, and then has the core build the
 *	  search structure in place.
 *
 * The file's space is allocated before it is mapped, because a write to a mapping raises SIGBUS if
 * the disk is full.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "access/htup_details.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "core/build/derive.h"
#include "core/build/fault_in.h"
#include "core/segment/extreme_rows.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/gpu/device.h"
#include "pg/segments/build_progress.h"
#include "pg/segments/drop_behind.h"
#include "pg/segments/merge_blocks.h"
#include "pg/segments/origin.h"
#include "pg/segments/publish.h"
#include "pg/segments/reclaim.h"
#include "pg/segments/segment_build.h"
#include "pg/segments/write_behind.h"

/* Rows are buffered up to this size, and then those of one more page. */
#define WRITE_SIZE ((size_t) 4 << 20)

/* Threads copy the buffer in chunks of this size, because page faults take most of the time. */
#define TASK_SIZE ((size_t) 128 << 10)

/*
 * The most that is allocated between checks for interrupts.  If the file system cannot reserve
 * space, posix_fallocate() writes it, which is slow.
 */
#define MAX_ALLOCATION ((size_t) 64 << 20)

/* A worker must notice that it blocks others even while it reads pages with no row to copy. */
#define PAGES_PER_CHECK 64

/*
 * Rows are distributed in up to 16 streams, however small the windows are.  The kernel reads a huge
 * page ahead for each, and if those do not fit, they evict one another before they are used.
 */
#define MIN_HUGE_WINDOW (32 * FLASH_HUGE_PAGE_SIZE)

typedef enum Outcome
{
	SUCCEEDED,
	TOO_MANY_ROWS,
	OUT_OF_ROOM,
	OVER_TEMP_FILE_LIMIT,
	FAILED /* see errno */
} Outcome;

typedef struct Builder
{
	FlashImageId id;
	FlashImageFile file;
	int descriptor;
	FlashResources resources;
	FlashLayout layout;
	FlashSegmentOptions options;
	size_t hash_size;
	bool keeps_features;

	FlashPageVersion newest;
	uint32 rows;
	FlashFeatureTotals features;
	FlashDirectories directories;
	BlockNumber *null_pages; /* has room for all pages of the span, once one has a NULL */
	BlockNumber pages;
	char *buffer;
	size_t buffered;
	size_t written; /* where the buffer belongs in the file */

	char *memory; /* maps more than the file holds so far */
	size_t mapped;
	size_t allocated;
	FlashRoom room;		 /* the limit on the size of the whole file */
	size_t recheck_size; /* the size at which to compute 'room' again, as others write too */

	FlashDropBehind cache;
	FlashWriteBehind writer;
	uint64 passed_rows; /* in the current pass */
} Builder;

static void
note_null_page(Builder *builder, BlockNumber block)
{
	uint32 *count = &builder->directories.null_pages;

	if (*count == 0)
		builder->null_pages = flash_alloc(builder->pages * sizeof(BlockNumber));
	if (*count == 0 || builder->null_pages[*count - 1] != block)
		builder->null_pages[(*count)++] = block;
}

/* Features go straight to the file, which has room for them already. */
static void
copy_value(Builder *builder, const FlashSlot *slot, FlashRow *row)
{
	if (builder->keeps_features)
	{
		char *place = builder->memory + builder->layout.features + builder->features.size;

		row->features = flash_count_features(&builder->features, slot->features);
		memcpy(place, slot->features, flash_features_size(slot->features));
		memcpy(flash_row_hash(row), slot->features, sizeof(FlashFeatures));
	}
	else if (slot->features != NULL)
		flash_hash_from_features(&builder->options.shape, slot->features, flash_row_hash(row));
	else
		memcpy(flash_row_hash(row), slot->hash, builder->hash_size);
}

static void
buffer_rows(void *argument, const FlashSlot *slots, int count)
{
	Builder *builder = argument;

	for (int i = 0; i < count; i++)
	{
		FlashRow *row = (FlashRow *) (builder->buffer + builder->buffered);

		if (slots[i].hash == NULL)
		{
			note_null_page(builder, flash_slot_block(slots[i].number));
			continue;
		}
		builder->directories.extreme_rows += flash_is_extreme_norm(slots[i].hash->norm);
		row->slot = slots[i].number;
		memcpy(row->heap_tid, &slots[i].record->heap_tid, sizeof(row->heap_tid));
		copy_value(builder, &slots[i], row);
		if (builder->options.columns > 0)
		{
			row->nulls = (uint16) slots[i].record->nulls;
			memcpy(flash_row_filter_keys(&builder->layout, row), slots[i].record->filter_keys,
				   builder->options.columns * sizeof(uint64));
		}
		builder->buffered += builder->layout.row_size;
		builder->rows++;
	}
}

/* Makes the file at least this large, and maps it. */
static Outcome
grow_file(Builder *builder, size_t size)
{
	size_t mapped;
	void *memory;

	if (size > Min(builder->recheck_size, builder->room.bytes))
	{
		builder->room = flash_image_room(&builder->id, size - builder->allocated);
		builder->room.bytes += builder->allocated;
		builder->recheck_size = builder->allocated + MAX_ALLOCATION;
	}
	if (size > builder->room.bytes)
		return builder->room.limit == FLASH_LIMIT_TEMPORARY ? OVER_TEMP_FILE_LIMIT : OUT_OF_ROOM;

	/* Linux can cache a file in huge pages, if each lies within the file when first written. */
	if (size > FLASH_HUGE_PAGE_SIZE)
		size = Min(flash_round_up(size, FLASH_HUGE_PAGE_SIZE), builder->room.bytes);
	while (builder->allocated < size)
	{
		size_t more = Min(size - builder->allocated, MAX_ALLOCATION);

		flash_check_interrupts();
		errno = posix_fallocate(builder->descriptor, (off_t) builder->allocated, (off_t) more);
		if (errno == 0)
			builder->allocated += more;
		else if (errno != EINTR)
			return FAILED;
	}
	if (size <= builder->mapped)
		return SUCCEEDED;

	mapped = Max(size, 2 * builder->mapped);
	memory = builder->mapped > 0
				 ? mremap(builder->memory, builder->mapped, mapped, MREMAP_MAYMOVE)
				 : mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, builder->descriptor, 0);
	if (memory == MAP_FAILED)
		return FAILED;
	builder->memory = memory;
	builder->mapped = mapped;
	builder->cache.descriptor = builder->descriptor;
	builder->cache.memory = memory;

	/* Searches access the file at random.  Later mappings inherit the huge pages made here. */
	(void) madvise(memory, mapped, MADV_HUGEPAGE);
	return SUCCEEDED;
}

static void
write_chunk(void *argument, size_t task, int thread)
{
	const Builder *builder = argument;
	size_t start = task * TASK_SIZE;

	memcpy(builder->memory + builder->written + start, builder->buffer + start,
		   Min(TASK_SIZE, builder->buffered - start));
}

static Outcome
write_rows(Builder *builder)
{
	Outcome outcome = flash_fits_segment(&builder->options, builder->rows, &builder->features)
						  ? grow_file(builder, builder->written + builder->buffered)
						  : TOO_MANY_ROWS;

	if (outcome != SUCCEEDED)
		return outcome;
	flash_parallel_for(write_chunk, builder, flash_divide_up(builder->buffered, TASK_SIZE),
					   builder->resources.threads);
	builder->cache.filled = builder->written + builder->buffered;
	flash_drop_behind(&builder->cache, builder->written, builder->cache.filled);
	builder->written += builder->buffered;
	builder->buffered = 0;
	return SUCCEEDED;
}

static void
count_features(void *argument, const FlashSlot *slots, int count)
{
	FlashSegmentHeader *totals = argument;

	for (int i = 0; i < count; i++)
	{
		if (slots[i].features == NULL)
			continue;
		totals->rows += totals->rows < PG_UINT32_MAX;
		(void) flash_count_features(&totals->features, slots[i].features);
	}
}

/*
 * The features follow parts whose sizes depend on all rows, so a first pass counts those.  A span
 * can only lose records, so the copy needs no more room than that.
 */
static Outcome
make_room_for_features(Builder *builder, const FlashReader *reader, const FlashBlockList *blocks)
{
	FlashSegmentHeader header = {0};

	for (BlockNumber i = 0; i < blocks->count; i++)
	{
		flash_visit_block(reader, flash_nth_block(blocks, i), count_features, &header);
		if (i % PAGES_PER_CHECK == 0)
			flash_check_interrupts();
	}
	if (!flash_fits_segment(&builder->options, header.rows, &header.features))
		return TOO_MANY_ROWS;

	header = flash_plan_segment(&builder->options, header.rows, header.features);
	builder->layout = flash_segment_layout(&header);
	return grow_file(builder, builder->layout.device_size);
}

/* Their place changes if VACUUM has removed rows since they were counted. */
static void
move_features(const Builder *builder, size_t from)
{
	size_t size = builder->features.size;
	size_t to = builder->layout.features;
	size_t vacated = Min(size, Max(from, to) - Min(from, to));

	if (vacated == 0)
		return;
	memmove(builder->memory + to, builder->memory + from, size);
	memset(builder->memory + (to < from ? from + size - vacated : from), 0, vacated);
}

static Outcome
copy_rows(Builder *builder, Relation index, const FlashMeta *meta)
{
	FlashReader reader = flash_reader(index, meta, builder->file.span);
	FlashBlockList blocks = flash_merge_blocks(index, builder->file.span);
	FlashSegmentHeader empty = {.shape = meta->shape, .columns = meta->columns};
	size_t most = Min(WRITE_SIZE, builder->resources.memory / 4);
	size_t page_size;
	Outcome outcome = SUCCEEDED;

	/* Like a sequential scan, leave the shared buffers to others if the pages would fill many. */
	if (blocks.count > (BlockNumber) NBuffers / 4)
		reader.strategy = GetAccessStrategy(BAS_BULKREAD);
	reader.newest = &builder->newest;
	builder->layout = flash_segment_layout(&empty);
	builder->hash_size = flash_hash_size(&meta->shape);
	builder->pages = blocks.count;
	builder->written = builder->layout.rows;
	page_size = flash_most_records_per_page(meta) * builder->layout.row_size;
	builder->buffer = palloc0(Min(most, blocks.count * page_size) + page_size);

	if (builder->keeps_features)
		outcome = make_room_for_features(builder, &reader, &blocks);
	reader.wants_features = true;
	for (BlockNumber i = 0; i < blocks.count && outcome == SUCCEEDED; i++)
	{
		flash_visit_block(&reader, flash_nth_block(&blocks, i), buffer_rows, builder);
		if (builder->buffered >= most || i == blocks.count - 1)
		{
			outcome = write_rows(builder);
			flash_report_copy(i + 1, blocks.count);
		}
		else if (i % PAGES_PER_CHECK == 0)
			flash_check_interrupts();
	}
	pfree(builder->buffer);
	FreeAccessStrategy(reader.strategy);
	return outcome;
}

static void
begin_pass(void *argument, FlashPass pass)
{
	Builder *builder = argument;

	builder->passed_rows = 0;
	flash_report_pass(pass, 0, builder->rows);
}

static void
leave_rows(void *argument, FlashPass pass, FlashWindow rows)
{
	Builder *builder = argument;
	size_t start = builder->layout.rows + rows.first * builder->layout.row_size;

	builder->passed_rows += rows.count;
	flash_report_pass(pass, Min(builder->passed_rows, builder->rows), builder->rows);
	if (pass == FLASH_PASS_FINISH)
		flash_write_finished_rows(&builder->writer, flash_window_end(rows));
	flash_drop_behind(&builder->cache, start, start + rows.count * builder->layout.row_size);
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
		(void) madvise(builder->memory, builder->mapped, MADV_NOHUGEPAGE);
}

static Outcome
build_structure(Builder *builder, Relation index, const FlashMeta *meta)
{
	FlashSegmentHeader header =
		flash_plan_segment(&builder->options, builder->rows, builder->features);
	size_t features_start = builder->layout.features;
	FlashSegment segment = {.name = builder->file.path};
	Outcome outcome;

	header.directories = builder->directories;
	header.directories.has_tid_map = true;
	header.directories.checksum_seed = (uint32) builder->file.created;
	builder->layout = flash_segment_layout(&header);
	outcome = grow_file(builder, builder->layout.size);
	if (outcome != SUCCEEDED)
		return outcome;
	move_features(builder, features_start);
	if (ftruncate(builder->descriptor, (off_t) builder->layout.size) != 0)
		return FAILED;

	memcpy(builder->memory, &header, sizeof(header));
	flash_segment_open(&segment, builder->memory, builder->layout.size);
	if (builder->null_pages != NULL)
		memcpy(segment.null_pages, builder->null_pages,
			   header.directories.null_pages * sizeof(BlockNumber));
	if (builder->cache.is_short)
		spare_page_cache(builder, &segment);
	builder->writer =
		(FlashWriteBehind){&segment, builder->descriptor, builder->id.is_permanent && enableFsync,
						   builder->resources.threads};
	flash_segment_derive_observed(&segment, &builder->resources,
								  &(FlashObserver){begin_pass, leave_rows, builder});
	*(FlashOrigin *) segment.origin =
		flash_make_origin(index, meta, &builder->file, builder->newest);
	flash_write_remainder(&builder->writer);
	return SUCCEEDED;
}

/* Also removes the temporary file, unless it has been renamed. */
static void
release_builder(int code, Datum argument)
{
	Builder *builder = (Builder *) DatumGetPointer(argument);

	if (builder->mapped > 0)
		munmap(builder->memory, builder->mapped);
	if (builder->null_pages != NULL)
		flash_free(builder->null_pages);
	CloseTransientFile(builder->descriptor);
	unlink(builder->file.path);
}

static Outcome
write_segment(Builder *builder, Relation index, const FlashMeta *meta)
{
	Outcome outcome = copy_rows(builder, index, meta);

	if (outcome == SUCCEEDED)
		outcome = build_structure(builder, index, meta);
	if (outcome == SUCCEEDED &&
		!flash_publish_segment(index, meta, &builder->file, builder->descriptor))
		outcome = FAILED;
	return outcome;
}

static Outcome
build_one_segment(Relation index, const FlashMeta *meta, FlashSpan span)
{
	Builder *builder = palloc(sizeof(Builder));
	Outcome outcome;
	int cause;

	*builder = (Builder){flash_image_id(index, meta), flash_new_segment_file(meta, span),
						 .resources = flash_resources(), .options = flash_segment_options(meta),
						 .keeps_features = meta->keeps_features};
	builder->descriptor = flash_create_draft(&builder->id, &builder->file);
	if (builder->descriptor < 0)
		return FAILED;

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
			case SUCCEEDED:
				part = (FlashSpan){part.last, span.last};
				break;
			case TOO_MANY_ROWS:
				part.last -= (part.last - part.after) / 2;
				break;
			case OUT_OF_ROOM:
				ereport(
					elevel, errcode(ERRCODE_DISK_FULL),
					errmsg("no room for the image of index \"%s\"", RelationGetRelationName(index)),
					errdetail("Searches read the index's pages instead, which is slower."),
					errhint("Images stay within flash.max_image_size, and leave as much as "
							"max_wal_size of the disk free."));
				return false;
			case OVER_TEMP_FILE_LIMIT:
				ereport(elevel, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("image of index \"%s\" would exceed temp_file_limit (%dkB)",
							   RelationGetRelationName(index), temp_file_limit),
						errdetail("Searches read the index's pages instead, which is slower."),
						errhint("The images of a session's temporary indexes count together."));
				return false;
			case FAILED:
				ereport(elevel, errcode_for_file_access(),
						errmsg("could not write the image of index \"%s\": %m",
							   RelationGetRelationName(index)),
						errdetail("Searches read the index's pages instead, which is slower."));
				return false;
		}
	}
	return true;
}
