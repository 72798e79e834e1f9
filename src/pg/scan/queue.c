/*
 * queue.c
 *	  A priority queue that spills: a heap for the nearest rows, and tuplesorts for the others.
 *
 * When the heap is full, its farther half moves to the overflow, and so does every later row that
 * is not nearer than all of the overflow.  A search that stops early never reads those rows again.
 * If it reaches them, they are sorted.  A tuplesort takes no rows after that, so later ones begin a
 * new overflow, into which the rest of the sorted rows are merged when it is reached in turn.
 */
#include "postgres.h"

#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/tuplesort.h"

#include "core/util/simd.h"
#include "pg/scan/queue.h"

#define FIRST_ROOM 64

/* The heap has one part of the memory, and each of the two tuplesorts has this many. */
#define SORT_PARTS 2

/* A row, as two integers that sort as its distance and its TID do. */
typedef struct Entry
{
	int64 distance;
	int64 tid;
} Entry;

/* This follows every row. */
static const Entry no_entry = {PG_INT64_MAX, PG_INT64_MAX};

/* A tuplesort, or NULL, and the first of its rows. */
typedef struct Sort
{
	Tuplesortstate *rows;
	Entry first;
} Sort;

struct FlashQueue
{
	Entry *heap;
	size_t count;
	size_t room;
	size_t most; /* the greatest room */

	Sort overflow; /* is taking rows */
	Sort sorted;   /* is giving rows; its first has been read already */
	TupleTableSlot *input;
	TupleTableSlot *output;
};

static inline bool
precedes(Entry a, Entry b)
{
	return a.distance != b.distance ? a.distance < b.distance : a.tid < b.tid;
}

/* The heap keeps its "worst" item on top, which here is the nearest row. */
#define FLASH_HEAP_ITEM Entry
#define FLASH_HEAP_IS_WORSE(a, b) precedes((a), (b))
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) entries_##name
#include "core/util/heap_template.h"

/* Converts the bits of a double to an integer of the same order, or back. */
static inline int64
flip_negative(int64 bits)
{
	return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

static Entry
entry_of(FlashMeasured row)
{
	double distance = isnan(row.distance) ? fabs(get_float8_nan()) : row.distance;
	int64 bits;

	memcpy(&bits, &distance, sizeof(bits));
	return (Entry){flip_negative(bits), (int64) ItemPointerGetBlockNumber(&row.tid) << 16 |
											ItemPointerGetOffsetNumber(&row.tid)};
}

static FlashMeasured
row_of(Entry entry)
{
	int64 bits = flip_negative(entry.distance);
	FlashMeasured row;

	memcpy(&row.distance, &bits, sizeof(bits));
	ItemPointerSet(&row.tid, (BlockNumber) (entry.tid >> 16), (OffsetNumber) entry.tid);
	return row;
}

FlashQueue *
flash_queue_create(size_t memory)
{
	FlashQueue *queue = palloc(sizeof(FlashQueue));

	*queue = (FlashQueue){.heap = palloc(FIRST_ROOM * sizeof(Entry)),
						  .room = FIRST_ROOM,
						  .most = Max(memory / (1 + 2 * SORT_PARTS) / sizeof(Entry), FIRST_ROOM),
						  .overflow.first = no_entry,
						  .sorted.first = no_entry};
	return queue;
}

static void
end_sort(Sort *sort)
{
	if (sort->rows != NULL)
		tuplesort_end(sort->rows);
	*sort = (Sort){NULL, no_entry};
}

void
flash_queue_end(FlashQueue *queue)
{
	end_sort(&queue->overflow);
	end_sort(&queue->sorted);
}

static void
begin_overflow(FlashQueue *queue)
{
	AttrNumber columns[] = {1, 2};
	Oid operators[] = {Int8LessOperator, Int8LessOperator};
	Oid collations[] = {InvalidOid, InvalidOid};
	bool nulls_first[] = {false, false};

	if (queue->input == NULL)
	{
		TupleDesc description = CreateTemplateTupleDesc(lengthof(columns));

		TupleDescInitBuiltinEntry(description, 1, "distance", INT8OID, -1, 0);
		TupleDescInitBuiltinEntry(description, 2, "tid", INT8OID, -1, 0);
		queue->input = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
		queue->output = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
	}
	queue->overflow.rows = tuplesort_begin_heap(
		queue->input->tts_tupleDescriptor, lengthof(columns), columns, operators, collations,
		nulls_first, (int) (SORT_PARTS * queue->most * sizeof(Entry) / 1024), NULL, TUPLESORT_NONE);
}

static void
add_to_overflow(FlashQueue *queue, Entry entry)
{
	if (queue->overflow.rows == NULL)
		begin_overflow(queue);

	ExecClearTuple(queue->input);
	queue->input->tts_values[0] = Int64GetDatumFast(entry.distance);
	queue->input->tts_values[1] = Int64GetDatumFast(entry.tid);
	queue->input->tts_isnull[0] = queue->input->tts_isnull[1] = false;
	tuplesort_puttupleslot(queue->overflow.rows, ExecStoreVirtualTuple(queue->input));
	if (precedes(entry, queue->overflow.first))
		queue->overflow.first = entry;
}

static void
spill_farther_half(FlashQueue *queue)
{
	size_t count = queue->count;

	/* This puts the farthest row first. */
	entries_sort(queue->heap, count);
	queue->count = 0;
	for (size_t i = 0; i < count - count / 2; i++)
	{
		CHECK_FOR_INTERRUPTS();
		add_to_overflow(queue, queue->heap[i]);
	}

	/* Rows in ascending order are a heap. */
	for (size_t i = count; i-- > count - count / 2;)
		queue->heap[queue->count++] = queue->heap[i];
}

void
flash_queue_add(FlashQueue *queue, FlashMeasured row)
{
	Entry entry = entry_of(row);

	if (!precedes(entry, queue->overflow.first))
	{
		add_to_overflow(queue, entry);
		return;
	}

	if (queue->count == queue->most)
		spill_farther_half(queue);
	else if (queue->count == queue->room)
	{
		queue->room = Min(2 * queue->room, queue->most);
		queue->heap = repalloc_huge(queue->heap, queue->room * sizeof(Entry));
	}
	queue->count = entries_offer(queue->heap, queue->count, queue->room, entry);
}

static Entry
first_entry(const FlashQueue *queue)
{
	Entry first = queue->count > 0 ? queue->heap[0] : no_entry;

	if (precedes(queue->sorted.first, first))
		first = queue->sorted.first;
	return precedes(queue->overflow.first, first) ? queue->overflow.first : first;
}

bool
flash_queue_peek(const FlashQueue *queue, double *distance)
{
	Entry first = first_entry(queue);

	if (!precedes(first, no_entry))
		return false;
	*distance = row_of(first).distance;
	return true;
}

static void
read_sorted(FlashQueue *queue)
{
	if (!tuplesort_gettupleslot(queue->sorted.rows, true, false, queue->output, NULL))
	{
		end_sort(&queue->sorted);
		return;
	}
	slot_getallattrs(queue->output);
	queue->sorted.first = (Entry){DatumGetInt64(queue->output->tts_values[0]),
								  DatumGetInt64(queue->output->tts_values[1])};
}

static void
sort_overflow(FlashQueue *queue)
{
	for (; queue->sorted.rows != NULL; read_sorted(queue))
	{
		CHECK_FOR_INTERRUPTS();
		add_to_overflow(queue, queue->sorted.first);
	}
	tuplesort_performsort(queue->overflow.rows);
	queue->sorted = queue->overflow;
	queue->overflow = (Sort){NULL, no_entry};
	read_sorted(queue);
}

FlashMeasured
flash_queue_take(FlashQueue *queue)
{
	Entry first = first_entry(queue);

	if (!precedes(first, queue->overflow.first))
		sort_overflow(queue);

	if (!precedes(first, queue->sorted.first))
		read_sorted(queue);
	else
	{
		queue->count--;
		entries_replace_top(queue->heap, queue->count, queue->heap[queue->count]);
	}
	return row_of(first);
}
