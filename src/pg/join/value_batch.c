/*
 * value_batch.c
 *	  The backend pins the pages that hold the values, and threads read them.
 *
 * The backend fills a batch with values, which lie in pinned pages or in the value cache.  It
 * leaves a dense vector as it is stored, even out of line or compressed, and converts any other
 * value.  The batch is flushed, which does its work, before a page is unpinned or the cache is
 * trimmed.  Vectors that are out of line are put off until many can be looked up together.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/join/value_batch.h"
#include "pg/rowset/page_fetch.h"
#include "pg/rowset/stored_vector.h"

#define BATCH_ROWS 8192

/* The most vectors that are looked up together, and how many ahead their pages are prefetched. */
#define MAX_TOASTED_ROWS 32768
#define TOASTED_AHEAD 6

/*
 * The cost of a task, in elements of values: enough to repay a thread's start, and at most a few
 * milliseconds.
 */
#define MIN_TASK_COST 8192
#define MAX_TASK_COST (1 << 21)
#define TASKS_PER_THREAD 4

/* An item that costs more is left to the backend, which can be interrupted within it. */
#define MAX_THREAD_ITEM_COST (1 << 30)

typedef struct BatchRow
{
	FlashExact value;		  /* only its count, if the value is left as it is stored */
	FlashStoredVector stored; /* has no chunks otherwise */
	const FlashSortItem *items;
	size_t end; /* the number of items of this row and of those before it */
} BatchRow;

/* A row whose vector is out of line, and has not been looked up yet. */
typedef struct ToastedRow
{
	varatt_external pointer;
	uint32 chunks;
	const FlashSortItem *items;
} ToastedRow;

typedef struct Batch
{
	FlashJoinInput *input;
	const FlashValueWork *work;
	const FlashSortItem *items_end;
	const BatchRow *volatile damaged; /* a row that a thread could not read, or NULL */

	size_t count;
	size_t items;
	uint64 cost;
	size_t items_per_task;
	BatchRow rows[BATCH_ROWS];

	ToastedRow *toasted; /* all of one table; NULL until the first */
	size_t toasted_count;
	size_t toasted_room;
	int most_pins;

	size_t chunk_count;
	size_t chunk_pins;
	FlashToastChunk chunks[BATCH_ROWS + FLASH_MAX_TOAST_CHUNKS];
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
prefetch_row(const Batch *batch, const BatchRow *row)
{
	const FlashToastChunk *first = row->stored.chunks;

	if (first != NULL)
		flash_prefetch_exact(&(FlashExact){first->size, 1, first->data});
	else
		flash_prefetch_exact(&row->value);
	if (batch->work->operands != NULL)
		flash_prefetch_exact(&batch->work->operands[row->items->detail]);
}

static void
run_task(void *argument, size_t task, int thread)
{
	Batch *batch = argument;
	size_t next = task * batch->items_per_task;
	size_t end = Min(batch->items, next + batch->items_per_task);
	FlashVectorRoom room;

	for (const BatchRow *row = row_of(batch, next); next < end; next = row++->end)
	{
		const FlashSortItem *items = row->items + (next - (row > batch->rows ? row[-1].end : 0));
		FlashExact value = row->value;

		if (row->end < end)
			prefetch_row(batch, row + 1);
		if (row->stored.chunks != NULL)
			value.numbers = flash_stored_numbers(&row->stored, value.count,
												 batch->input->reranker->type->element_size, &room);
		if (row->stored.chunks != NULL && value.numbers == NULL)
			batch->damaged = row;
		else
			batch->work->run(batch->work, &value, items, Min(row->end, end) - next);
	}
}

static void
report_damage(const Batch *batch)
{
	const FlashRowset *rowset = batch->input->rowset;
	FlashMember *member = &rowset->members[batch->damaged->items->key];

	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("vector in row (%u,%u) of \"%s\" is damaged",
				   ItemPointerGetBlockNumber(&member->tid),
				   ItemPointerGetOffsetNumber(&member->tid),
				   RelationGetRelationName(rowset->leaves[member->leaf].heap)),
			errdetail("Its chunks are wrong, it cannot be decompressed, or it is too short."));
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

	if (batch->cost / batch->items > MAX_THREAD_ITEM_COST)
		threads = 1;
	if (!batch->input->reranker->needs_backend)
		flash_parallel_for(run_task, batch, tasks, threads);
	else
		for (size_t task = 0; task < tasks; task++)
			run_task(batch, task, 0);
	if (batch->damaged != NULL)
		report_damage(batch);

	flash_unpin_chunks(batch->chunks, batch->chunk_count);
	batch->count = batch->items = batch->cost = batch->chunk_count = batch->chunk_pins = 0;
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

/* Adds a row, given its first item.  For the cost, all its operands count as long as the first. */
static void
add_row(Batch *batch, FlashExact value, FlashStoredVector stored, const FlashSortItem *items)
{
	const FlashValueWork *work = batch->work;
	size_t count = next_row(batch, items) - items;
	uint64 other = value.key_size > 0 && work->operands ? work->operands[items->detail].count : 0;

	/* Each vector of a multi-vector row is multiplied with all of the other row. */
	if (value.dimensions > 0 && work->operands != NULL)
		other = (uint64) value.count / value.dimensions * work->operands[items->detail].count;
	batch->items += count;
	batch->cost += count * (value.count + other + 1) * Max(work->distances, 1);
	batch->rows[batch->count++] = (BatchRow){value, stored, items, batch->items};
	if (batch->count == BATCH_ROWS || batch->chunk_count >= BATCH_ROWS)
		flush_batch(batch);
}

static void
add_converted_row(Batch *batch, FlashExact value, const FlashSortItem *items)
{
	add_row(batch, value, (FlashStoredVector){0}, items);
}

/* The vector's chunks are the batch's next ones. */
static void
add_stored_row(Batch *batch, FlashStoredVector stored, const FlashSortItem *items)
{
	for (int i = 0; i < stored.count; i++)
		batch->chunk_pins += BufferIsValid(stored.chunks[i].pin);
	batch->chunk_count += stored.count;
	add_row(batch, (FlashExact){.count = flash_join_input_shape(batch->input)->dimensions}, stored,
			items);
}

/* Looks up the rows that were put off.  The numbers of the items give their order. */
static FlashToastedValue *
find_toasted(const Batch *batch, FlashToastReader *reader, FlashSortItem *order)
{
	size_t count = batch->toasted_count;
	size_t chunks = 0;
	FlashToastedValue *values;
	ItemPointer tids;

	for (uint32 i = 0; i < count; i++)
	{
		order[i] = (FlashSortItem){batch->toasted[i].pointer.va_valueid, 0, i};
		chunks += batch->toasted[i].chunks;
	}
	flash_radix_sort(order, count);

	values = palloc(count * sizeof(FlashToastedValue) + chunks * sizeof(ItemPointerData));
	tids = (ItemPointer) (values + count);
	for (size_t i = 0; i < count; tids += values[i++].count)
	{
		const ToastedRow *row = &batch->toasted[order[i].number];

		values[i] = (FlashToastedValue){row->pointer, row->chunks, tids};
	}
	flash_find_chunks(reader, values, count);
	return values;
}

/* The batch must be empty, and is empty again afterwards. */
static void
add_toasted_rows(Batch *batch)
{
	FlashValueCache *cache = batch->input->values;
	size_t count = batch->toasted_count;
	FlashToastReader *reader =
		flash_fetcher_toast(flash_row_fetcher(cache, batch->toasted->items->key));
	FlashSortItem *order = palloc(count * sizeof(FlashSortItem));
	FlashToastedValue *values = find_toasted(batch, reader, order);

	for (size_t i = 0; i < count; i++)
	{
		const FlashSortItem *items = batch->toasted[order[i].number].items;
		FlashToastChunk *chunks;

		if (batch->chunk_pins > batch->most_pins || flash_cache_is_full(cache))
		{
			flush_batch(batch);
			flash_trim_cache(cache);
		}
		flash_prefetch_chunks(reader, &values[Min(i + TOASTED_AHEAD, count - 1)]);
		chunks = batch->chunks + batch->chunk_count;
		if (flash_pin_chunks(reader, &values[i], chunks))
			add_stored_row(batch, flash_toasted_vector(&values[i], chunks), items);
		else
			add_converted_row(batch, flash_cache_row(cache, items->key), items);
	}
	flush_batch(batch);
	batch->toasted_count = 0;
	pfree(values);
	pfree(order);
}

/* Returns false if only the backend can read the vector. */
static bool
add_vector(Batch *batch, FlashFetcher *fetcher, Datum datum, const FlashSortItem *items)
{
	ToastedRow row = {.items = items};

	if (!flash_is_plainly_stored(datum))
		return false;
	if (!VARATT_IS_EXTERNAL(DatumGetPointer(datum)))
	{
		add_stored_row(batch, flash_inline_vector(datum, batch->chunks + batch->chunk_count),
					   items);
		return true;
	}

	VARATT_EXTERNAL_GET_POINTER(row.pointer, DatumGetPointer(datum));
	row.chunks = flash_count_chunks(flash_fetcher_toast(fetcher), &row.pointer);
	if (row.chunks == 0 || row.chunks > batch->most_pins)
		return false;
	if (batch->toasted == NULL)
		batch->toasted = palloc(batch->toasted_room * sizeof(ToastedRow));
	batch->toasted[batch->toasted_count++] = row;
	return true;
}

static void
add_fetched_row(Batch *batch, TupleTableSlot *slot, const FlashSortItem *items)
{
	FlashJoinInput *input = batch->input;
	FlashFetcher *fetcher = flash_row_fetcher(input->values, items->key);

	if (input->reranker->type->element_size == 0 || !flash_indexes_column(fetcher) ||
		!add_vector(batch, fetcher, flash_indexed_value_not_null(fetcher, slot), items))
		add_converted_row(batch, flash_pinned_value(input->values, items->key, slot), items);
}

/* Whether the rows that were put off must be done before this one. */
static bool
ends_toasted_rows(const Batch *batch, uint32 row)
{
	const FlashMember *members = batch->input->rowset->members;

	return batch->toasted_count > 0 &&
		   (batch->toasted_count == batch->toasted_room ||
			members[row].leaf != members[batch->toasted->items->key].leaf);
}

static void
add_uncached_rows(Batch *batch, const uint32 *rows, const FlashSortItem *const *firsts,
				  size_t count)
{
	FlashValueCache *values = batch->input->values;
	FlashRowset *rowset = batch->input->rowset;
	FlashPageFetch *fetch = flash_page_fetch_begin(rowset, rows, count);

	batch->most_pins = flash_page_fetch_spare_pins(fetch);
	for (size_t i = 0; i < count; i++)
	{
		TupleTableSlot *slot;

		if (flash_page_fetch_spare_pins(fetch) < 0 || flash_cache_is_full(values) ||
			ends_toasted_rows(batch, rows[i]))
		{
			flush_batch(batch);
			flash_page_fetch_unpin(fetch);
			flash_trim_cache(values);
			if (ends_toasted_rows(batch, rows[i]))
				add_toasted_rows(batch);
		}
		if (!rowset->is_heap)
			add_converted_row(batch, flash_cache_row(values, rows[i]), firsts[i]);
		else if ((slot = flash_page_fetch_next(fetch)) != NULL)
			add_fetched_row(batch, slot, firsts[i]);
	}
	flush_batch(batch);
	flash_page_fetch_end(fetch);
	if (batch->toasted_count > 0)
		add_toasted_rows(batch);
}

void
flash_work_on_values(FlashJoinInput *input, const FlashValueWork *work, FlashSortItem *items,
					 size_t count)
{
	Batch *batch = palloc(sizeof(Batch));
	size_t most = Min(count, input->rowset->count);
	uint32 *rows = flash_alloc(most * sizeof(uint32));
	const FlashSortItem **firsts = flash_alloc(most * sizeof(FlashSortItem *));
	size_t uncached = 0;

	batch->input = input;
	batch->work = work;
	batch->items_end = items + count;
	batch->damaged = NULL;
	batch->toasted = NULL;
	batch->toasted_count = 0;
	batch->toasted_room = Min(most, MAX_TOASTED_ROWS);
	batch->count = batch->items = batch->cost = batch->chunk_count = batch->chunk_pins = 0;

	flash_radix_sort(items, count);
	for (const FlashSortItem *item = items; item < items + count; item = next_row(batch, item))
	{
		FlashExact cached;

		if (flash_cached_value(input->values, item->key, &cached))
			add_converted_row(batch, cached, item);
		else
		{
			rows[uncached] = item->key;
			firsts[uncached++] = item;
		}
	}
	add_uncached_rows(batch, rows, firsts, uncached);

	if (batch->toasted != NULL)
		pfree(batch->toasted);
	pfree(firsts);
	pfree(rows);
	pfree(batch);
}
