/*
 * index_tids.c
 *	  Reads TIDs from other indexes.
 *
 * A single index that can return its TIDs one by one is read that way.  A TIDBitmap takes several
 * times as long, cannot be given up halfway, and loses its offsets when it outgrows work_mem.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/stratnum.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "pg/common/compat.h"
#include "pg/filter/index_tids.h"
#include "pg/filter/methods.h"

#define BATCH_TIDS 512

/* TIDs on their way to the receiver, directly or through a test of their rows. */
typedef struct Batch
{
	const FlashTidReader *reader;
	FlashPageTest *pages; /* NULL until a row has to be tested */
	double total;
	int count;
	ItemPointerData tids[BATCH_TIDS];
} Batch;

static void
send_batch(Batch *batch)
{
	CHECK_FOR_INTERRUPTS();
	batch->reader->receiver(batch->reader->argument, batch->tids, batch->count);
	batch->count = 0;
}

static void
finish_batch(Batch *batch)
{
	send_batch(batch);
	if (batch->pages != NULL)
		flash_page_test_end(batch->pages);
}

/* With NULL for 'offsets', any row of the page may be meant. */
static inline void
add_rows(Batch *batch, BlockNumber block, const OffsetNumber *offsets, int count, bool uncertain)
{
	const FlashTidReader *reader = batch->reader;

	batch->total += count;
	if (offsets == NULL || reader->recheck == FLASH_RECHECK_ALL ||
		(uncertain && reader->recheck == FLASH_RECHECK_UNCERTAIN))
	{
		if (batch->pages == NULL)
			batch->pages =
				flash_page_test_begin(reader->test, NULL, reader->receiver, reader->argument);
		flash_test_page(batch->pages, block, offsets, count);
		return;
	}

	for (int i = 0; i < count; i++)
	{
		ItemPointerSet(&batch->tids[batch->count], block, offsets[i]);
		if (++batch->count == BATCH_TIDS)
			send_batch(batch);
	}
}

/* Returns false if it gave up. */
static bool
add_index_scan(Batch *batch, IndexScanDesc scan)
{
	while (batch->total <= batch->reader->most_tids)
	{
		ItemPointer tid = index_getnext_tid(scan, ForwardScanDirection);

		if (tid == NULL)
			return true;
		add_rows(batch, ItemPointerGetBlockNumber(tid), &tid->ip_posid, 1, scan->xs_recheck);
	}
	return false;
}

static bool
add_single_index(Batch *batch, BitmapIndexScanState *node)
{
	Instrumentation *instrument = node->ss.ps.instrument;
	bool is_complete;

	if (instrument != NULL)
		InstrStartNode(instrument);
	is_complete = add_index_scan(batch, node->biss_ScanDesc);
	if (instrument != NULL)
		InstrStopNode(instrument, batch->total);

	/* This gives up the pin that an unfinished scan holds. */
	if (!is_complete)
		index_rescan(node->biss_ScanDesc, node->biss_ScanKeys, node->biss_NumScanKeys, NULL, 0);
	return is_complete;
}

static void
add_bitmap(Batch *batch, PlanState *node)
{
	TIDBitmap *bitmap = (TIDBitmap *) MultiExecProcNode(node);
	TBMPrivateIterator *iterator = tbm_begin_private_iterate(bitmap);
	BlockNumber blocks = RelationGetNumberOfBlocks(batch->reader->test->table);
	FlashBitmapPage page;

	/* A BRIN index names whole ranges of pages, which may reach beyond the table's end. */
	while (flash_next_bitmap_page(iterator, &page) && page.block < blocks)
		add_rows(batch, page.block, page.is_lossy ? NULL : page.offsets, page.count, page.recheck);
	tbm_end_private_iterate(iterator);
	tbm_free(bitmap);
}

bool
flash_read_bitmap(const FlashTidReader *reader, PlanState *bitmap)
{
	BitmapIndexScanState *single = (BitmapIndexScanState *) bitmap;
	Batch batch = {reader};
	bool is_complete = true;

	ExecReScan(bitmap);
	if (IsA(bitmap, BitmapIndexScanState) && single->biss_NumArrayKeys == 0 &&
		single->biss_RelationDesc->rd_indam->amgettuple != NULL)
		is_complete = add_single_index(&batch, single);
	else
		add_bitmap(&batch, bitmap);
	finish_batch(&batch);
	return is_complete;
}

static void
init_equality_key(ScanKey key, List *join)
{
	Oid opno = list_nth_oid(join, FLASH_JOIN_OPERATOR);
	Oid column_type;
	Oid key_type;

	op_input_types(opno, &column_type, &key_type);
	ScanKeyEntryInitialize(key, 0, 1, BTEqualStrategyNumber, key_type,
						   list_nth_oid(join, FLASH_JOIN_COLLATION), get_opcode(opno), 0);
}

bool
flash_read_join_keys(const FlashTidReader *reader, PlanState *keys, List *join)
{
	Relation index = index_open(list_nth_oid(join, FLASH_JOIN_INDEX), AccessShareLock);
	IndexScanDesc scan =
		flash_index_beginscan(reader->test->table, index, reader->test->snapshot, 1, 0);
	Batch batch = {reader};
	bool is_complete = true;
	ScanKeyData key;

	init_equality_key(&key, join);
	ExecReScan(keys);
	while (is_complete)
	{
		TupleTableSlot *row = ExecProcNode(keys);
		bool isnull;

		if (TupIsNull(row))
			break;
		key.sk_argument = slot_getattr(row, 1, &isnull);
		if (isnull)
			continue;
		index_rescan(scan, &key, 1, NULL, 0);
		is_complete = add_index_scan(&batch, scan);
	}
	finish_batch(&batch);
	index_endscan(scan);
	index_close(index, NoLock);
	return is_complete;
}
