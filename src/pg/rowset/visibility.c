/*
 * visibility.c
 *	  Fetches the version of a row that a snapshot sees, and reads its indexed value.
 *
 * VACUUM may free a TID after its record was read, and another row may then take it.  No interlock
 * is needed against that, because the new row is too recent for the snapshot.  See src/pg/README.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/rowset/visibility.h"
#include "pg/storage/buffer_hints.h"

FlashFetcher *
flash_fetcher_begin(Relation table, Relation index, Snapshot snapshot)
{
	FlashFetcher *fetcher = palloc(sizeof(FlashFetcher));

	*fetcher = (FlashFetcher){.table = table,
							  .index = index,
							  .snapshot = snapshot,
							  .fetch = table_index_fetch_begin(table),
							  .slot = table_slot_create(table, NULL),
							  .scratch = CreateStandaloneExprContext()};
	return fetcher;
}

void
flash_fetcher_release(FlashFetcher *fetcher)
{
	ExecClearTuple(fetcher->slot);
	table_index_fetch_reset(fetcher->fetch);
	ResetExprContext(fetcher->scratch);
}

void
flash_fetcher_end(FlashFetcher *fetcher)
{
	if (fetcher->toast != NULL)
		flash_toast_reader_end(fetcher->toast);
	FreeExprContext(fetcher->scratch, true);
	ExecDropSingleTupleTableSlot(fetcher->slot);
	table_index_fetch_end(fetcher->fetch);
	pfree(fetcher);
}

TupleTableSlot *
flash_fetch_if_visible(FlashFetcher *fetcher, ItemPointer tid)
{
	bool call_again = false;

	if (!table_index_fetch_tuple(fetcher->fetch, tid, fetcher->snapshot, fetcher->slot, &call_again,
								 NULL))
		return NULL;
	*tid = fetcher->slot->tts_tid;
	return fetcher->slot;
}

bool
flash_fetch_hinted(Relation heap, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	HeapTuple tuple = &((BufferHeapTupleTableSlot *) slot)->base.tupdata;
	Buffer buffer = flash_read_hinted_buffer(heap, ItemPointerGetBlockNumber(tid));

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	*tuple = flash_page_tuple_if_visible(heap, buffer, tid, snapshot);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (tuple->t_data != NULL)
	{
		ExecStorePinnedBufferHeapTuple(tuple, slot, buffer);
		return true;
	}
	ReleaseBuffer(buffer);
	ExecClearTuple(slot);
	return false;
}

TupleTableSlot *
flash_fetch_one_of_many(FlashFetcher *fetcher, ItemPointer tid, BlockNumber next)
{
	if (fetcher->table->rd_tableam != GetHeapamTableAmRoutine())
		return flash_fetch_if_visible(fetcher, tid);

	if (BlockNumberIsValid(next))
		flash_prefetch_hinted_page(fetcher->table, next);
	return flash_fetch_hinted(fetcher->table, tid, fetcher->snapshot, fetcher->slot) ? fetcher->slot
																					 : NULL;
}

/* A version that the snapshot sees cannot be pruned, so this should not happen. */
static void
report_lost_row(Relation table, ItemPointer tid)
{
	elog(ERROR, "could not fetch row (%u,%u) of \"%s\" again", ItemPointerGetBlockNumber(tid),
		 ItemPointerGetOffsetNumber(tid), RelationGetRelationName(table));
}

TupleTableSlot *
flash_fetch_again(FlashFetcher *fetcher, ItemPointer tid)
{
	if (!table_tuple_fetch_row_version(fetcher->table, tid, fetcher->snapshot, fetcher->slot))
		report_lost_row(fetcher->table, tid);
	return fetcher->slot;
}

HeapTupleData
flash_page_tuple_if_visible(Relation heap, Buffer buffer, ItemPointer tid, Snapshot snapshot)
{
	HeapTupleData tuple;

	if (!heap_hot_search_buffer(tid, heap, buffer, snapshot, &tuple, NULL, true))
		tuple = (HeapTupleData){0};
	return tuple;
}

HeapTupleData
flash_page_tuple_again(Relation heap, Buffer buffer, ItemPointer tid)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, ItemPointerGetOffsetNumber(tid));

	if (!ItemIdIsNormal(item))
		report_lost_row(heap, tid);
	return (HeapTupleData){ItemIdGetLength(item), *tid, RelationGetRelid(heap),
						   (HeapTupleHeader) PageGetItem(page, item)};
}

NullableDatum
flash_indexed_value(FlashFetcher *fetcher, TupleTableSlot *row)
{
	AttrNumber column = fetcher->index->rd_index->indkey.values[0];
	NullableDatum datum;

	ResetExprContext(fetcher->scratch);
	if (column != InvalidAttrNumber)
	{
		datum.value = slot_getattr(row, column, &datum.isnull);
		return datum;
	}

	if (fetcher->expression == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fetcher->scratch->ecxt_per_query_memory);

		fetcher->expression =
			ExecInitExpr(linitial(RelationGetIndexExpressions(fetcher->index)), NULL);
		MemoryContextSwitchTo(caller);
	}
	fetcher->scratch->ecxt_scantuple = row;
	datum.value = ExecEvalExprSwitchContext(fetcher->expression, fetcher->scratch, &datum.isnull);
	return datum;
}

Datum
flash_indexed_value_not_null(FlashFetcher *fetcher, TupleTableSlot *row)
{
	NullableDatum datum = flash_indexed_value(fetcher, row);

	if (datum.isnull)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index \"%s\" has a value for row (%u,%u), which is null",
					   RelationGetRelationName(fetcher->index),
					   ItemPointerGetBlockNumber(&row->tts_tid),
					   ItemPointerGetOffsetNumber(&row->tts_tid)),
				errhint("Please REINDEX it."));
	return datum.value;
}

FlashToastReader *
flash_fetcher_toast(FlashFetcher *fetcher)
{
	if (fetcher->toast == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(fetcher));

		fetcher->toast = flash_toast_reader_begin(fetcher->table);
		MemoryContextSwitchTo(caller);
	}
	return fetcher->toast;
}

Datum
flash_detoast_indexed(FlashFetcher *fetcher, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(fetcher->scratch->ecxt_per_tuple_memory);

	if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)) && flash_indexes_column(fetcher))
		value = flash_read_toasted(flash_fetcher_toast(fetcher), value);
	else
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	MemoryContextSwitchTo(caller);
	return value;
}
