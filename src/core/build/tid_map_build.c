/*
 * tid_map_build.c
 *	  Sorts the TIDs of a segment's rows into the buckets of its TID map.
 */
#include "core/build/tid_map_build.h"

#include <stdlib.h>

#include "core/segment/tid_map.h"
#include "core/segment/tid_place.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* The cache misses of this many TIDs overlap. */
#define BATCH 64

#define ROWS_PER_TASK 4096
#define BUCKETS_PER_TASK 4096

/* A bucket with more entries is not sorted by insertion. */
#define FEW_ENTRIES 64

#define NO_TIDS ((FlashTidRange){.min_block = UINT32_MAX})

typedef struct Build
{
	const FlashSegment *segment;
	FlashWindow window;
	FlashTidRange *ranges; /* one for each thread, while TIDs are counted */
	const uint32_t *places;
} Build;

static FlashTid
row_tid(const FlashSegment *segment, size_t row)
{
	const uint16_t *tid = flash_segment_row(segment, row)->heap_tid;

	return (FlashTid){tid[0], tid[1], tid[2]};
}

static void
widen(FlashTidRange *range, FlashTidRange other)
{
	range->min_block = FLASH_MIN(range->min_block, other.min_block);
	range->max_block = FLASH_MAX(range->max_block, other.max_block);
	range->max_offset = FLASH_MAX(range->max_offset, other.max_offset);
}

/*
 * Finds the places of a batch of rows, and returns their range of TIDs.  This is a loop of its own
 * because no cache miss overlaps an atomic operation.
 */
static FlashTidRange
place_rows(const FlashSegment *segment, FlashWindow batch, FlashTidPlace *places)
{
	const FlashTidMap *map = &segment->tid_map;
	FlashTidRange range = NO_TIDS;

	for (size_t i = 0; i < batch.count; i++)
		__builtin_prefetch(flash_segment_row(segment, batch.first + i)->heap_tid);
	for (size_t i = 0; i < batch.count; i++)
	{
		FlashTid tid = row_tid(segment, batch.first + i);

		widen(&range, (FlashTidRange){flash_tid_block(tid), flash_tid_block(tid), tid.offset});
		places[i] = flash_tid_place(map, flash_tid_block(tid), tid.offset);
		__builtin_prefetch(&map->starts[places[i].bucket], 1);
	}
	return range;
}

/* The number of places from the first on that are in one bucket, which one addition serves. */
static uint32_t
count_run(const FlashTidPlace *places, size_t count)
{
	uint32_t run = 1;

	while (run < count && places[run].bucket == places[0].bucket)
		run++;
	return run;
}

static void
count_rows(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashTidMap *map = &build->segment->tid_map;
	FlashWindow part = flash_nth_part(build->window, ROWS_PER_TASK, task);
	FlashTidRange range = NO_TIDS;
	FlashTidPlace places[BATCH];

	for (size_t n = 0; n < flash_count_parts(part, BATCH); n++)
	{
		FlashWindow batch = flash_nth_part(part, BATCH, n);

		widen(&range, place_rows(build->segment, batch, places));
		for (uint32_t i = 0, run; i < batch.count; i += run)
		{
			run = count_run(places + i, batch.count - i);
			__atomic_add_fetch(&map->starts[places[i].bucket], run, __ATOMIC_RELAXED);
		}
	}
	widen(&build->ranges[thread], range);
}

/* Fills the buckets from their ends, which moves each one's position back to its start. */
static void
enter_rows(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashTidMap *map = &build->segment->tid_map;
	FlashWindow part = flash_nth_part(build->window, ROWS_PER_TASK, task);
	FlashTidPlace places[BATCH];
	uint32_t positions[BATCH];

	for (size_t n = 0; n < flash_count_parts(part, BATCH); n++)
	{
		FlashWindow batch = flash_nth_part(part, BATCH, n);

		place_rows(build->segment, batch, places);
		for (uint32_t i = 0; i < batch.count;)
		{
			uint32_t run = count_run(places + i, batch.count - i);
			uint32_t position =
				__atomic_sub_fetch(&map->starts[places[i].bucket], run, __ATOMIC_RELAXED);

			while (run-- > 0)
				positions[i++] = position++;
		}
		for (size_t i = 0; i < batch.count; i++)
			map->entries[positions[i]] = places[i].entry | (batch.first + i);
	}
}

static int
compare_entries(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *) a;
	uint64_t right = *(const uint64_t *) b;

	return (left > right) - (left < right);
}

static void
sort_entries(uint64_t *entries, size_t count)
{
	if (count > FEW_ENTRIES)
	{
		qsort(entries, count, sizeof(uint64_t), compare_entries);
		return;
	}
	for (size_t i = 1; i < count; i++)
	{
		uint64_t greater = entries[i];

		/* The entries come in no order, so this does not stop early: the branch would cost more. */
		for (size_t j = 0; j < i; j++)
		{
			uint64_t entry = entries[j];

			entries[j] = FLASH_MIN(entry, greater);
			greater = FLASH_MAX(entry, greater);
		}
		entries[i] = greater;
	}
}

/* The order in a bucket must not depend on the threads, because flash_check() builds it again. */
static void
finish_buckets(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashTidMap *map = &build->segment->tid_map;
	size_t first = task * BUCKETS_PER_TASK;
	size_t end = FLASH_MIN((size_t) 1 << map->bucket_bits, first + BUCKETS_PER_TASK);
	uint64_t row_mask = ((uint64_t) 1 << flash_tid_row_bits(map)) - 1;

	for (uint32_t i = map->starts[first]; i < map->starts[end] && build->places != NULL; i++)
		map->entries[i] = (map->entries[i] & ~row_mask) | build->places[map->entries[i] & row_mask];
	for (size_t bucket = first; bucket < end; bucket++)
		sort_entries(map->entries + map->starts[bucket],
					 map->starts[bucket + 1] - map->starts[bucket]);
}

void
flash_count_tids(FlashSegment *segment, FlashWindow window, int threads)
{
	Build build = {segment, window, flash_alloc(threads * sizeof(FlashTidRange))};
	FlashTidMap *map = &segment->tid_map;

	for (int thread = 0; thread < threads; thread++)
		build.ranges[thread] = NO_TIDS;
	flash_parallel_for(count_rows, &build, flash_count_parts(window, ROWS_PER_TASK), threads);

	if (window.first == 0)
		segment->header->tids = NO_TIDS;
	for (int thread = 0; thread < threads; thread++)
		widen(&segment->header->tids, build.ranges[thread]);
	flash_free(build.ranges);

	/* After the last rows, each bucket's count becomes the position of its end. */
	if (flash_window_end(window) == segment->header->rows)
		for (size_t bucket = 0; bucket < (size_t) 1 << map->bucket_bits; bucket++)
			map->starts[bucket + 1] += map->starts[bucket];
}

void
flash_enter_tids(FlashSegment *segment, FlashWindow window, int threads)
{
	flash_parallel_for(enter_rows, &(Build){segment, window},
					   flash_count_parts(window, ROWS_PER_TASK), threads);
}

void
flash_finish_tid_map(FlashSegment *segment, const uint32_t *places, int threads)
{
	size_t buckets = (size_t) 1 << segment->tid_map.bucket_bits;

	flash_parallel_for(finish_buckets, &(Build){segment, .places = places},
					   flash_divide_up(buckets, BUCKETS_PER_TASK), threads);
}
