/*
 * index_tids.c
 *	  Reads TIDs from other indexes.
 *
 * A single index is read TID by TID if it can be, or else by GIN's posting lists.  A TIDBitmap
 * takes several times as long, cannot be given up halfway, and loses its offsets beyond work_mem.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/nbtree.h"
#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "pg/common/compat.h"
#include "pg/filter/gin_postings.h"
#include "pg/filter/index_tids.h"
#include "pg/filter/methods.h"

#define BATCH_TIDS 512

/* About the memory for the keys that are looked up together. */
#define KEY_BATCH_BYTES ((Size) 128 << 10)

typedef enum Outcome
{
	FINISHED,
	GAVE_UP,
	NEEDS_BITMAP /* nothing has been read */
} Outcome;

/* TIDs on their way to the receiver, directly or through a test of their rows. */
typedef struct Batch
{
	const FlashTidReader *reader;
	FlashPageTest *pages; /* NULL until a row has to be tested */
	bool is_uncertain;	  /* the postings that are being read need a recheck */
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

static inline void
add_tid(Batch *batch, ItemPointerData tid)
{
	batch->tids[batch->count++] = tid;
	if (batch->count == BATCH_TIDS)
		send_batch(batch);
}

static inline bool
needs_test(const Batch *batch, bool uncertain)
{
	return batch->reader->recheck == FLASH_RECHECK_ALL ||
		   (uncertain && batch->reader->recheck == FLASH_RECHECK_UNCERTAIN);
}

/* With NULL for 'offsets', any row of the page may be meant. */
static inline void
add_rows(Batch *batch, BlockNumber block, const OffsetNumber *offsets, int count, bool uncertain)
{
	const FlashTidReader *reader = batch->reader;

	batch->total += count;
	if (offsets == NULL || needs_test(batch, uncertain))
	{
		if (batch->pages == NULL)
			batch->pages =
				flash_page_test_begin(reader->test, NULL, reader->receiver, reader->argument);
		flash_test_page(batch->pages, block, offsets, count);
		return;
	}

	for (int i = 0; i < count; i++)
	{
		ItemPointerData tid;

		ItemPointerSet(&tid, block, offsets[i]);
		add_tid(batch, tid);
	}
}

/* A B-tree's scan has copied all matches of its present leaf.  This takes the remaining ones. */
static void
add_rest_of_leaf(Batch *batch, IndexScanDesc scan)
{
	BTScanPos leaf = &((BTScanOpaque) scan->opaque)->currPos;

	for (int i = leaf->itemIndex + 1; i <= leaf->lastItem; i++)
		add_tid(batch, leaf->items[i].heapTid);
	batch->total += leaf->lastItem - leaf->itemIndex;
	pgstat_count_index_tuples(scan->indexRelation, leaf->lastItem - leaf->itemIndex);
	leaf->itemIndex = leaf->lastItem;
}

static Outcome
add_index_scan(Batch *batch, IndexScanDesc scan)
{
	while (batch->reader->must_finish || batch->total <= batch->reader->most_tids)
	{
		ItemPointer tid = index_getnext_tid(scan, ForwardScanDirection);

		if (tid == NULL)
			return FINISHED;
		add_rows(batch, ItemPointerGetBlockNumber(tid), &tid->ip_posid, 1, scan->xs_recheck);
		if (scan->indexRelation->rd_rel->relam == BTREE_AM_OID &&
			!needs_test(batch, scan->xs_recheck))
			add_rest_of_leaf(batch, scan);
	}
	return GAVE_UP;
}

static void
add_postings(void *argument, const ItemPointerData *tids, int count)
{
	Batch *batch = argument;

	if (!needs_test(batch, batch->is_uncertain))
	{
		batch->total += count;
		batch->reader->receiver(batch->reader->argument, tids, count);
		return;
	}
	for (int i = 0; i < count; i++)
		add_rows(batch, ItemPointerGetBlockNumber(&tids[i]), &tids[i].ip_posid, 1, true);
}

static Outcome
add_gin_scan(Batch *batch, IndexScanDesc scan)
{
	FlashGinCover cover;

	if (scan->indexRelation->rd_rel->relam != GIN_AM_OID)
		return NEEDS_BITMAP;

	/*
	 * Unless a cover is minimal, it may be large although few rows match.  But all rows may match
	 * too, as when a generic plan gets an empty object for meta @> $1.
	 */
	if (!flash_find_gin_cover(scan, &cover) ||
		(cover.tids > batch->reader->most_tids && !cover.is_minimal))
		return batch->reader->is_guess ? GAVE_UP : NEEDS_BITMAP;
	if (cover.tids > batch->reader->most_tids && !batch->reader->must_finish)
		return GAVE_UP;

	batch->is_uncertain = !cover.is_exact;
	flash_read_gin_cover(scan, &cover, add_postings, batch);
	return FINISHED;
}

static Outcome
add_single_index(Batch *batch, BitmapIndexScanState *node)
{
	Instrumentation *instrument = node->ss.ps.instrument;
	IndexScanDesc scan = node->biss_ScanDesc;
	Outcome outcome;

	if (instrument != NULL)
		InstrStartNode(instrument);
	outcome = scan->indexRelation->rd_indam->amgettuple ? add_index_scan(batch, scan)
														: add_gin_scan(batch, scan);
	if (instrument != NULL)
		InstrStopNode(instrument, batch->total);

	/* This gives up the pin that an unfinished scan holds. */
	if (outcome == GAVE_UP)
		index_rescan(scan, node->biss_ScanKeys, node->biss_NumScanKeys, NULL, 0);
	return outcome;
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
	Batch batch = {reader};
	Outcome outcome = NEEDS_BITMAP;

	ExecReScan(bitmap);
	if (IsA(bitmap, BitmapIndexScanState) &&
		((BitmapIndexScanState *) bitmap)->biss_NumArrayKeys == 0)
		outcome = add_single_index(&batch, (BitmapIndexScanState *) bitmap);
	if (outcome == NEEDS_BITMAP)
		add_bitmap(&batch, bitmap);
	finish_batch(&batch);
	return outcome != GAVE_UP;
}

/* The key column = ANY (array).  A B-tree finds an array's elements with fewer descents. */
static void
init_array_key(ScanKey key, List *join)
{
	Oid opno = list_nth_oid(join, FLASH_JOIN_OPERATOR);
	Oid column_type;
	Oid key_type;

	op_input_types(opno, &column_type, &key_type);
	ScanKeyEntryInitialize(key, SK_SEARCHARRAY, 1, BTEqualStrategyNumber, key_type,
						   list_nth_oid(join, FLASH_JOIN_COLLATION), get_opcode(opno), 0);
}

/* Makes an array of the plan's next keys, in the context.  Returns false if they were its last. */
static bool
next_keys(PlanState *keys, MemoryContext context, Datum *array)
{
	Oid type = TupleDescAttr(ExecGetResultType(keys), 0)->atttypid;
	ArrayBuildState *elements = initArrayResult(type, context, false);
	TupleTableSlot *row;

	do
	{
		bool isnull = true;
		Datum key = 0;

		row = ExecProcNode(keys);
		if (!TupIsNull(row))
			key = slot_getattr(row, 1, &isnull);
		if (!isnull)
			accumArrayResult(elements, key, false, type, context);
	} while (!TupIsNull(row) && MemoryContextMemAllocated(context, false) < KEY_BATCH_BYTES);

	*array = makeArrayResult(elements, context);
	return !TupIsNull(row);
}

bool
flash_read_join_keys(const FlashTidReader *reader, PlanState *keys, List *join)
{
	Relation index = index_open(list_nth_oid(join, FLASH_JOIN_INDEX), AccessShareLock);
	IndexScanDesc scan =
		flash_index_beginscan(reader->test->table, index, reader->test->snapshot, 1, 0);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash join keys", ALLOCSET_DEFAULT_SIZES);
	Batch batch = {reader};
	Outcome outcome = FINISHED;
	bool has_more = true;
	ScanKeyData key;

	init_array_key(&key, join);
	ExecReScan(keys);
	while (has_more && outcome == FINISHED)
	{
		MemoryContextReset(context);
		has_more = next_keys(keys, context, &key.sk_argument);
		index_rescan(scan, &key, 1, NULL, 0);
		outcome = add_index_scan(&batch, scan);
	}
	finish_batch(&batch);
	index_endscan(scan);
	index_close(index, NoLock);
	MemoryContextDelete(context);
	return outcome == FINISHED;
}
