/*
 * derive.c
 *	  A segment is the same whatever the resources, and a pass touches no row outside its window.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/build/derive.h"
#include "core/ivf/sample.h"
#include "core/segment/extreme_rows.h"
#include "core/segment/tid_map.h"
#include "core/util/random.h"
#include "support/unit.h"

#define DIMENSIONS 64
#define TOPICS 300
#define ROWS_PER_ZERO 1001
#define ROWS_PER_BLOCK 35

static void
make_row(const FlashSegment *segment, uint32_t number)
{
	FlashRow *row = flash_segment_row(segment, number);
	FlashHash *hash = flash_row_hash(row);
	size_t words = (flash_hash_size(&segment->header->shape) - sizeof(FlashHash)) / 8;
	uint32_t block = number / ROWS_PER_BLOCK;
	FlashTid tid = {block >> 16, (uint16_t) block, number % ROWS_PER_BLOCK + 1};

	*row = (FlashRow){.slot = number, .nulls = number % 5 == 0};
	memcpy(row->heap_tid, &tid, sizeof(tid));
	flash_row_filter_keys(&segment->layout, row)[0] = flash_mix64(number % 1000);
	*hash = (FlashHash){number % ROWS_PER_ZERO == 0 ? 0 : 1 / FLASH_NORM_UNIT, 0.001F, 0.01F};

	/* The high half of each byte is the topic's, and the low half is the row's own. */
	for (size_t i = 0; i < words; i++)
	{
		uint64_t word = (flash_mix64(number % TOPICS * words + i) & 0xf0f0f0f0f0f0f0f0) |
						(flash_mix64(number * words + i) & 0x0f0f0f0f0f0f0f0f);

		memcpy(hash->code + i * sizeof(word), &word, sizeof(word));
	}
}

static FlashSegment
make_rows(FlashSegmentOptions options, uint32_t rows)
{
	FlashSegmentHeader header = flash_segment_header(&options, rows);
	FlashSegment segment;
	size_t size;
	void *memory;

	header.directories = (FlashDirectories){true, flash_divide_up(rows, ROWS_PER_ZERO)};
	size = flash_segment_layout(&header).size;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(flash_segment_open(&segment, memcpy(memory, &header, sizeof(header)), size));
	for (uint32_t row = 0; row < rows; row++)
		make_row(&segment, row);
	return segment;
}

/* Sets the access to the whole pages that the rows from 'first' up to 'end' take. */
static void
protect_rows(const FlashSegment *segment, uint32_t first, uint32_t end, int access)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t start = flash_round_up(segment->layout.rows + first * segment->layout.row_size, page);
	size_t stop = (segment->layout.rows + end * segment->layout.row_size) / page * page;

	if (start < stop)
		CHECK(mprotect((char *) segment->header + start, stop - start, access) == 0);
}

static uint32_t window_rows;

/* From here on, any access to a row outside the window that starts there ends the test. */
static void
confine(const FlashSegment *segment, FlashPass pass, uint32_t first)
{
	uint32_t rows = segment->header->rows;
	bool may_write = pass == FLASH_PASS_DISTRIBUTE || pass == FLASH_PASS_FINISH;

	protect_rows(segment, 0, rows, PROT_READ | (may_write ? PROT_WRITE : 0));

	/* Training follows the survey, and may renew its sample. */
	if (pass == FLASH_PASS_DISTRIBUTE || (pass == FLASH_PASS_SURVEY && first == rows))
		return;
	protect_rows(segment, 0, first, PROT_NONE);
	protect_rows(segment, FLASH_MIN(first + window_rows, rows), rows, PROT_NONE);
}

static void
begin_pass(void *segment, FlashPass pass)
{
	confine(segment, pass, 0);
}

static void
leave_rows(void *segment, FlashPass pass, FlashWindow rows)
{
	if (pass != FLASH_PASS_DISTRIBUTE)
		confine(segment, pass, flash_window_end(rows));
}

/* Each row is there once, and the directories and the filter column lead to it. */
static void
check_rows(const FlashSegment *segment)
{
	const FlashSegmentHeader *header = segment->header;
	FlashColumn column = flash_segment_column(segment, 0);
	uint32_t *bitmap = calloc(1, flash_bitmap_size(header->rows));
	uint32_t extreme_rows = 0;
	uint32_t wrong = 0;

	for (uint32_t number = 0; number < header->rows; number++)
	{
		const FlashRow *row = flash_segment_row(segment, number);
		uint32_t place = column.places[number];

		wrong += flash_allow_tids(segment, bitmap, (const FlashTid *) row->heap_tid, 1, 1) != 1;
		wrong += !(bitmap[number / 32] >> number % 32 & 1);
		wrong += column.rows[place] != number || (place < header->nulls[0]) != row->nulls;
		wrong += column.filter_keys[place] != flash_mix64(row->slot % 1000);
		if (row->slot % ROWS_PER_ZERO == 0)
			wrong += segment->extreme_rows[extreme_rows++] != number;
	}
	CHECK_EQUAL(wrong, 0);
	CHECK_EQUAL(extreme_rows, header->directories.extreme_rows);
	free(bitmap);
}

static void
test_windows(FlashSegmentOptions options, uint32_t rows, bool has_copied_sample)
{
	FlashSegment whole = make_rows(options, rows);
	FlashSegment parts = make_rows(options, rows);

	CHECK_EQUAL(flash_sample(&whole).is_copy, has_copied_sample);
	flash_segment_derive(&whole, &(FlashResources){NULL, 1, SIZE_MAX});
	check_rows(&whole);

	/* With no memory, a window takes 4 bytes for each row, rounded up to a task. */
	window_rows = rows * 4 / parts.layout.row_size + 256;
	flash_segment_derive_observed(&parts, &(FlashResources){NULL, 3, 0},
								  &(FlashObserver){begin_pass, leave_rows, &parts});
	protect_rows(&parts, 0, rows, PROT_READ);
	CHECK(memcmp(whole.header, parts.header, whole.layout.size) == 0);

	munmap(whole.header, whole.layout.size);
	munmap(parts.header, parts.layout.size);
}

int
main(void)
{
	FlashShape dense = {FLASH_DENSE, DIMENSIONS, 1};
	FlashShape wide = {FLASH_DENSE, 768, 1};
	FlashShape set = {FLASH_SET, FLASH_SET_BINS, 1};

	/* Filter columns make the rows large enough for a copied sample at the least cost. */
	test_windows((FlashSegmentOptions){dense, {0}, FLASH_BUCKETS_LEARNED, 8}, 210001, true);
	test_windows((FlashSegmentOptions){dense, {0}, FLASH_BUCKETS_LEARNED, 1}, 9000, false);

	/* These have room for copies of the held-out rows, but not for those of a whole round. */
	test_windows((FlashSegmentOptions){wide, {0}, FLASH_BUCKETS_LEARNED, 1}, 42000, true);
	test_windows((FlashSegmentOptions){dense, {4}, FLASH_BUCKETS_LSH, 1}, 9000, false);
	test_windows((FlashSegmentOptions){dense, {0}, FLASH_BUCKETS_AUTO, 1}, 9000, false);
	test_windows((FlashSegmentOptions){set, {4}, FLASH_BUCKETS_LSH, 1}, 9000, false);
	return unit_finish();
}
