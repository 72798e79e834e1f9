/*
 * page_test.c
 *	  Tests the rows of heap pages, a few pages after they are pinned.
 *
 * A page of vectors has only a few rows, so the time goes into cache misses on its header and on
 * each row.  A page's header is prefetched when it is pinned, and its rows when the next one is.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"

#include "core/util/simd.h"
#include "pg/filter/page_test.h"
#include "pg/rowset/visibility.h"
#include "pg/storage/buffer_hints.h"

#define PINNED_PAGES 3

/* A page with more rows than this is read in sequence anyway. */
#define MOST_PREFETCHED_ROWS 32

/* So much of the start of each row is prefetched, and half as much of its end. */
#define PREFETCHED_BYTES 256

#define ALL_CHAINS (-1)

typedef struct PinnedPage
{
	Buffer buffer;
	int count; /* of offsets, or ALL_CHAINS */
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} PinnedPage;

struct FlashPageTest
{
	FlashRowTest *test;
	BufferAccessStrategy strategy;
	FlashTidReceiver receiver;
	void *argument;
	TupleTableSlot *row;

	/* The nth page that was pinned is at n % PINNED_PAGES. */
	uint64 pinned;
	uint64 tested;
	BlockNumber last_block;
	PinnedPage pages[PINNED_PAGES];
};

FlashPageTest *
flash_page_test_begin(FlashRowTest *test, BufferAccessStrategy strategy, FlashTidReceiver receiver,
					  void *argument)
{
	FlashPageTest *pages = palloc0(sizeof(FlashPageTest));

	pages->test = test;
	pages->strategy = strategy;
	pages->receiver = receiver;
	pages->argument = argument;
	pages->row = table_slot_create(test->table, NULL);
	return pages;
}

/* The page is not locked, so what is read here may serve as a hint and for nothing else. */
static void
prefetch_rows(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (int offset = FirstOffsetNumber; offset <= Min(last, MOST_PREFETCHED_ROWS); offset++)
	{
		ItemIdData item = *PageGetItemId(page, offset);

		/* The columns that filters test come before the vector, or after it. */
		for (int done = 0; done < Min(item.lp_len, PREFETCHED_BYTES); done += FLASH_CACHE_LINE)
		{
			__builtin_prefetch(page + item.lp_off + done);
			__builtin_prefetch(page + item.lp_off + item.lp_len - 1 - done / 2);
		}
	}
}

/* The visible version of the chain with this root.  Its t_data is NULL if there is none. */
static HeapTupleData
visible_version(const FlashRowTest *test, Buffer buffer, ItemPointerData root, bool all_visible)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, ItemPointerGetOffsetNumber(&root));

	if (all_visible && ItemIdIsNormal(item))
	{
		HeapTupleHeader header = (HeapTupleHeader) PageGetItem(page, item);

		return (HeapTupleData){ItemIdGetLength(item), root, RelationGetRelid(test->table),
							   HeapTupleHeaderIsHeapOnly(header) ? NULL : header};
	}
	return flash_page_tuple_if_visible(test->table, buffer, &root, test->snapshot);
}

/* Returns how many chains have a visible version, and gives the root and the version of each. */
static int
find_visible(const FlashRowTest *test, const PinnedPage *pinned, ItemPointerData *roots,
			 HeapTupleData *versions)
{
	Page page = BufferGetPage(pinned->buffer);
	BlockNumber block = BufferGetBlockNumber(pinned->buffer);
	OffsetNumber last;
	bool all_visible;
	int found = 0;

	LockBuffer(pinned->buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	all_visible = PageIsAllVisible(page) && !test->snapshot->takenDuringRecovery &&
				  !IsolationIsSerializable();

	for (int i = 0; i < (pinned->count == ALL_CHAINS ? last : pinned->count); i++)
	{
		OffsetNumber offset = pinned->count == ALL_CHAINS ? i + 1 : pinned->offsets[i];

		if (offset > last)
			continue;
		ItemPointerSet(&roots[found], block, offset);
		versions[found] = visible_version(test, pinned->buffer, roots[found], all_visible);
		found += versions[found].t_data != NULL;
	}
	LockBuffer(pinned->buffer, BUFFER_LOCK_UNLOCK);
	return found;
}

static void
test_oldest_page(FlashPageTest *pages)
{
	const PinnedPage *pinned = &pages->pages[pages->tested++ % PINNED_PAGES];
	ItemPointerData roots[MaxHeapTuplesPerPage];
	HeapTupleData versions[MaxHeapTuplesPerPage];
	int count = find_visible(pages->test, pinned, roots, versions);
	int passed = 0;

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ExecStoreBufferHeapTuple(&versions[i], pages->row, pinned->buffer);
		if (flash_row_passes(pages->test, pages->row))
			roots[passed++] = roots[i];
	}
	ExecClearTuple(pages->row);
	ReleaseBuffer(pinned->buffer);

	if (passed > 0)
		pages->receiver(pages->argument, roots, passed);
}

void
flash_test_page(FlashPageTest *pages, BlockNumber block, const OffsetNumber *offsets, int count)
{
	PinnedPage *pinned = &pages->pages[pages->pinned % PINNED_PAGES];
	Buffer previous =
		pages->pinned > 0 ? pages->pages[(pages->pinned - 1) % PINNED_PAGES].buffer : InvalidBuffer;

	CHECK_FOR_INTERRUPTS();
	pinned->buffer = flash_read_next_buffer(
		pages->test->table, block, block == pages->last_block + 1 ? previous : InvalidBuffer,
		pages->strategy);
	pages->last_block = block;
	__builtin_prefetch(BufferGetPage(pinned->buffer));
	pinned->count = offsets ? count : ALL_CHAINS;
	if (offsets)
		memcpy(pinned->offsets, offsets, count * sizeof(OffsetNumber));

	if (BufferIsValid(previous))
		prefetch_rows(previous);
	if (++pages->pinned - pages->tested == PINNED_PAGES)
		test_oldest_page(pages);
}

void
flash_page_test_end(FlashPageTest *pages)
{
	while (pages->tested < pages->pinned)
		test_oldest_page(pages);
	ExecDropSingleTupleTableSlot(pages->row);
	pfree(pages);
}

BlockNumber
flash_begin_table_scan(const FlashRowTest *test)
{
	PredicateLockRelation(test->table, test->snapshot);
	pgstat_count_heap_scan(test->table);
	return RelationGetNumberOfBlocks(test->table);
}

BufferAccessStrategy
flash_table_scan_strategy(const FlashRowTest *test, BlockNumber blocks)
{
	return !RelationUsesLocalBuffers(test->table) && blocks > (BlockNumber) NBuffers / 4
			   ? GetAccessStrategy(BAS_BULKREAD)
			   : NULL;
}
