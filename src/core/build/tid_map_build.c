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

#define ROWS_PER_TASK 16384
#define BUCKETS_PER_TASK 4096

/* A bucket with more entries is not sorted by insertion. */
#define FEW_ENTRIES 64

typedef struct Build
{
	const FlashSegment *segment;
	FlashTidRange *ranges; /* one for each thread */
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
 * Finds the places of the batch of rows from 'first' on, and returns its size.  This is a loop of
 * its own because no cache miss overlaps an atomic operation.
 */
static size_t
place_rows(const Build *build, size_t first, int thread, FlashTidPlace *places)
{
	const FlashTidMap *map = &build->segment->tid_map;
	size_t count = FLASH_MIN(build->segment->header->rows - first, BATCH);
	FlashTidRange range = build->ranges[thread];

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(flash_segment_row(build->segment, first + i)->heap_tid);
	for (size_t i = 0; i < count; i++)
	{
		FlashTid tid = row_tid(build->segment, first + i);

		widen(&range, (FlashTidRange){flash_tid_block(tid), flash_tid_block(tid), tid.offset});
		places[i] = flash_tid_place(map, flash_tid_block(tid), tid.offset);
		__builtin_prefetch(&map->starts[places[i].bucket], 1);
	}
	build->ranges[thread] = range;
	return count;
}

static void
count_rows(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashTidMap *map = &build->segment->tid_map;
	size_t end = FLASH_MIN(build->segment->header->rows, (task + 1) * ROWS_PER_TASK);
	FlashTidPlace places[BATCH];

	for (size_t first = task * ROWS_PER_TASK; first < end; first += BATCH)
		for (size_t i = 0, count = place_rows(build, first, thread, places); i < count; i++)
			__atomic_add_fetch(&map->starts[places[i].bucket], 1, __ATOMIC_RELAXED);
}

/* Fills the buckets from their ends, which moves each one's position back to its start. */
static void
enter_rows(void *argument, size_t task, int thread)
{
	const Build *build = argument;
	const FlashTidMap *map = &build->segment->tid_map;
	size_t end = FLASH_MIN(build->segment->header->rows, (task + 1) * ROWS_PER_TASK);
	FlashTidPlace places[BATCH];
	uint32_t positions[BATCH];

	for (size_t first = task * ROWS_PER_TASK; first < end; first += BATCH)
	{
		size_t count = place_rows(build, first, thread, places);

		for (size_t i = 0; i < count; i++)
			positions[i] = __atomic_sub_fetch(&map->starts[places[i].bucket], 1, __ATOMIC_RELAXED);
		for (size_t i = 0; i < count; i++)
			map->entries[positions[i]] = places[i].entry | (first + i);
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
sort_buckets(void *argument, size_t task, int thread)
{
	const FlashTidMap *map = argument;
	size_t end = FLASH_MIN((size_t) 1 << map->bucket_bits, (task + 1) * BUCKETS_PER_TASK);

	for (size_t bucket = task * BUCKETS_PER_TASK; bucket < end; bucket++)
		sort_entries(map->entries + map->starts[bucket],
					 map->starts[bucket + 1] - map->starts[bucket]);
}

void
flash_build_tid_map(FlashSegment *segment, int threads)
{
	FlashTidMap *map = &segment->tid_map;
	size_t buckets = (size_t) 1 << map->bucket_bits;
	size_t tasks = flash_divide_up(segment->header->rows, ROWS_PER_TASK);
	Build build = {segment, flash_alloc(threads * sizeof(FlashTidRange))};
	FlashTidRange all = {.min_block = UINT32_MAX};

	for (int thread = 0; thread < threads; thread++)
		build.ranges[thread] = all;
	memset(map->starts, 0, (buckets + 1) * sizeof(uint32_t));
	flash_parallel_for(count_rows, &build, tasks, threads);
	for (size_t bucket = 0; bucket < buckets; bucket++)
		map->starts[bucket + 1] += map->starts[bucket];
	flash_parallel_for(enter_rows, &build, tasks, threads);
	flash_parallel_for(sort_buckets, map, flash_divide_up(buckets, BUCKETS_PER_TASK), threads);

	for (int thread = 0; thread < threads; thread++)
		widen(&all, build.ranges[thread]);
	segment->header->tids = all;
	flash_free(build.ranges);
}
