/*
 * tid_map.c
 *	  Looks up heap TIDs in a TID map.
 */
#include "core/segment/tid_map.h"

#include "core/segment/checksum.h"
#include "core/segment/tid_place.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* The cache misses of this many TIDs overlap. */
#define BATCH 64

#define TIDS_PER_TASK 1024
#define TIDS_PER_THREAD 4096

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

/* The entries of one bucket. */
typedef struct Bucket
{
	const uint64_t *first;
	const uint64_t *end;
} Bucket;

/* A damaged bucket is empty. */
static inline Bucket
find_bucket(const FlashSegment *segment, FlashTidPlace place)
{
	const uint64_t *entries = segment->tid_map.entries;
	const uint32_t *start = &segment->tid_map.starts[place.bucket];

	if (flash_verify(segment, start, 2 * sizeof(uint32_t)))
	{
		Bucket bucket = {entries + start[0], entries + start[1]};

		if (bucket.first < bucket.end &&
			flash_verify(segment, bucket.first, (bucket.end - bucket.first) * sizeof(uint64_t)))
			return bucket;
	}
	return (Bucket){entries, entries};
}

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
find_rows(const FlashTidMap *map, Bucket bucket, FlashTidPlace place, uint64_t tags, Found *found)
{
	uint64_t row_mask = ((uint64_t) 1 << flash_tid_row_bits(map)) - 1;
	uint64_t width = tags << flash_tid_row_bits(map);
	uint32_t *rows = found->rows;
	uint32_t room = found->room;
	uint32_t count = found->count;

	/* Every entry is written and only a match is kept, because a branch could not be predicted. */
	for (const uint64_t *entry = bucket.first; entry < bucket.end; entry++)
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
		FlashTidPlace places[BATCH];
		Bucket buckets[BATCH];
		size_t placed = 0;

		for (; next < count && placed < BATCH; next++)
		{
			if (!may_have_block(segment, flash_tid_block(tids[next])))
				continue;
			places[placed] = flash_tid_place(&map, flash_tid_block(tids[next]), tids[next].offset);
			__builtin_prefetch(&map.starts[places[placed++].bucket]);
		}
		for (size_t i = 0; i < placed; i++)
		{
			buckets[i] = find_bucket(segment, places[i]);
			__builtin_prefetch(buckets[i].first);
			__builtin_prefetch(buckets[i].end - 1);
		}
		for (size_t i = 0; i < placed; i++)
			find_rows(&map, buckets[i], places[i], 1, found);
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
	for (uint32_t offset = 0; offset <= segment->header->tids.max_offset;
		 offset += 1 << FLASH_TID_GROUP_BITS)
	{
		FlashTidPlace place = flash_tid_place(&map, block, offset);

		find_rows(&map, find_bucket(segment, place), place, 1 << FLASH_TID_GROUP_BITS, &found);
	}
	allow_found(&found);
	return found.added;
}
