/*
 * rerank_batch.c
 *	  Fetches each row once, and lets threads compute its distances from all queries that found it.
 *
 * The backend fills a batch with values, which lie in pinned pages or in the value cache.  The
 * batch is flushed, which computes its distances, before a page is unpinned or the cache is
 * trimmed.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/join/rerank_batch.h"
#include "pg/rowset/page_fetch.h"

#define BATCH_ROWS 8192

/*
 * The cost of a task, in elements of values: enough to repay a thread's start, and at most a few
 * milliseconds.
 */
#define MIN_TASK_COST 8192
#define MAX_TASK_COST (1 << 21)
#define TASKS_PER_THREAD 4

/* The bytes of a value to prefetch.  The processor's own prefetcher reads the rest. */
#define PREFETCHED_BYTES 512

typedef struct BatchRow
{
	FlashExact value;
	const FlashSortItem *items;
	size_t end; /* the number of items of this row and of those before it */
} BatchRow;

typedef struct Batch
{
	FlashJoinInput *input;
	const FlashExact *query_values;
	double *distances;
	const FlashSortItem *items_end;

	size_t count;
	size_t items;
	uint64 cost;
	size_t items_per_task;
	BatchRow rows[BATCH_ROWS];
} Batch;

/* Finds by binary search the row that the batch's nth item belongs to. */
static const BatchRow *
row_of(const Batch *batch, size_t item)
{
	const BatchRow *row = batch->rows;

	for (size_t size = batch->count; size > 1; size -= size / 2)
		row += row[size / 2 - 1].end <= item ? size / 2 : 0;
	return row;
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
rerank_some(void *argument, size_t task, int thread)
{
	const Batch *batch = argument;
	size_t next = task * batch->items_per_task;
	size_t end = Min(batch->items, next + batch->items_per_task);

	for (const BatchRow *row = row_of(batch, next); next < end; row++)
	{
		const FlashSortItem *item = row->items + (next - (row > batch->rows ? row[-1].end : 0));

		if (row->end < end)
		{
			prefetch_value(&row[1].value);
			prefetch_value(&batch->query_values[row[1].items->detail]);
		}
		for (; next < Min(row->end, end); next++, item++)
		{
			if (next + 1 < row->end)
				prefetch_value(&batch->query_values[item[1].detail]);
			batch->distances[item->number] = flash_rerank(batch->input->reranker, &row->value,
														  &batch->query_values[item->detail]);
		}
	}
}

static void
flush_batch(Batch *batch)
{
	int threads = batch->input->resources.threads;
	uint64 cost = batch->cost / ((uint64) threads * TASKS_PER_THREAD);
	size_t tasks;

	if (batch->cost == 0)
		return;
	cost = Min(Max(cost, MIN_TASK_COST), MAX_TASK_COST);
	batch->items_per_task = flash_divide_up(cost * batch->items, batch->cost);
	tasks = flash_divide_up(batch->items, batch->items_per_task);

	if (!batch->input->reranker->needs_backend)
		flash_parallel_for(rerank_some, batch, tasks, threads);
	else
		for (size_t task = 0; task < tasks; task++)
			rerank_some(batch, task, 0);
	batch->count = batch->items = batch->cost = 0;
}

/* Skips the items of one row. */
static const FlashSortItem *
next_row(const Batch *batch, const FlashSortItem *item)
{
	uint32 row = item->key;

	while (item < batch->items_end && item->key == row)
		item++;
	return item;
}

/* Adds a row, given its first item.  For the cost, all its queries count as long as the first. */
static void
add_row(Batch *batch, FlashExact value, const FlashSortItem *items)
{
	size_t count = next_row(batch, items) - items;
	uint64 other = value.key_size > 0 ? batch->query_values[items->detail].count : 0;

	batch->items += count;
	batch->cost += count * (value.count + other + 1);
	batch->rows[batch->count++] = (BatchRow){value, items, batch->items};
	if (batch->count == BATCH_ROWS)
		flush_batch(batch);
}

static void
rerank_uncached(Batch *batch, const uint32 *rows, const FlashSortItem *const *firsts, size_t count)
{
	FlashValueCache *values = batch->input->values;
	FlashRowset *rowset = batch->input->rowset;
	FlashPageFetch *fetch = flash_page_fetch_begin(rowset, rows, count);

	for (size_t i = 0; i < count; i++)
	{
		TupleTableSlot *slot;

		if (flash_page_fetch_is_full(fetch) || flash_cache_is_full(values))
		{
			flush_batch(batch);
			flash_page_fetch_unpin(fetch);
			flash_trim_cache(values);
		}
		if (!rowset->is_heap)
			add_row(batch, flash_cache_row(values, rows[i]), firsts[i]);
		else if ((slot = flash_page_fetch_next(fetch)) != NULL)
			add_row(batch, flash_pinned_value(values, rows[i], slot), firsts[i]);
	}
	flush_batch(batch);
	flash_page_fetch_end(fetch);
}

void
flash_rerank_batch(FlashJoinInput *input, const FlashExact *query_values, FlashSortItem *items,
				   size_t count, double *distances)
{
	Batch *batch = palloc(sizeof(Batch));
	size_t most = Min(count, input->rowset->count);
	uint32 *rows = flash_alloc(most * sizeof(uint32));
	const FlashSortItem **firsts = flash_alloc(most * sizeof(FlashSortItem *));
	size_t uncached = 0;

	batch->input = input;
	batch->query_values = query_values;
	batch->distances = distances;
	batch->items_end = items + count;
	batch->count = batch->items = batch->cost = 0;

	flash_radix_sort(items, count);
	for (const FlashSortItem *item = items; item < items + count; item = next_row(batch, item))
	{
		const FlashExact *cached = flash_cached_value(input->values, item->key);

		if (cached != NULL)
			add_row(batch, *cached, item);
		else
		{
			rows[uncached] = item->key;
			firsts[uncached++] = item;
		}
	}
	rerank_uncached(batch, rows, firsts, uncached);

	pfree(firsts);
	pfree(rows);
	pfree(batch);
}
