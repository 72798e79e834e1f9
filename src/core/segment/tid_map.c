/*
 * tid_map.c
 *	  A static hash table from heap TIDs to row numbers.
 *
 * The entries are sorted by bucket, and a bucket has 4 to 8 on average.  A TID's bucket is its
 * block number plus a hash of its tag, modulo the number of buckets.  The tag is the offset, and
 * the bits of the block number that this sum drops.  So a bucket and a tag give the whole TID, and
 * an entry needs only the tag and the row.
 *
 * The hash ignores the lowest bits of the offset.  TIDs that come in the order of the heap
 * therefore read the map in a few ascending runs, and the rows of a block are in a few buckets.
 */
#include "core/segment/tid_map.h"

#include <stdlib.h>

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

#define OFFSET_BITS 16

/* The offsets of a block that differ only in so many low bits share a bucket. */
#define GROUP_BITS 2

/* The cache misses of this many TIDs overlap. */
#define BATCH 64

#define ROWS_PER_TASK 16384
#define BUCKETS_PER_TASK 4096
#define TIDS_PER_TASK 1024
#define TIDS_PER_THREAD 4096

/* A bucket with more entries is not sorted by insertion. */
#define FEW_ENTRIES 64

/* Where a TID belongs: its bucket, and the entry that it would have for row 0. */
typedef struct Place
{
	uint32_t bucket;
	uint64_t entry;
} Place;

typedef struct Build
{
	const FlashSegment *segment;
	FlashTidRange *ranges; /* one for each thread */
} Build;

static inline uint32_t
tid_block(FlashTid tid)
{
	return (uint32_t) tid.block_high << 16 | tid.block_low;
}

/* An entry has the row in this many low bits, and the tag above them. */
static inline uint32_t
row_bits(const FlashTidMap *map)
{
	return map->bucket_bits + FLASH_TID_LOAD_BITS;
}

static inline Place
find_place(const FlashTidMap *map, uint32_t block, uint32_t offset)
{
	uint64_t tag = (uint64_t) (block >> map->bucket_bits) << OFFSET_BITS | offset;
	uint32_t bucket = block + (uint32_t) flash_mix64(tag >> GROUP_BITS);

	return (Place){bucket & ((1U << map->bucket_bits) - 1), tag << row_bits(map)};
}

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
place_rows(const Build *build, size_t first, int thread, Place *places)
{
	const FlashTidMap *map = &build->segment->tid_map;
	size_t count = FLASH_MIN(build->segment->header->rows - first, BATCH);
	FlashTidRange range = build->ranges[thread];

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(flash_segment_row(build->segment, first + i)->heap_tid);
	for (size_t i = 0; i < count; i++)
	{
		FlashTid tid = row_tid(build->segment, first + i);

		widen(&range, (FlashTidRange){tid_block(tid), tid_block(tid), tid.offset});
		places[i] = find_place(map, tid_block(tid), tid.offset);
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
	Place places[BATCH];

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
	Place places[BATCH];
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

/* Rows that have been found, and whose bits are yet to be set. */
typedef struct Found
{
	uint32_t *bitmap; /* NULL on a thread, which leaves the bits to its caller */
	uint32_t *rows;
	uint32_t room;
	uint32_t count;
	uint32_t added;
	bool has_lost_rows; /* they filled the room, and there was no bitmap */
} Found;

static void
allow_found(Found *found)
{
	found->has_lost_rows |= found->bitmap == NULL;
	for (uint32_t i = 0; i < found->count && found->bitmap != NULL; i++)
	{
		uint32_t row = found->rows[i];

		found->added += ~found->bitmap[row / 32] >> row % 32 & 1;
		found->bitmap[row / 32] |= 1U << row % 32;
	}
	found->count = 0;
}

/* Finds the rows of a place's tag and of the tags after it, 'tags' in all. */
static inline void
find_rows(const FlashTidMap *map, Place place, uint64_t tags, Found *found)
{
	const uint64_t *entry = map->entries + map->starts[place.bucket];
	const uint64_t *end = map->entries + map->starts[place.bucket + 1];
	uint64_t row_mask = ((uint64_t) 1 << row_bits(map)) - 1;
	uint64_t width = tags << row_bits(map);
	uint32_t *rows = found->rows;
	uint32_t room = found->room;
	uint32_t count = found->count;

	/* Every entry is written and only a match is kept, because a branch could not be predicted. */
	for (; entry < end; entry++)
	{
		rows[count] = (uint32_t) (*entry & row_mask);
		count += *entry - place.entry < width;
		if (count == room)
		{
			found->count = count;
			allow_found(found);
			count = 0;
		}
	}
	found->count = count;
}

static inline bool
may_have_block(const FlashSegment *segment, uint32_t block)
{
	return block >= segment->header->tids.min_block && block <= segment->header->tids.max_block;
}

static void
find_tids(const FlashSegment *segment, const FlashTid *tids, size_t count, Found *found)
{
	FlashTidMap map = segment->tid_map;

	for (size_t next = 0; next < count;)
	{
		Place places[BATCH];
		size_t placed = 0;

		for (; next < count && placed < BATCH; next++)
		{
			if (!may_have_block(segment, tid_block(tids[next])))
				continue;
			places[placed] = find_place(&map, tid_block(tids[next]), tids[next].offset);
			__builtin_prefetch(&map.starts[places[placed++].bucket]);
		}
		for (size_t i = 0; i < placed; i++)
		{
			__builtin_prefetch(&map.entries[map.starts[places[i].bucket]]);
			__builtin_prefetch(&map.entries[map.starts[places[i].bucket + 1]] - 1);
		}
		for (size_t i = 0; i < placed; i++)
			find_rows(&map, places[i], 1, found);
	}
}

static uint32_t
allow_tids(const FlashSegment *segment, uint32_t *bitmap, const FlashTid *tids, size_t count)
{
	uint32_t rows[2 * BATCH];
	Found found = {bitmap, rows, 2 * BATCH};

	find_tids(segment, tids, count, &found);
	allow_found(&found);
	return found.added;
}

/* A task has room for one row for each TID.  Only a TID that the segment has twice needs more. */
typedef struct LookupTask
{
	const FlashSegment *segment;
	const FlashTid *tids;
	size_t count;
	Found found;
	uint32_t rows[TIDS_PER_TASK + 1];
} LookupTask;

static void
look_up(void *argument, size_t number, int thread)
{
	LookupTask *task = (LookupTask *) argument + number;

	task->found = (Found){NULL, task->rows, TIDS_PER_TASK + 1};
	find_tids(task->segment, task->tids, task->count, &task->found);
}

/* Threads that set bits would take the bitmap's cache lines from each other all the time. */
uint32_t
flash_allow_tids(const FlashSegment *segment, uint32_t *bitmap, const FlashTid *tids, size_t count,
				 int threads)
{
	size_t task_count = flash_divide_up(count, TIDS_PER_TASK);
	uint32_t added = 0;
	LookupTask *tasks;

	threads = (int) FLASH_MIN((size_t) threads, count / TIDS_PER_THREAD);
	if (threads <= 1)
		return allow_tids(segment, bitmap, tids, count);

	tasks = flash_alloc(task_count * sizeof(LookupTask));
	for (size_t i = 0; i < task_count; i++)
	{
		tasks[i].segment = segment;
		tasks[i].tids = tids + i * TIDS_PER_TASK;
		tasks[i].count = FLASH_MIN(count - i * TIDS_PER_TASK, TIDS_PER_TASK);
	}
	flash_parallel_for(look_up, tasks, task_count, threads);

	for (LookupTask *task = tasks; task < tasks + task_count; task++)
	{
		task->found.bitmap = bitmap;
		allow_found(&task->found);
		added += task->found.added;
		if (task->found.has_lost_rows)
			added += allow_tids(segment, bitmap, task->tids, task->count);
	}
	flash_free(tasks);
	return added;
}

uint32_t
flash_allow_heap_block(const FlashSegment *segment, uint32_t *bitmap, uint32_t block)
{
	FlashTidMap map = segment->tid_map;
	uint32_t rows[2 * BATCH];
	Found found = {bitmap, rows, 2 * BATCH};

	if (!may_have_block(segment, block))
		return 0;
	for (uint32_t offset = 0; offset <= segment->header->tids.max_offset; offset += 1 << GROUP_BITS)
		find_rows(&map, find_place(&map, block, offset), 1 << GROUP_BITS, &found);
	allow_found(&found);
	return found.added;
}
