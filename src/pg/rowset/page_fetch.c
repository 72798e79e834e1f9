/*
 * page_fetch.c
 *	  Visits heap pages in order, and prefetches the later ones into the processor's cache.
 *
 * Pages are pinned in groups, two groups before they are read, and their tuples are prefetched one
 * group before.  Each prefetch also misses the TLB, and such misses overlap only if they are
 * issued close together.  As in a sequential scan, a visible tuple is read under the pin alone.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/common/compat.h"
#include "pg/rowset/heap_read_ahead.h"
#include "pg/rowset/page_fetch.h"
#include "pg/rowset/visibility.h"
#include "pg/storage/buffer_hints.h"

#define MAX_GROUP 8
#define GROUPS_PINNED 3
#define MAX_RUNS 1024

/* Consecutive rows of the list that are in one page. */
typedef struct PageRun
{
	Buffer buffer;
	size_t first;
	size_t end;
} PageRun;

struct FlashPageFetch
{
	FlashRowset *rowset;
	const uint32 *rows;
	size_t count;
	size_t next;
	TupleTableSlot **slots; /* one for each leaf; NULL until first used */
	ExprContext *scratch;

	/* The runs that have been unpinned, entered and pinned so far, in ascending order. */
	size_t unpinned;
	size_t entered;
	size_t pinned;
	size_t group;			/* the runs in a group */
	size_t most_kept;		/* the entered runs that may stay pinned */
	size_t listed;			/* the rows in all runs that have been pinned */
	size_t covered;			/* the rows for which reading ahead has been decided */
	size_t next_look;		/* the row from which a miss leads to more reading ahead */
	PageRun runs[MAX_RUNS]; /* a ring */

	HeapTupleData tuples[MaxHeapTuplesPerPage]; /* of the current run; no t_data if invisible */
};

static FlashMember *
member_at(const FlashPageFetch *fetch, size_t place)
{
	return &fetch->rowset->members[fetch->rows[place]];
}

static PageRun *
nth_run(FlashPageFetch *fetch, size_t n)
{
	return &fetch->runs[n % MAX_RUNS];
}

/* The pins to hold at most: a backend's share of shared buffers, or an eighth of the local ones. */
static size_t
pins_to_spare(const FlashRowset *rowset)
{
	int share =
		RelationUsesLocalBuffers(rowset->index) ? num_temp_buffers / 8 : NBuffers / MaxBackends;

	return Max(1, Min(share, MAX_RUNS - GROUPS_PINNED * MAX_GROUP - 1));
}

FlashPageFetch *
flash_page_fetch_begin(FlashRowset *rowset, const uint32 *rows, size_t count)
{
	FlashPageFetch *fetch = palloc0(sizeof(FlashPageFetch));

	fetch->rowset = rowset;
	fetch->rows = rows;
	fetch->count = count;
	fetch->slots = palloc0(rowset->leaf_count * sizeof(TupleTableSlot *));
	fetch->scratch = CreateStandaloneExprContext();
	fetch->most_kept = pins_to_spare(rowset);
	fetch->group = Max(1, Min(fetch->most_kept / MAX_GROUP, MAX_GROUP));
	return fetch;
}

void
flash_page_fetch_end(FlashPageFetch *fetch)
{
	for (; fetch->unpinned < fetch->pinned; fetch->unpinned++)
		ReleaseBuffer(nth_run(fetch, fetch->unpinned)->buffer);
	for (uint32 i = 0; i < fetch->rowset->leaf_count; i++)
		if (fetch->slots[i])
			ExecDropSingleTupleTableSlot(fetch->slots[i]);
	FreeExprContext(fetch->scratch, true);
	pfree(fetch->slots);
	pfree(fetch);
}

/* Consecutive pages are left to the kernel, which reads those ahead in larger pieces. */
static void
read_ahead(FlashPageFetch *fetch, Relation heap)
{
	bool is_wanted = flash_should_read_heap_ahead(heap);

	fetch->covered = Max(fetch->covered, fetch->listed);
	fetch->next_look = fetch->covered;
	for (int pages = 0; pages < FLASH_HEAP_READ_AHEAD && fetch->covered < fetch->count;
		 fetch->covered++)
	{
		const FlashMember *member = member_at(fetch, fetch->covered);
		const FlashMember *previous = member_at(fetch, fetch->covered - 1);
		BlockNumber block = ItemPointerGetBlockNumber(&member->tid);
		BlockNumber step = block - ItemPointerGetBlockNumber(&previous->tid);

		if (is_wanted && step > 1)
			PrefetchBuffer(fetch->rowset->leaves[member->leaf].heap, MAIN_FORKNUM, block);
		pages += step > 0;
	}
}

static void
pin_run(FlashPageFetch *fetch)
{
	PageRun *run = nth_run(fetch, fetch->pinned++);
	const FlashMember *first = member_at(fetch, fetch->listed);
	BlockNumber block = ItemPointerGetBlockNumber(&first->tid);
	size_t end = Min(fetch->count, fetch->listed + MaxHeapTuplesPerPage);
	Relation heap = fetch->rowset->leaves[first->leaf].heap;
	int64 misses = flash_buffer_misses();

	run->first = fetch->listed++;
	while (fetch->listed < end && member_at(fetch, fetch->listed)->leaf == first->leaf &&
		   ItemPointerGetBlockNumber(&member_at(fetch, fetch->listed)->tid) == block)
		fetch->listed++;
	run->end = fetch->listed;
	run->buffer = flash_read_hinted_buffer(heap, block);
	if (flash_buffer_misses() > misses && fetch->listed >= fetch->next_look)
		read_ahead(fetch, heap);
}

/* Line pointers may change while the page is not locked, but a wrong guess does no harm. */
static void
prefetch_tuples(const FlashPageFetch *fetch, const PageRun *run)
{
	Page page = BufferGetPage(run->buffer);

	for (size_t i = run->first; i < run->end; i++)
	{
		ItemId item = PageGetItemId(page, ItemPointerGetOffsetNumber(&member_at(fetch, i)->tid));
		const char *tuple = (const char *) page + ItemIdGetOffset(item);

		__builtin_prefetch(tuple);
		__builtin_prefetch(tuple + FLASH_CACHE_LINE - 1);
	}
}

static HeapTupleData
find_tuple(const FlashRowset *rowset, FlashMember *member, Buffer buffer)
{
	Relation heap = rowset->leaves[member->leaf].heap;

	if (member->roles & FLASH_UNCHECKED)
		return flash_page_tuple_if_visible(heap, buffer, &member->tid, rowset->snapshot);
	return flash_page_tuple_again(heap, buffer, &member->tid);
}

static void
look_ahead(FlashPageFetch *fetch)
{
	size_t next_group = fetch->entered + fetch->group;
	size_t first_new = fetch->pinned;

	CHECK_FOR_INTERRUPTS();
	while (fetch->pinned < fetch->entered + GROUPS_PINNED * fetch->group &&
		   fetch->listed < fetch->count)
		pin_run(fetch);
	for (size_t n = first_new; n < fetch->pinned; n++)
	{
		const char *page = BufferGetPage(nth_run(fetch, n)->buffer);

		__builtin_prefetch(page);
		__builtin_prefetch(page + FLASH_CACHE_LINE);
	}
	for (size_t n = next_group; n < Min(fetch->pinned, next_group + fetch->group); n++)
		prefetch_tuples(fetch, nth_run(fetch, n));
}

static void
enter_run(FlashPageFetch *fetch)
{
	const PageRun *run = nth_run(fetch, fetch->entered);

	if (fetch->entered % fetch->group == 0)
		look_ahead(fetch);
	fetch->entered++;

	LockBuffer(run->buffer, BUFFER_LOCK_SHARE);
	for (size_t i = run->first; i < run->end; i++)
		fetch->tuples[i - run->first] = find_tuple(fetch->rowset, member_at(fetch, i), run->buffer);
	LockBuffer(run->buffer, BUFFER_LOCK_UNLOCK);
}

static void
read_key(FlashPageFetch *fetch, uint32 row, TupleTableSlot *slot)
{
	FlashRowset *rowset = fetch->rowset;
	NullableDatum key;

	fetch->scratch->ecxt_scantuple = slot;
	key.value = ExecEvalExprSwitchContext(rowset->leaves[rowset->members[row].leaf].key,
										  fetch->scratch, &key.isnull);
	flash_rowset_set_key(rowset, row, key);
	if (!rowset->key_by_value)
		ResetExprContext(fetch->scratch);
}

TupleTableSlot *
flash_page_fetch_next(FlashPageFetch *fetch)
{
	uint32 row = fetch->rows[fetch->next];
	FlashMember *member = &fetch->rowset->members[row];
	TupleTableSlot **slot = &fetch->slots[member->leaf];
	HeapTuple tuple;

	if (fetch->entered == 0 || fetch->next == nth_run(fetch, fetch->entered - 1)->end)
		enter_run(fetch);
	tuple = &fetch->tuples[fetch->next++ - nth_run(fetch, fetch->entered - 1)->first];
	if (tuple->t_data == NULL)
	{
		member->roles = 0;
		return NULL;
	}

	if (*slot == NULL)
		*slot = MakeSingleTupleTableSlot(RelationGetDescr(fetch->rowset->leaves[member->leaf].heap),
										 &TTSOpsHeapTuple);
	ExecStoreHeapTuple(tuple, *slot, false);
	if (member->roles & FLASH_UNCHECKED)
		read_key(fetch, row, *slot);
	member->roles &= ~FLASH_UNCHECKED;
	return *slot;
}

int
flash_page_fetch_spare_pins(const FlashPageFetch *fetch)
{
	return (int) fetch->most_kept - (int) (fetch->entered - fetch->unpinned);
}

/* The current page stays pinned, since it may have more rows. */
void
flash_page_fetch_unpin(FlashPageFetch *fetch)
{
	for (; fetch->unpinned + 1 < fetch->entered; fetch->unpinned++)
		ReleaseBuffer(nth_run(fetch, fetch->unpinned)->buffer);
}

void
flash_check_rows(FlashRowset *rowset, uint32 first)
{
	uint32 *rows = flash_alloc((rowset->count - first) * sizeof(uint32));
	size_t count = 0;
	FlashPageFetch *fetch;

	for (uint32 row = first; row < rowset->count; row++)
		if (rowset->members[row].roles & FLASH_UNCHECKED)
			rows[count++] = row;

	fetch = flash_page_fetch_begin(rowset, rows, count);
	for (size_t i = 0; i < count; i++)
	{
		flash_page_fetch_next(fetch);
		flash_page_fetch_unpin(fetch);
	}
	flash_page_fetch_end(fetch);
	pfree(rows);
}
