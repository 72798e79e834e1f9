/*
 * tid_map.c
 *	  Compares the rows that a TID map allows with those that a pass over the rows finds.
 */
#include "core/build/tid_map_build.h"
#include "core/segment/tid_map.h"

#include <stdlib.h>

#include "core/build/derive.h"
#include "core/segment/allowed.h"
#include "core/util/host.h"
#include "support/unit.h"

/* How a segment's rows are spread over a table. */
typedef enum Spread
{
	FEW_A_PAGE,
	MANY_A_PAGE,
	STRIDED,
	SCATTERED,
	AT_THE_LIMITS,
	TWICE,
	ALL_THE_SAME,
	SPREADS
} Spread;

static FlashTid
make_tid(uint32_t block, uint32_t offset)
{
	return (FlashTid){(uint16_t) (block >> 16), (uint16_t) block, (uint16_t) offset};
}

static FlashTid
nth_tid(Spread spread, uint32_t n)
{
	switch (spread)
	{
		case FEW_A_PAGE:
			return make_tid(1000 + n / 5, 1 + n % 5);
		case MANY_A_PAGE:
			return make_tid(n / 291, 1 + n % 291);
		case STRIDED:
			return make_tid(n << 12, 1);
		case SCATTERED:
			return make_tid((uint32_t) unit_random(), 1 + unit_random() % 291);
		case AT_THE_LIMITS:
			return make_tid(n % 2 ? n / 4 : UINT32_MAX - n / 4, n % 4 < 2 ? 1 : UINT16_MAX);
		case TWICE:
			return make_tid(n / 14, 1 + n % 7);
		default:
			return make_tid(7, 7);
	}
}

static FlashTid *
row_tid(const FlashSegment *segment, uint32_t row)
{
	return (FlashTid *) flash_segment_row(segment, row)->heap_tid;
}

static uint32_t
tid_block(const FlashTid *tid)
{
	return (uint32_t) tid->block_high << 16 | tid->block_low;
}

static void
build_map(FlashSegment *segment, int threads)
{
	FlashWindow all = {0, segment->header->rows};

	memset(segment->tid_map.starts, 0, segment->layout.tid_entries - segment->layout.tid_starts);
	flash_count_tids(segment, all, threads);
	flash_enter_tids(segment, all, threads);
	flash_finish_tid_map(segment, NULL, threads);
}

static FlashSegment
make_segment(Spread spread, uint32_t rows)
{
	FlashSegmentOptions options = {{FLASH_DENSE, 2, 1}};
	FlashSegmentHeader header = flash_segment_header(&options, rows);
	FlashSegment segment;
	size_t size;

	header.directories.has_tid_map = true;
	size = flash_segment_layout(&header).size;
	CHECK(flash_segment_open(&segment, memcpy(calloc(1, size), &header, sizeof(header)), size));
	for (uint32_t row = 0; row < rows; row++)
	{
		uint32_t other = unit_random() % (row + 1);

		*row_tid(&segment, row) = *row_tid(&segment, other);
		*row_tid(&segment, other) = nth_tid(spread, row);
	}
	build_map(&segment, 1);
	return segment;
}

static int
compare_tids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(FlashTid));
}

/* Half of the TIDs are the rows', and the others differ from one of those in a single bit. */
static void
check_tids(const FlashSegment *segment, size_t count, int threads)
{
	uint32_t rows = segment->header->rows;
	FlashTid *tids = flash_alloc(count * sizeof(FlashTid));
	uint32_t *bitmap = calloc(1, flash_bitmap_size(rows) + 1);
	uint32_t wrong = 0;
	uint32_t added;

	for (size_t i = 0; i < count; i++)
	{
		FlashTid tid = rows > 0 ? *row_tid(segment, unit_random() % rows) : make_tid(0, 1);
		uint64_t flip = i % 2 << unit_random() % 48;

		tids[i] = make_tid(tid_block(&tid) ^ (uint32_t) (flip >> 16), tid.offset ^ (uint16_t) flip);
	}
	added = flash_allow_tids(segment, bitmap, tids, count, threads);
	CHECK_EQUAL(added, flash_count_allowed(bitmap, 0, rows));

	qsort(tids, count, sizeof(FlashTid), compare_tids);
	CHECK_EQUAL(flash_allow_tids(segment, bitmap, tids, count, 1), 0);
	for (uint32_t row = 0; row < rows; row++)
		wrong += flash_is_allowed(bitmap, row) != (bsearch(row_tid(segment, row), tids, count,
														   sizeof(FlashTid), compare_tids) != NULL);
	CHECK_EQUAL(wrong, 0);
	free(bitmap);
	flash_free(tids);
}

static void
check_block(const FlashSegment *segment, uint32_t block)
{
	uint32_t rows = segment->header->rows;
	uint32_t *bitmap = calloc(1, flash_bitmap_size(rows) + 1);
	uint32_t added = flash_allow_heap_block(segment, bitmap, block);
	uint32_t wrong = 0;

	for (uint32_t row = 0; row < rows; row++)
		wrong += flash_is_allowed(bitmap, row) != (tid_block(row_tid(segment, row)) == block);
	CHECK_EQUAL(wrong, 0);
	CHECK_EQUAL(added, flash_count_allowed(bitmap, 0, rows));
	free(bitmap);
}

/* The map is small, has no long bucket to search, and is the same whoever builds it. */
static void
check_shape(FlashSegment *segment, Spread spread)
{
	const FlashTidMap *map = &segment->tid_map;
	uint64_t checksum = unit_checksum(segment->header, segment->layout.size);
	uint32_t longest = 0;

	CHECK(segment->layout.extreme_rows - segment->layout.device_size <=
		  9 * (size_t) segment->header->rows + (size_t) 2 * FLASH_CACHE_LINE);
	for (size_t bucket = 0; bucket < (size_t) 1 << map->bucket_bits; bucket++)
		longest = FLASH_MAX(longest, map->starts[bucket + 1] - map->starts[bucket]);
	CHECK_THAT(longest <= 48 || spread == ALL_THE_SAME, "spread %d: a bucket of %u", spread,
			   longest);

	build_map(segment, 3);
	CHECK(unit_checksum(segment->header, segment->layout.size) == checksum);
}

int
main(void)
{
	static const uint32_t sizes[] = {0, 1, 8, 9, 64, 1000, 32768, 40001};

	for (Spread spread = 0; spread < SPREADS; spread++)
	{
		for (size_t i = 0; i < LENGTH(sizes); i++)
		{
			uint32_t rows = sizes[i];
			FlashSegment segment = make_segment(spread, rows);

			check_shape(&segment, spread);
			check_tids(&segment, 0, 1);
			check_tids(&segment, 1, 1);
			check_tids(&segment, spread == ALL_THE_SAME ? 100 : rows / 2 + 65, 1);
			if (spread != ALL_THE_SAME || rows < 1000)
				check_tids(&segment, 13000, 3);
			check_block(&segment, 0);
			check_block(&segment, UINT32_MAX);
			for (uint32_t n = 0; n < FLASH_MIN(rows, 10); n++)
				check_block(&segment, tid_block(row_tid(&segment, n)) + n % 2);
			free(segment.header);
		}
	}
	return unit_finish();
}
