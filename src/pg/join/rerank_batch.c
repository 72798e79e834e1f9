/*
 * rerank_batch.c
 *	  What threads do with rows' values: measure them against queries, or copy them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/join/rerank_batch.h"

typedef struct Measuring
{
	FlashValueWork work;
	FlashReranker *reranker;
	double *distances;
} Measuring;

/* Copies each dense vector to the place in an array that its item's 'detail' gives. */
typedef struct Copying
{
	FlashValueWork work;
	float *numbers;
} Copying;

static void
measure(const FlashValueWork *work, const FlashExact *value, const FlashSortItem *items,
		size_t count)
{
	const Measuring *measuring = (const Measuring *) work;

	for (const FlashSortItem *item = items; item < items + count; item++)
	{
		if (item + 1 < items + count)
			flash_prefetch_exact(&work->operands[item[1].detail]);
		measuring->distances[item->number] =
			flash_rerank(measuring->reranker, value, &work->operands[item->detail]);
	}
}

void
flash_rerank_batch(FlashJoinInput *input, const FlashExact *query_values, FlashSortItem *items,
				   size_t count, double *distances)
{
	Measuring measuring = {{measure, query_values}, input->reranker, distances};

	flash_work_on_values(input, &measuring.work, items, count);
}

static void
copy_numbers(const FlashValueWork *work, const FlashExact *value, const FlashSortItem *items,
			 size_t count)
{
	for (const FlashSortItem *item = items; item < items + count; item++)
		memcpy(((const Copying *) work)->numbers + (size_t) item->detail * value->count,
			   value->numbers, flash_exact_size(value));
}

static size_t
copy_vectors(FlashJoinInput *input, FlashSortItem *items, size_t count, size_t memory,
			 FlashExact *values)
{
	uint32 dimensions = flash_join_input_shape(input)->dimensions;
	size_t taken = Min(count, Max(1, memory / (dimensions * sizeof(float))));
	Copying copying = {{copy_numbers}, flash_alloc(taken * dimensions * sizeof(float))};

	for (uint32 i = 0; i < taken; i++)
	{
		items[i].detail = i;
		values[items[i].number] =
			(FlashExact){.count = dimensions, .numbers = copying.numbers + (size_t) i * dimensions};
	}
	flash_work_on_values(input, &copying.work, items, taken);
	return taken;
}

size_t
flash_copy_values(FlashJoinInput *input, FlashSortItem *items, size_t count, size_t memory,
				  FlashExact *values)
{
	size_t taken = 0;

	if (flash_has_loaded_values(input->values))
	{
		for (; taken < count; taken++)
			values[items[taken].number] = flash_loaded_value(input->values, items[taken].key);
		return taken;
	}
	if (flash_is_dense_kind(input->reranker->type->kind))
		return copy_vectors(input, items, count, memory, values);

	for (size_t bytes = 0; taken < count && (taken == 0 || bytes < memory); taken++)
	{
		values[items[taken].number] = flash_copied_value(input->values, items[taken].key);
		bytes += flash_exact_size(&values[items[taken].number]);
	}
	return taken;
}

/* Reranks the first pairs, for as long as their queries fit in memory.  Returns how many. */
static size_t
rerank_first_pairs(FlashJoinInput *input, FlashSortItem *items, size_t count, double *distances)
{
	FlashSortItem *queries = flash_alloc(count * sizeof(FlashSortItem));
	FlashExact *query_values;
	uint32 query_count = 0;
	size_t taken = 0;

	for (size_t i = 0; i < count; i++)
	{
		if (i > 0 && items[i].key == items[i - 1].key)
			continue;
		queries[query_count] = (FlashSortItem){items[i].key, 0, query_count};
		query_count++;
	}
	query_values = flash_alloc(query_count * sizeof(FlashExact));
	query_count =
		flash_copy_values(input, queries, query_count, input->resources.memory / 2, query_values);

	for (uint32 query = 0; query < query_count; query++)
		for (uint32 row = items[taken].key; taken < count && items[taken].key == row; taken++)
			items[taken] = (FlashSortItem){items[taken].detail, query, items[taken].number};
	flash_rerank_batch(input, query_values, items, taken, distances);
	return taken;
}

void
flash_rerank_pairs(FlashJoinInput *input, FlashSortItem *items, size_t count, double *distances)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash pairs", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	flash_radix_sort(items, count);
	for (size_t done = 0; done < count; MemoryContextReset(context))
		done += rerank_first_pairs(input, items + done, count - done, distances);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Lists the rows that have a role and a value, in ascending order.  Returns their number. */
static size_t
list_rows_with_values(const FlashJoinInput *input, FlashSortItem *items)
{
	uint32 *listed = flash_zeroed_array(flash_bitmap_size(input->rowset->count), 1);
	size_t count = 0;

	for (const FlashInnerSegment *inner = input->segments;
		 inner < input->segments + input->segment_count; inner++)
	{
		for (uint32 position = 0; position < inner->count; position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (inner->roles[position] != 0)
				flash_set_allowed(listed, inner->rows[position], true);
		}
	}
	for (uint32 row = 0; row < input->rowset->count; row++)
		if (flash_is_allowed(listed, row))
			items[count++] = (FlashSortItem){row, row};
	pfree(listed);
	return count;
}

bool
flash_load_all_values(FlashJoinInput *input)
{
	uint32 dimensions = flash_join_input_shape(input)->dimensions;
	Copying copying = {{copy_numbers}};
	FlashSortItem *items;

	if (!flash_is_dense_kind(input->reranker->type->kind) ||
		flash_has_loaded_values(input->values) ||
		(copying.numbers = flash_reserve_all_values(input->values, dimensions)) == NULL)
		return flash_has_loaded_values(input->values);

	items = flash_alloc(input->rowset->count * sizeof(FlashSortItem));
	flash_work_on_values(input, &copying.work, items, list_rows_with_values(input, items));
	flash_set_all_values(input->values, copying.numbers, dimensions);
	pfree(items);
	return true;
}
