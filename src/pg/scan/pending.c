/*
 * pending.c
 *	  Keeps the pending rows of a search in a binary heap.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/scan/pending.h"

#define FIRST_ROOM 64

/* Ties go by source and row, so the order does not depend on how a device or threads answer. */
static inline bool
precedes(const FlashPendingRow *a, const FlashPendingRow *b)
{
	if (a->bound != b->bound)
		return a->bound < b->bound;
	return a->source != b->source ? a->source < b->source : a->row < b->row;
}

/* The heap keeps its "worst" item on top, which here is the row to hand out next. */
#define FLASH_HEAP_ITEM FlashPendingRow
#define FLASH_HEAP_IS_WORSE(a, b) precedes(&(a), &(b))
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) rows_##name
#include "core/util/heap_template.h"

typedef const FlashPendingRow *RowPointer;

#define FLASH_HEAP_ITEM RowPointer
#define FLASH_HEAP_IS_WORSE(a, b) precedes(a, b)
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) nodes_##name
#include "core/util/heap_template.h"

static FlashSource *
source_of(const FlashPendingRows *pending, const FlashPendingRow *item)
{
	return &pending->sources->each[item->source];
}

static uint64
row_of(const FlashPendingRows *pending, const FlashPendingRow *item)
{
	return source_of(pending, item)->segment ? (uint32) item->row : item->row;
}

static BlockNumber
heap_block(const FlashSegment *segment, uint32 row)
{
	ItemPointerData tid = flash_segment_tid(segment, row);

	return ItemPointerGetBlockNumberNoCheck(&tid);
}

FlashPendingRows
flash_pending_create(FlashSources *sources)
{
	return (FlashPendingRows){sources, palloc(FIRST_ROOM * sizeof(FlashPendingRow)), 0, FIRST_ROOM};
}

void
flash_pending_add(FlashPendingRows *pending, FlashSource *source, const FlashTopK *found,
				  float any_order)
{
	if (pending->count + found->count > pending->room)
	{
		pending->room = pending->count + found->count;
		pending->heap = repalloc_huge(pending->heap, pending->room * sizeof(FlashPendingRow));
	}

	for (size_t i = 0; i < found->count; i++)
	{
		const FlashCandidate *next = &found->candidates[i];
		FlashPendingRow item = {next->bound, source - pending->sources->each, next->row};

		CHECK_FOR_INTERRUPTS();
		if (!flash_source_offer(source, next->row))
			continue;

		/* The rows of index pages are in about the order of the heap already. */
		if (next->bound < any_order)
		{
			item.bound = -INFINITY;
			if (source->segment != NULL)
				item.row |= (uint64) heap_block(source->segment, next->row) << 32;
		}
		pending->count = rows_offer(pending->heap, pending->count, pending->room, item);
	}
}

bool
flash_pending_take(FlashPendingRows *pending, ItemPointer heap_tid)
{
	FlashPendingRow *heap = pending->heap;
	FlashPendingRow first = heap[0];
	FlashSource *source = source_of(pending, &first);
	size_t count = --pending->count;

	rows_replace_top(heap, count, heap[count]);

	/* The next row is on top now, and the one after it is one of the two below. */
	for (size_t i = 0; i < Min(count, 3); i++)
	{
		const FlashSegment *segment = source_of(pending, &heap[i])->segment;

		if (segment != NULL)
			__builtin_prefetch(flash_segment_row(segment, row_of(pending, &heap[i])));
	}
	pending->last_source = source;
	pending->last_row = row_of(pending, &first);
	return flash_source_tid(source, pending->last_row, heap_tid) &&
		   flash_source_hand_out(source, heap_tid);
}

void
flash_pending_withdraw(FlashPendingRows *pending)
{
	for (const FlashPendingRow *item = pending->heap; item < pending->heap + pending->count; item++)
		flash_source_withdraw(source_of(pending, item), row_of(pending, item));
	pfree(pending->heap);
	*pending = flash_pending_create(pending->sources);
}

void
flash_pending_drop(FlashPendingRows *pending, const FlashSource *source)
{
	size_t count = pending->count;

	pending->count = 0;
	for (size_t i = 0; i < count; i++)
		if (source_of(pending, &pending->heap[i]) != source)
			pending->count =
				rows_offer(pending->heap, pending->count, pending->room, pending->heap[i]);
}

/* The next row is always a child of an earlier one, so a small heap of those children finds it. */
int
flash_pending_tids(const FlashPendingRows *pending, float beyond, ItemPointerData *tids, int count)
{
	RowPointer nodes[FLASH_MAX_LOOKAHEAD + 1];
	size_t node_count = pending->count > 0;
	int listed = 0;

	nodes[0] = pending->heap;
	for (int i = 0; i < Min(count, FLASH_MAX_LOOKAHEAD) && node_count > 0; i++)
	{
		RowPointer next = nodes[0];
		const FlashSegment *segment = source_of(pending, next)->segment;
		size_t left_child = 2 * (next - pending->heap) + 1;

		if (next->bound >= beyond)
			break;
		if (segment != NULL)
		{
			/* A deleted row's TID may be past the table's end, and a damaged row's is zeros. */
			tids[listed] = flash_segment_tid(segment, row_of(pending, next));
			listed += ItemPointerIsValid(&tids[listed]) &&
					  !flash_is_deleted(source_of(pending, next)->mapping, row_of(pending, next));
		}

		node_count--;
		nodes_replace_top(nodes, node_count, nodes[node_count]);
		for (size_t child = left_child; child < Min(left_child + 2, pending->count); child++)
			node_count = nodes_offer(nodes, node_count, lengthof(nodes), &pending->heap[child]);
	}
	return listed;
}
