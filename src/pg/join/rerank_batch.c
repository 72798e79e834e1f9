/*
 * rerank_batch.c
 *	  Fetches each row once, and lets threads measure it against all the aims that ask for it.
 *
 * The backend fills a tray with values, which lie in pinned pages or in the cache.  The tray is
 * measured before either gives any of them up.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/join/rerank_batch.h"
#include "pg/rowset/page_fetch.h"

#define TRAY_ROWS 8192

/* In elements of values: enough to repay a thread's start, and a few milliseconds. */
#define MIN_TASK_COST 8192
#define MAX_TASK_COST (1 << 21)
#define TASKS_PER_THREAD 4

/* Of the next row's value, at most so much is prefetched.  The processor sees to the rest. */
#define PREFETCHED_BYTES 512

typedef struct TrayItem
{
	FlashExact value;
	const FlashSortItem *tags;
	size_t end; /* the tags of this item and of those before it */
} TrayItem;

typedef struct Tray
{
	FlashJoinInput *input;
	const FlashExact *aims;
	double *distances;
	const FlashSortItem *tags_end;

	size_t count;
	size_t tags;
	uint64 cost;
	size_t tags_per_task;
	TrayItem items[TRAY_ROWS];
} Tray;

static const TrayItem *
item_of(const Tray *tray, size_t tag)
{
	const TrayItem *item = tray->items;

	for (size_t size = tray->count; size > 1; size -= size / 2)
		item += item[size / 2 - 1].end <= tag ? size / 2 : 0;
	return item;
}

static void
prefetch_value(const FlashExact *value)
{
	const char *data = value->key_size > 0 ? value->keys : (const void *) value->numbers;

	for (size_t i = 0; i < Min(value->count * sizeof(float), PREFETCHED_BYTES);
		 i += FLASH_CACHE_LINE)
		__builtin_prefetch(data + i);
}

static void
measure_some(void *argument, size_t task, int thread)
{
	const Tray *tray = argument;
	size_t next = task * tray->tags_per_task;
	size_t end = Min(tray->tags, next + tray->tags_per_task);

	for (const TrayItem *item = item_of(tray, next); next < end; item++)
	{
		const FlashSortItem *tag = item->tags + (next - (item > tray->items ? item[-1].end : 0));

		if (item->end < end)
		{
			prefetch_value(&item[1].value);
			prefetch_value(&tray->aims[item[1].tags->detail]);
		}
		for (; next < Min(item->end, end); next++, tag++)
		{
			if (next + 1 < item->end)
				prefetch_value(&tray->aims[tag[1].detail]);
			tray->distances[tag->number] =
				flash_distance(tray->input->values, &item->value, &tray->aims[tag->detail]);
		}
	}
}

static void
clear_tray(Tray *tray)
{
	int threads = tray->input->resources.threads;
	uint64 cost = tray->cost / ((uint64) threads * TASKS_PER_THREAD);
	size_t tasks;

	if (tray->cost == 0)
		return;
	cost = Min(Max(cost, MIN_TASK_COST), MAX_TASK_COST);
	tray->tags_per_task = flash_divide_up(cost * tray->tags, tray->cost);
	tasks = flash_divide_up(tray->tags, tray->tags_per_task);

	if (!flash_needs_backend(tray->input->values))
		flash_parallel_for(measure_some, tray, tasks, threads);
	else
		for (size_t task = 0; task < tasks; task++)
			measure_some(tray, task, 0);
	tray->count = tray->tags = tray->cost = 0;
}

static const FlashSortItem *
next_row(const Tray *tray, const FlashSortItem *tag)
{
	uint32 row = tag->key;

	while (tag < tray->tags_end && tag->key == row)
		tag++;
	return tag;
}

/* Takes a row's value, with the first of its tags.  Its aims are taken to be like the first. */
static void
add_item(Tray *tray, FlashExact value, const FlashSortItem *tags)
{
	size_t count = next_row(tray, tags) - tags;
	uint64 other = value.key_size > 0 ? tray->aims[tags->detail].count : 0;

	tray->tags += count;
	tray->cost += count * (value.count + other + 1);
	tray->items[tray->count++] = (TrayItem){value, tags, tray->tags};
	if (tray->count == TRAY_ROWS)
		clear_tray(tray);
}

static void
measure_uncached(Tray *tray, const uint32 *rows, const FlashSortItem *const *firsts, size_t count)
{
	FlashValues *values = tray->input->values;
	FlashRowset *rowset = tray->input->rowset;
	FlashFetch *fetch = flash_fetch_begin(rowset, rows, count);

	for (size_t i = 0; i < count; i++)
	{
		TupleTableSlot *slot;

		if (flash_fetch_is_full(fetch) || flash_cache_is_full(values))
		{
			clear_tray(tray);
			flash_fetch_unpin(fetch);
			flash_trim_cache(values);
		}
		if (!rowset->is_heap)
			add_item(tray, flash_cache_row(values, rows[i]), firsts[i]);
		else if ((slot = flash_fetch_next(fetch)) != NULL)
			add_item(tray, flash_pinned_value(values, rows[i], slot), firsts[i]);
	}
	clear_tray(tray);
	flash_fetch_end(fetch);
}

void
flash_rerank_batch(FlashJoinInput *input, const FlashExact *aims, FlashSortItem *tags, size_t count,
				   double *distances)
{
	Tray *tray = palloc(sizeof(Tray));
	size_t most = Min(count, input->rowset->count);
	uint32 *rows = flash_alloc(most * sizeof(uint32));
	const FlashSortItem **firsts = flash_alloc(most * sizeof(FlashSortItem *));
	size_t uncached = 0;

	tray->input = input;
	tray->aims = aims;
	tray->distances = distances;
	tray->tags_end = tags + count;
	tray->count = tray->tags = tray->cost = 0;

	flash_radix_sort(tags, count);
	for (const FlashSortItem *tag = tags; tag < tags + count; tag = next_row(tray, tag))
	{
		const FlashExact *cached = flash_cached_value(input->values, tag->key);

		if (cached != NULL)
			add_item(tray, *cached, tag);
		else
		{
			rows[uncached] = tag->key;
			firsts[uncached++] = tag;
		}
	}
	measure_uncached(tray, rows, firsts, uncached);

	pfree(firsts);
	pfree(rows);
	pfree(tray);
}
