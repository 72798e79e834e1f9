/*
 * check_image.c
 *	  Compares an image's segments with the records of their spans.
 *
 * A span can only lose records, so each of its records must be among the segment's rows, or on one
 * of its NULL pages.  The rest of a segment depends on its rows and their features alone, so it is
 * built again in a temporary file, and compared byte for byte.  The checksums come last, since they
 * cannot say what is wrong.
 *
 * The files are mapped afresh, because flash_map_image() would remove a damaged one.  One that
 * fails while it is read gives zeros from then on, so nothing but that failure is reported of it.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "storage/fd.h"
#include "utils/memutils.h"

#include "core/build/derive.h"
#include "core/segment/checksum.h"
#include "core/segment/extreme_rows.h"
#include "core/util/host.h"
#include "pg/common/settings.h"
#include "pg/diagnostics/check.h"
#include "pg/gpu/device.h"
#include "pg/segments/deletion_file.h"
#include "pg/segments/origin.h"
#include "pg/segments/sigbus.h"

#define WRITE_SIZE (1 << 20)

/* A mapping that lasts as long as the memory context that it was made in. */
typedef struct Mapping
{
	MemoryContextCallback callback;
	void *memory;
	size_t size;
	FlashGuard *guard; /* or NULL */
} Mapping;

typedef struct SegmentCheck
{
	FlashCheck *check;
	int number;
	FlashSpan span;
	FlashSegmentOptions options; /* the index's when it was listed, before any turn to LSH tables */
	FlashSegment segment;
	FlashVerifier verifier;

	/* The same segment with another verifier, for which a wrong checksum is no damage. */
	FlashSegment guarded;
	FlashVerifier guard_verifier;
	bool has_failed;

	uint32 *deleted; /* a bit for each row, or NULL */
	uint32 *order;	 /* its row numbers, sorted by slot */
	uint32 next;	 /* the position in that order that the pass has reached */
	uint32 next_null_page;
	bool has_features; /* whether it has some, and each row leads to features that can be read */
	bool is_sound;	   /* whether its rows are valid enough to rebuild the rest from */
} SegmentCheck;

/* Returns false if a read of the file has failed, and reports that the first time. */
static bool
check_reads(SegmentCheck *segment)
{
	if (!segment->has_failed && flash_is_damaged(&segment->guarded))
	{
		segment->has_failed = true;
		segment->is_sound = false;
		flash_check_report(segment->check, (FlashSite){"image", segment->number},
						   "the file was truncated, or could not be read, during the check");
	}
	return !segment->has_failed;
}

static void
report(SegmentCheck *segment, uint64 slot, const char *problem)
{
	segment->is_sound = false;
	if (check_reads(segment))
		flash_check_report(segment->check, (FlashSite){"image", segment->number, slot}, "%s",
						   problem);
}

static void
unmap(void *argument)
{
	Mapping *mapping = argument;

	if (mapping->guard != NULL)
		flash_guard_end(mapping->guard);
	munmap(mapping->memory, mapping->size);
}

static Mapping *
map_file(int file, const char *path, size_t size, int protection)
{
	Mapping *mapping = palloc(sizeof(Mapping));

	*mapping = (Mapping){{unmap, mapping}, mmap(NULL, size, protection, MAP_SHARED, file, 0), size};
	if (mapping->memory == MAP_FAILED)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not map file \"%s\": %m", path));
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &mapping->callback);
	return mapping;
}

/* Returns false if the file has been replaced, or if it has reported that it is no segment. */
static bool
open_segment(SegmentCheck *segment, const char *path)
{
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	struct stat status;
	Mapping *mapping;

	if (file < 0 && errno == ENOENT)
		return false;
	if (file < 0 || fstat(file, &status) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));
	mapping = map_file(file, path, Max(status.st_size, 1), PROT_READ);
	CloseTransientFile(file);

	mapping->guard = flash_guard_begin(mapping->memory, mapping->size);
	if (!flash_segment_open(&segment->segment, mapping->memory, status.st_size))
	{
		report(segment, 0, "the file is not a whole segment");
		return false;
	}
	segment->guarded = segment->segment;
	segment->guarded.verifier = &segment->guard_verifier;
	flash_guard_segment(mapping->guard, &segment->guarded);
	return true;
}

/*
 * Whether the file is intact, but belongs to a history that this server has not been through.  That
 * is no damage, and no search will use it.
 */
static bool
is_foreign(SegmentCheck *check, const FlashImageFile *file)
{
	FlashSegment *segment = &check->segment;

	check->verifier.verified = palloc0(flash_verifier_size(segment));
	segment->verifier = &check->verifier;
	return segment->header->directories.has_tid_map &&
		   flash_verify(segment, segment->origin, FLASH_ORIGIN_SIZE) &&
		   flash_origin_fault(check->check->index, &check->check->meta, file, segment->origin) &&
		   check_reads(check);
}

/* A file of deletions that cannot be trusted is discarded here, as it is by any reader. */
static void
read_deletions(SegmentCheck *segment, FlashImageFile *file)
{
	uint32 rows = segment->segment.header->rows;
	FlashDeletions deletions = {0};

	if (file == NULL)
		return;
	segment->deleted = palloc0(flash_bitmap_size(rows));
	flash_read_deletions(segment->check->index, &segment->check->meta, file, rows, &deletions);
	if (deletions.bitmap != NULL)
		memcpy(segment->deleted, deletions.bitmap, flash_bitmap_size(rows));
	flash_free_deletions(&deletions);
}

/* The header from which the segment should have been derived, given the counts that it has. */
static FlashSegmentHeader
planned_header(const SegmentCheck *segment)
{
	const FlashSegmentHeader *header = segment->segment.header;
	FlashSegmentHeader planned =
		flash_plan_segment(&segment->options, header->rows, header->features);

	planned.directories = header->directories;
	planned.directories.has_tid_map = true;
	return planned;
}

static bool
has_planned_header(const SegmentCheck *segment)
{
	const FlashSegmentHeader *header = segment->segment.header;
	FlashSegmentHeader planned = planned_header(segment);

	return flash_has_same_plan(header, &planned) &&
		   flash_has_features(header) == (segment->check->meta.keeps_features && header->rows > 0);
}

static uint64
nth_slot(const SegmentCheck *segment, uint32 n)
{
	return flash_segment_row(&segment->segment, segment->order[n])->slot;
}

static int
compare_slots(const void *a, const void *b, void *segment)
{
	uint64 left = flash_segment_row(segment, *(const uint32 *) a)->slot;
	uint64 right = flash_segment_row(segment, *(const uint32 *) b)->slot;

	return (left > right) - (left < right);
}

/* Checks what must hold for every row, even one whose record VACUUM has removed. */
static void
check_rows(SegmentCheck *segment)
{
	bool has_codes = !flash_has_only_features(segment->segment.header);
	uint32 extreme_rows = 0;

	for (uint32 n = 0; n < segment->segment.header->rows; n++)
	{
		const FlashHash *hash =
			flash_row_hash(flash_segment_row(&segment->segment, segment->order[n]));
		uint64 slot = nth_slot(segment, n);

		CHECK_FOR_INTERRUPTS();
		if (slot <= flash_slot_number(FLASH_META_BLOCK + 1, InvalidOffsetNumber) ||
			slot >= flash_slot_number(segment->check->meta.blocks, InvalidOffsetNumber) ||
			flash_slot_offset(slot) == InvalidOffsetNumber)
			report(segment, slot, "a row has a slot that does not exist");
		else if (n > 0 && slot == nth_slot(segment, n - 1))
			report(segment, slot, "two rows have the same slot");
		else if (!isfinite(hash->norm) ||
				 (has_codes && (!isfinite(hash->scale) || !isfinite(hash->error))))
			report(segment, slot, "a row's hash is not finite");
		extreme_rows += flash_is_extreme_norm(hash->norm);
	}
	if (segment->is_sound && extreme_rows != segment->segment.header->directories.extreme_rows)
		report(segment, 0, "its number of extreme norms does not follow from its rows");
}

/* Adds a row's features to the totals of the rows before it.  Returns a fault or NULL. */
static const char *
features_fault(const FlashSegment *segment, uint32 number, FlashFeatureTotals *totals)
{
	const FlashSegmentHeader *header = segment->header;
	const FlashRow *row = flash_segment_row(segment, number);
	const FlashFeatures *features;

	if (row->features != totals->size / FLASH_FEATURES_ALIGNMENT ||
		totals->size + sizeof(FlashFeatures) > header->features.size)
		return "a row's features are not where those of the row before it end";

	features = flash_segment_features(segment, number);
	(void) flash_count_features(totals, features);
	if (!flash_features_are_valid(&header->shape, features) || totals->size > header->features.size)
		return "a row's features are malformed";
	if (memcmp(flash_row_hash(row), features,
			   flash_has_only_features(header) ? sizeof(FlashFeatures) : sizeof(features->norm)) !=
		0)
		return "a row's hash does not agree with its features";
	return NULL;
}

/* The features are in the order of their rows' slots.  Returns whether they can be read. */
static bool
check_features(SegmentCheck *segment)
{
	const FlashSegmentHeader *header = segment->segment.header;
	FlashFeatureTotals totals = {0};

	for (uint32 n = 0; n < header->rows; n++)
	{
		const char *fault = features_fault(&segment->segment, segment->order[n], &totals);

		CHECK_FOR_INTERRUPTS();
		if (fault != NULL)
		{
			report(segment, nth_slot(segment, n), fault);
			return false;
		}
	}
	if (memcmp(&totals, &header->features, sizeof(totals)) != 0)
		report(segment, 0, "its counts of features do not follow from its rows");
	return true;
}

static void
check_null_pages(SegmentCheck *segment)
{
	BlockNumber previous = FLASH_META_BLOCK;

	for (uint32 i = 0; i < segment->segment.header->directories.null_pages; i++)
	{
		BlockNumber block = segment->segment.null_pages[i];

		if (block <= previous || block >= segment->check->meta.blocks)
		{
			report(segment, 0, "its NULL pages are not ascending pages of the index");
			return;
		}
		previous = block;
	}
}

List *
flash_image_check_begin(FlashCheck *check)
{
	FlashImageId id = flash_image_id(check->index, &check->meta);
	List *all_files = flash_list_files(&id);
	List *files = flash_choose_segments(&id, all_files);
	List *segments = NIL;
	ListCell *cell;

	/* Read the metapage after the listing, so that no listed segment is newer than it. */
	check->meta = flash_read_meta(check->index);

	foreach (cell, files)
	{
		const FlashImageFile *file = lfirst(cell);
		SegmentCheck *segment = palloc(sizeof(SegmentCheck));
		uint32 rows;

		*segment = (SegmentCheck){check, foreach_current_index(cell) + 1, file->span,
								  flash_segment_options(&check->meta), .is_sound = true};
		if (!open_segment(segment, file->path) || is_foreign(segment, file))
			continue;
		if (file->span.last >= check->meta.sequence)
			report(segment, 0, "its span does not end before the open page");
		if (!has_planned_header(segment))
		{
			report(segment, 0, "its header does not follow from the metapage");
			continue;
		}

		rows = segment->segment.header->rows;
		segment->order = flash_alloc(rows * sizeof(uint32));
		for (uint32 row = 0; row < rows; row++)
			segment->order[row] = row;
		qsort_interruptible(segment->order, rows, sizeof(uint32), compare_slots, &segment->segment);
		check_rows(segment);
		segment->has_features =
			flash_has_features(segment->segment.header) && check_features(segment);
		check_null_pages(segment);
		read_deletions(segment, flash_choose_deletions(file, all_files));
		segments = lappend(segments, segment);
	}
	return segments;
}

/* The pass reads the pages in ascending order. */
static bool
is_null_page(SegmentCheck *segment, BlockNumber block)
{
	const BlockNumber *pages = segment->segment.null_pages;
	uint32 count = segment->segment.header->directories.null_pages;

	while (segment->next_null_page < count && pages[segment->next_null_page] < block)
		segment->next_null_page++;
	return segment->next_null_page < count && pages[segment->next_null_page] == block;
}

static bool
has_same_features(const FlashFeatures *features, const FlashSlot *slot)
{
	size_t size = flash_features_size(features);

	return slot->features != NULL && flash_features_size(slot->features) == size &&
		   memcmp(features, slot->features, size) == 0;
}

/* For a segment without features, though the record may have them. */
static bool
has_same_hash(const FlashShape *shape, const FlashHash *hash, const FlashSlot *slot)
{
	PGAlignedBlock space;
	const FlashHash *expected = slot->hash;

	if (slot->features != NULL)
	{
		flash_hash_from_features(shape, slot->features, (FlashHash *) space.data);
		expected = (FlashHash *) space.data;
	}
	return expected != NULL && memcmp(hash, expected, flash_hash_size(shape)) == 0;
}

static void
compare_value(SegmentCheck *segment, uint32 number, const FlashSlot *slot)
{
	const FlashSegment *found = &segment->segment;

	if (segment->has_features && !has_same_features(flash_segment_features(found, number), slot))
		report(segment, slot->number, "a row's features are not its record's");
	if (!flash_has_features(found->header) &&
		!has_same_hash(&found->header->shape, flash_segment_hash(found, number), slot))
		report(segment, slot->number, "a row's hash is not its record's");
}

static void
compare_record(SegmentCheck *segment, const FlashSlot *slot)
{
	const FlashSegmentHeader *header = segment->segment.header;
	const FlashRow *row;
	uint32 number;

	while (segment->next < header->rows && nth_slot(segment, segment->next) < slot->number)
		segment->next++;
	if (segment->next == header->rows || nth_slot(segment, segment->next) != slot->number)
	{
		if (slot->hash != NULL)
			report(segment, slot->number, "it has no row for the record");
		else if (!is_null_page(segment, flash_slot_block(slot->number)))
			report(segment, slot->number, "it does not list the page of a NULL value");
		return;
	}

	number = segment->order[segment->next];
	row = flash_segment_row(&segment->segment, number);
	if (segment->deleted != NULL && (segment->deleted[number / 32] >> number % 32 & 1) != 0)
		report(segment, slot->number, "a row that has its record is marked as deleted");
	compare_value(segment, number, slot);
	if (memcmp(row->heap_tid, &slot->record->heap_tid, sizeof(row->heap_tid)) != 0)
		report(segment, slot->number, "a row's TID is not its record's");
	if (header->columns > 0 &&
		(row->nulls != slot->record->nulls ||
		 memcmp(flash_row_filter_keys(&segment->segment.layout, row), slot->record->filter_keys,
				header->columns * sizeof(uint64)) != 0))
		report(segment, slot->number, "a row's labels are not its record's");
}

void
flash_image_check_add(List *segments, const FlashSlot *slot)
{
	uint64 sequence = flash_record_sequence(slot->record);
	ListCell *cell;

	/* A segment has such a row only if it was built while the parts were there. */
	if (flash_slot_lacks_parts(slot))
		return;

	foreach (cell, segments)
	{
		SegmentCheck *segment = lfirst(cell);

		if (sequence > segment->span.after && sequence <= segment->span.last)
			compare_record(segment, slot);
	}
}

/* The zeros are written, so that temp_file_limit holds, and a full disk is an error here. */
static void *
map_scratch(size_t size)
{
	File file = OpenTemporaryFile(false);
	char *zeros = palloc0(WRITE_SIZE);
	void *memory;

	for (size_t written = 0; written < size; written += WRITE_SIZE)
	{
		CHECK_FOR_INTERRUPTS();
		if (FileWrite(file, zeros, WRITE_SIZE, (off_t) written, WAIT_EVENT_BUFFILE_WRITE) !=
			WRITE_SIZE)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", FilePathName(file)));
	}
	memory =
		map_file(FileGetRawDesc(file), FilePathName(file), size, PROT_READ | PROT_WRITE)->memory;
	FileClose(file);
	return memory;
}

static void
compare_parts(SegmentCheck *segment, const char *derived)
{
	const FlashLayout *layout = &segment->segment.layout;
	const char *found = (const char *) segment->segment.header;
	const struct
	{
		size_t end;
		const char *problem;
	} parts[] = {
		{layout->rows, "its header does not follow from its rows"},
		{layout->mean, segment->has_features
						   ? "its rows' order or hashes do not follow from their features"
						   : "its rows are not in the order of their cells"},
		{layout->blocks, "its cells do not follow from its rows"},
		{layout->reservoirs, "its signatures do not follow from its rows"},
		{layout->lists, "its tables do not follow from its rows"},
		{layout->postings, "its lists do not follow from its rows"},
		{layout->norm_ranges, "its postings do not follow from its rows"},
		{layout->columns, "its ranges of norms do not follow from its rows"},
		{layout->tid_starts, "its filter columns do not follow from its rows"},
		{layout->extreme_rows, "its TID map does not follow from its rows"},
		{layout->null_pages, "its list of extreme norms does not follow from its rows"},
	};

	for (size_t i = 0, start = 0; i < lengthof(parts); start = parts[i++].end)
	{
		CHECK_FOR_INTERRUPTS();
		if (memcmp(found + start, derived + start, parts[i].end - start) != 0)
			report(segment, 0, parts[i].problem);
	}
}

/* Like the original build, this starts from the rows in the order of their slots. */
static void
derive_again(SegmentCheck *segment)
{
	const FlashLayout *layout = &segment->segment.layout;
	FlashSegmentHeader *header = map_scratch(layout->size);
	FlashResources resources = flash_resources();
	FlashSegment copy = {0};

	*header = planned_header(segment);
	flash_segment_open(&copy, header, layout->size);
	for (uint32 n = 0; n < header->rows; n++)
	{
		CHECK_FOR_INTERRUPTS();
		memcpy(flash_segment_row(&copy, n), flash_segment_row(&segment->segment, segment->order[n]),
			   layout->row_size);
	}

	for (size_t done = 0; done < header->features.size; done += WRITE_SIZE)
	{
		CHECK_FOR_INTERRUPTS();
		memcpy(copy.features + done, segment->segment.features + done,
			   Min(header->features.size - done, WRITE_SIZE));
	}

	/* Other rows than those that were checked might not fit the directories. */
	if (!check_reads(segment))
		return;
	resources.device = NULL;
	flash_segment_derive(&copy, &resources);
	compare_parts(segment, (const char *) header);
}

/* Nothing but the checksums vouches for the features of the rows that VACUUM has removed. */
static bool
may_decode_features(SegmentCheck *segment)
{
	const FlashSegment *found = &segment->segment;

	for (uint32 row = 0; segment->has_features && row < found->header->rows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!flash_verify_features(found, row))
			return false;
	}
	return true;
}

void
flash_image_check_end(List *segments)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash check segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ListCell *cell;

	foreach (cell, segments)
	{
		SegmentCheck *segment = lfirst(cell);

		if (segment->is_sound && may_decode_features(segment))
			derive_again(segment);
		if (segment->is_sound && !flash_verify_segment(&segment->segment, flash_threads()))
			report(segment, 0, "it has a wrong checksum");
		(void) check_reads(segment);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
}
