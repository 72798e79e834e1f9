/*
 * segment_build.c
 *	  Copies a span's records to a file, and has the core derive the rest of a segment in place.
 *
 * The file's space is allocated before it is mapped: a write to a mapping that finds the disk full
 * would raise SIGBUS.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "access/htup_details.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "core/build/derive.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/gpu/device.h"
#include "pg/segments/segment_build.h"
#include "pg/segments/store.h"
#include "pg/segments/sweeper.h"

/* Rows are written when up to this many bytes are waiting.  A page adds under twice its size. */
#define WRITE_SIZE ((size_t) 4 << 20)
#define PAGE_ROWS_SIZE ((size_t) 2 * BLCKSZ)

/* Threads share that, for most of its time goes to the faults that give the file its pages. */
#define TASK_SIZE ((size_t) 128 << 10)

/* Where a file system cannot reserve space, the C library writes it, which takes a while. */
#define MAX_ALLOCATION ((size_t) 64 << 20)

/* Linux can keep a file in pages of this size, if they lie wholly in it when they are written. */
#define HUGE_PAGE_SIZE ((size_t) 2 << 20)

/* A worker has to give way even while it reads pages that have no record of its span. */
#define PAGES_PER_CHECK 64

typedef enum Outcome
{
	SUCCEEDED,
	TOO_MANY_ROWS,
	OUT_OF_ROOM,
	OVER_TEMP_FILE_LIMIT,
	FAILED /* see errno */
} Outcome;

typedef struct Draft
{
	FlashImageId id;
	FlashSegmentFile file;
	int descriptor;
	FlashResources resources;
	FlashLayout layout;
	size_t hash_size;
	uint32 columns;

	uint32 rows;
	char *buffer;
	size_t buffered;
	size_t written; /* where the buffer belongs in the file */

	char *memory; /* maps more than the file holds so far */
	size_t mapped;
	size_t allocated;
	FlashRoom room; /* for the whole file */
	size_t look_at; /* the size above which that is worked out again, for others write too */
} Draft;

static void
buffer_rows(void *argument, const FlashSlot *slots, int count)
{
	Draft *draft = argument;

	for (int i = 0; i < count; i++)
	{
		FlashRow *row = (FlashRow *) (draft->buffer + draft->buffered);

		if (slots[i].hash == NULL)
			continue;
		row->slot = slots[i].number;
		memcpy(row->heap_tid, &slots[i].record->heap_tid, sizeof(row->heap_tid));
		memcpy(flash_row_hash(row), slots[i].hash, draft->hash_size);
		if (draft->columns > 0)
		{
			row->nulls = slots[i].record->nulls;
			memcpy(flash_row_filter_keys(&draft->layout, row), slots[i].record->filter_keys,
				   draft->columns * sizeof(uint64));
		}
		draft->buffered += draft->layout.row_size;
		draft->rows++;
	}
}

/* Makes the file at least this large, and maps it. */
static Outcome
grow_file(Draft *draft, size_t size)
{
	size_t mapped;
	void *memory;

	if (size > draft->look_at)
	{
		draft->room = flash_image_room(&draft->id);
		draft->room.bytes += draft->allocated;
		draft->look_at = draft->allocated + MAX_ALLOCATION;
	}
	if (size > draft->room.bytes)
		return draft->room.limit == FLASH_LIMIT_TEMPORARY ? OVER_TEMP_FILE_LIMIT : OUT_OF_ROOM;
	if (size > HUGE_PAGE_SIZE)
		size = Min(flash_round_up(size, HUGE_PAGE_SIZE), draft->room.bytes);
	while (draft->allocated < size)
	{
		size_t more = Min(size - draft->allocated, MAX_ALLOCATION);

		flash_check_interrupts();
		errno = posix_fallocate(draft->descriptor, (off_t) draft->allocated, (off_t) more);
		if (errno == 0)
			draft->allocated += more;
		else if (errno != EINTR)
			return FAILED;
	}
	if (size <= draft->mapped)
		return SUCCEEDED;

	mapped = Max(size, 2 * draft->mapped);
	memory = draft->mapped > 0
				 ? mremap(draft->memory, draft->mapped, mapped, MREMAP_MAYMOVE)
				 : mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, draft->descriptor, 0);
	if (memory == MAP_FAILED)
		return FAILED;
	draft->memory = memory;
	draft->mapped = mapped;

	/* Searches jump about in the file.  Whoever maps it later gets the pages that are made here. */
	(void) madvise(memory, mapped, MADV_HUGEPAGE);
	return SUCCEEDED;
}

static void
write_some(void *argument, size_t task, int thread)
{
	const Draft *draft = argument;
	size_t start = task * TASK_SIZE;

	memcpy(draft->memory + draft->written + start, draft->buffer + start,
		   Min(TASK_SIZE, draft->buffered - start));
}

static Outcome
write_rows(Draft *draft)
{
	Outcome outcome = draft->rows > FLASH_MAX_SEGMENT_ROWS
						  ? TOO_MANY_ROWS
						  : grow_file(draft, draft->written + draft->buffered);

	if (outcome == SUCCEEDED)
		flash_parallel_for(write_some, draft, flash_divide_up(draft->buffered, TASK_SIZE),
						   draft->resources.threads);
	draft->written += draft->buffered;
	draft->buffered = 0;
	return outcome;
}

static Outcome
copy_rows(Draft *draft, Relation index, const FlashMeta *meta)
{
	FlashReader reader = flash_reader(index, meta, draft->file.span);
	FlashBlockList blocks = flash_span_blocks(index, draft->file.span);
	FlashSegmentHeader empty = {.shape = meta->shape, .columns = meta->columns};
	size_t most = Min(WRITE_SIZE, draft->resources.memory / 4);
	Outcome outcome = SUCCEEDED;

	draft->layout = flash_segment_layout(&empty);
	draft->hash_size = flash_hash_size(&meta->shape);
	draft->columns = meta->columns;
	draft->written = draft->layout.rows;
	draft->buffer = palloc0(Min(most, blocks.count * PAGE_ROWS_SIZE) + PAGE_ROWS_SIZE);

	for (BlockNumber i = 0; i < blocks.count && outcome == SUCCEEDED; i++)
	{
		flash_visit_block(&reader, flash_nth_block(&blocks, i), buffer_rows, draft);
		if (draft->buffered >= most || i == blocks.count - 1)
			outcome = write_rows(draft);
		else if (i % PAGES_PER_CHECK == 0)
			flash_check_interrupts();
	}
	pfree(draft->buffer);
	return outcome;
}

static Outcome
derive_rest(Draft *draft, const FlashMeta *meta)
{
	FlashSegmentOptions recipe = flash_meta_recipe(meta);
	FlashSegmentHeader header = flash_segment_header(&recipe, draft->rows);
	FlashSegment segment = {.name = draft->file.path};
	Outcome outcome;

	draft->layout = flash_segment_layout(&header);
	outcome = grow_file(draft, draft->layout.size);
	if (outcome != SUCCEEDED)
		return outcome;
	if (ftruncate(draft->descriptor, (off_t) draft->layout.size) != 0)
		return FAILED;

	memcpy(draft->memory, &header, sizeof(header));
	flash_segment_open(&segment, draft->memory, draft->layout.size);
	flash_segment_derive(&segment, &draft->resources);
	return SUCCEEDED;
}

/* Once the draft is published, there is no file of its name to remove. */
static void
discard_draft(int code, Datum argument)
{
	Draft *draft = (Draft *) DatumGetPointer(argument);

	if (draft->mapped > 0)
		munmap(draft->memory, draft->mapped);
	CloseTransientFile(draft->descriptor);
	unlink(draft->file.path);
}

static Outcome
complete_draft(Draft *draft, Relation index, const FlashMeta *meta)
{
	Outcome outcome = copy_rows(draft, index, meta);

	if (outcome == SUCCEEDED)
		outcome = derive_rest(draft, meta);
	if (outcome == SUCCEEDED && !flash_publish_segment(&draft->id, &draft->file))
		outcome = FAILED;
	return outcome;
}

static Outcome
fold_span(Relation index, const FlashMeta *meta, FlashSpan span)
{
	Draft *draft = palloc(sizeof(Draft));
	Outcome outcome;
	int cause;

	*draft =
		(Draft){flash_image_id(index, meta), {span, meta->removed}, .resources = flash_resources()};
	draft->descriptor = flash_create_segment_file(&draft->id, draft->file.path);
	cause = errno;

	/* However the fold ends, the image has a directory now. */
	flash_need_sweeper();
	errno = cause;
	if (draft->descriptor < 0)
		return FAILED;

	PG_ENSURE_ERROR_CLEANUP(discard_draft, PointerGetDatum(draft));
	{
		outcome = complete_draft(draft, index, meta);
		cause = errno;
	}
	PG_END_ENSURE_ERROR_CLEANUP(discard_draft, PointerGetDatum(draft));

	discard_draft(0, PointerGetDatum(draft));
	errno = cause;
	return outcome;
}

bool
flash_build_segment(Relation index, const FlashMeta *meta, FlashSpan span, int elevel)
{
	FlashSpan part = span;

	while (part.after < span.last)
	{
		switch (fold_span(index, meta, part))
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
