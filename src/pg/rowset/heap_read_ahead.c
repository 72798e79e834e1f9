/*
 * heap_read_ahead.c
 *	  Reads heap pages ahead with PrefetchBuffer().
 *
 * Only a row can tell where its TOASTed value is.  So the pages of all the rows are requested
 * first, and then each row is read, and its value's pages are looked up in the TOAST table's index.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heapam.h"
#include "access/toast_internals.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/spccache.h"

#include "pg/common/compat.h"
#include "pg/rowset/heap_read_ahead.h"

/* Beyond these, a value's pages are consecutive, and the kernel reads them ahead by itself. */
#define MAX_TOAST_PAGES 4

bool
flash_should_read_heap_ahead(Relation table)
{
	static long known_reads;
	struct rusage usage;

	if (table->rd_tableam != GetHeapamTableAmRoutine() || getrusage(RUSAGE_SELF, &usage) != 0 ||
		usage.ru_inblock == known_reads)
		return false;
	known_reads = usage.ru_inblock;
	return get_tablespace_io_concurrency(table->rd_rel->reltablespace) > 0;
}

/* The identifier of a column's value in the TOAST table, or InvalidOid. */
static Oid
toasted_value(HeapTuple tuple, TupleDesc description, int column)
{
	struct varatt_external pointer;
	bool is_null;
	Datum value;

	if (column <= 0 || TupleDescAttr(description, column - 1)->attlen != -1)
		return InvalidOid;
	value = heap_getattr(tuple, column, description, &is_null);
	if (is_null || !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
		return InvalidOid;
	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(value));
	return pointer.va_valueid;
}

/* An MVCC snapshot would take predicate locks here, on rows that the search may never reach. */
static List *
add_toasted_values(List *values, Relation table, const Bitmapset *columns, ItemPointerData tid)
{
	Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(&tid));
	HeapTupleData tuple;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	tuple = flash_page_tuple_if_visible(table, buffer, &tid, SnapshotSelf);
	for (int member = -1; tuple.t_data != NULL && (member = bms_next_member(columns, member)) >= 0;)
	{
		Oid value = toasted_value(&tuple, RelationGetDescr(table),
								  member + FirstLowInvalidHeapAttributeNumber);

		if (OidIsValid(value))
			values = lappend_oid(values, value);
	}
	UnlockReleaseBuffer(buffer);
	return values;
}

static void
read_chunks_ahead(IndexScanDesc scan, Oid value)
{
	BlockNumber last = InvalidBlockNumber;
	ScanKeyData key;
	ItemPointer chunk;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	index_rescan(scan, &key, 1, NULL, 0);
	for (int pages = 0;
		 pages < MAX_TOAST_PAGES && (chunk = index_getnext_tid(scan, ForwardScanDirection));)
	{
		if (ItemPointerGetBlockNumber(chunk) == last)
			continue;
		last = ItemPointerGetBlockNumber(chunk);
		PrefetchBuffer(scan->heapRelation, MAIN_FORKNUM, last);
		pages++;
	}
}

static void
read_values_ahead(Relation table, List *values)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	Relation *indexes;
	int index_count;
	int valid = toast_open_indexes(toast, AccessShareLock, &indexes, &index_count);
	IndexScanDesc scan = flash_index_beginscan(toast, indexes[valid], SnapshotAny, 1, 0);
	ListCell *cell;

	foreach (cell, values)
		read_chunks_ahead(scan, lfirst_oid(cell));
	index_endscan(scan);
	toast_close_indexes(indexes, index_count, AccessShareLock);
	table_close(toast, AccessShareLock);
}

/* The columns that the indexed value comes from, as pull_varattnos() numbers them. */
static Bitmapset *
indexed_columns(Relation index)
{
	AttrNumber column = index->rd_index->indkey.values[0];
	Bitmapset *columns = NULL;

	if (column != InvalidAttrNumber)
		return bms_make_singleton(column - FirstLowInvalidHeapAttributeNumber);
	pull_varattnos(linitial(RelationGetIndexExpressions(index)), 1, &columns);
	return columns;
}

/* Whether the row that was fetched last has any TOASTed value.  If so, others probably have too. */
static bool
has_fetched_toast(const FlashFetcher *fetcher)
{
	return !TTS_EMPTY(fetcher->slot) &&
		   HeapTupleHasExternal(ExecFetchSlotHeapTuple(fetcher->slot, false, NULL));
}

void
flash_read_rows_ahead(const FlashFetcher *fetcher, const ItemPointerData *tids, int count)
{
	Relation table = fetcher->table;
	BlockNumber blocks = RelationGetNumberOfBlocks(table);
	MemoryContext caller = MemoryContextSwitchTo(fetcher->scratch->ecxt_per_tuple_memory);
	Bitmapset *columns = has_fetched_toast(fetcher) ? indexed_columns(fetcher->index) : NULL;
	List *values = NIL;

	/* VACUUM may have truncated the table since a segment was given these TIDs. */
	for (const ItemPointerData *tid = tids; tid < tids + count; tid++)
		if (BlockIdGetBlockNumber(&tid->ip_blkid) < blocks)
			PrefetchBuffer(table, MAIN_FORKNUM, BlockIdGetBlockNumber(&tid->ip_blkid));

	for (const ItemPointerData *tid = tids; columns != NULL && tid < tids + count; tid++)
		if (BlockIdGetBlockNumber(&tid->ip_blkid) < blocks)
			values = add_toasted_values(values, table, columns, *tid);
	if (values != NIL)
		read_values_ahead(table, values);
	MemoryContextSwitchTo(caller);
}
