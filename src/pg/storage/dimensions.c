/*
 * dimensions.c
 *	  Finds out whether an index has a live row, and changes its dimensions if it has none.
 *
 * src/pg/README explains why scans and inserts may run meanwhile.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "common/pg_prng.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/storage/vacuum.h"
#include "pg/types/column.h"

/* Fetches the rows that records lead to. */
typedef struct RowFetcher
{
	Relation table;
	IndexFetchTableData *fetch;
	TupleTableSlot *slot;
} RowFetcher;

/* A search for a record that has a value. */
typedef struct ValueSearch
{
	RowFetcher *fetcher; /* or NULL, if the records of dead rows count too */
	bool found;
} ValueSearch;

static RowFetcher
begin_fetching(Relation index)
{
	Relation table = table_open(index->rd_index->indrelid, AccessShareLock);

	return (RowFetcher){table, table_index_fetch_begin(table), table_slot_create(table, NULL)};
}

static void
end_fetching(RowFetcher *fetcher)
{
	ExecDropSingleTupleTableSlot(fetcher->slot);
	table_index_fetch_end(fetcher->fetch);
	table_close(fetcher->table, AccessShareLock);
}

/*
 * A deleted row counts as live until it is pruned, even if no snapshot here can see it.  One on a
 * standby may, and it is pruning that cancels such a query.
 *
 * The caller has locked the record's page, so VACUUM cannot give the TID to another row.
 */
static bool
is_dead(ItemPointer heap_tid, void *argument)
{
	RowFetcher *fetcher = argument;
	ItemPointerData tid = *heap_tid;
	bool call_again = false;
	HeapTupleHeader header;

	if (!table_index_fetch_tuple(fetcher->fetch, &tid, SnapshotAny, fetcher->slot, &call_again,
								 NULL))
		return true;
	if (fetcher->table->rd_tableam != GetHeapamTableAmRoutine())
		return false;

	header = ExecFetchSlotHeapTuple(fetcher->slot, false, NULL)->t_data;
	if (HeapTupleHeaderXminCommitted(header))
		return false;
	return HeapTupleHeaderXminInvalid(header) ||
		   (!TransactionIdIsInProgress(HeapTupleHeaderGetRawXmin(header)) &&
			!TransactionIdDidCommit(HeapTupleHeaderGetRawXmin(header)));
}

static void
search_page(void *argument, const FlashSlot *slots, int count)
{
	ValueSearch *search = argument;

	for (int i = 0; i < count && !search->found; i++)
		search->found =
			slots[i].hash != NULL &&
			(search->fetcher == NULL || !is_dead(&slots[i].record->heap_tid, search->fetcher));
}

static bool
span_has_value(Relation index, const FlashMeta *meta, FlashSpan span, RowFetcher *fetcher)
{
	FlashReader reader = flash_reader(index, meta, span);
	FlashBlockList blocks = flash_span_blocks(index, span);
	ValueSearch search = {fetcher};

	for (BlockNumber i = 0; i < blocks.count && !search.found; i++)
		flash_visit_block(&reader, flash_nth_block(&blocks, i), search_page, &search);
	return search.found;
}

bool
flash_has_live_values(Relation index, const FlashMeta *meta)
{
	RowFetcher fetcher;
	bool found;

	if (meta->shape.dimensions == 0)
		return false;

	fetcher = begin_fetching(index);
	found = span_has_value(index, meta, (FlashSpan){0, meta->sequence}, &fetcher);
	end_fetching(&fetcher);
	return found;
}

FlashShape
flash_required_shape(Relation index, const FlashMeta *meta)
{
	FlashShape shape = meta->shape;
	uint32 option = flash_options(index)->dimensions;

	if (shape.dimensions != option && !flash_has_live_values(index, meta))
		shape.dimensions = option;
	return shape;
}

static void
check_value(Relation index, const FlashMeta *meta, const FlashValue *value)
{
	FlashShape shape = flash_required_shape(index, meta);

	flash_check_shape(index, &shape, value);
}

bool
flash_check_query(Relation index, const FlashMeta *meta, const FlashValue *value)
{
	if (value->dimensions == meta->shape.dimensions)
		return true;
	check_value(index, meta, value);
	return false;
}

void
flash_ignore_dead_dimensions(Relation index, FlashMeta *meta)
{
	if (flash_required_shape(index, meta).dimensions != meta->shape.dimensions)
		meta->shape.dimensions = 0;
}

static void
remove_dead_records(Relation index)
{
	IndexVacuumInfo info = {.index = index};
	RowFetcher fetcher = begin_fetching(index);

	pfree(flash_vacuum_pages(&(FlashVacuum){&info, NULL, is_dead, &fetcher}));
	end_fetching(&fetcher);
}

/* The caller has locked the metapage exclusively, so no record can be added. */
static bool
open_page_has_value(Relation index, const FlashMetaPage *metapage)
{
	uint64 sequence = metapage->meta.sequence;
	FlashReader reader = flash_reader(index, &metapage->meta, (FlashSpan){0, sequence});
	ValueSearch search = {NULL};

	if (sequence > 0)
		flash_visit_block(&reader, metapage->ring[sequence % FLASH_RING_SIZE], search_page,
						  &search);
	return search.found;
}

static void
set_dimensions(Relation index, Buffer buffer, uint32 dimensions)
{
	GenericXLogState *log = GenericXLogStart(index);
	FlashMetaPage *metapage = flash_metapage(index, GenericXLogRegisterBuffer(log, buffer, 0));
	FlashMeta *meta = &metapage->meta;

	/* Abandon the old image, and give new records a sequence number that no earlier scan reads. */
	if (meta->shape.dimensions != 0)
	{
		meta->build_id = pg_prng_uint64(&pg_global_prng_state);
		if (meta->sequence > 0)
			flash_open_page(metapage, metapage->ring[meta->sequence % FLASH_RING_SIZE]);
	}
	meta->shape.dimensions = dimensions;
	GenericXLogFinish(log);
}

/*
 * Changes the dimensions from those in 'meta', unless a record has a value or another process has
 * changed them first.  Only the open page is read with inserts held off.  The others are read
 * before that, and then any that were opened meanwhile.
 */
static void
try_to_change(Relation index, FlashMeta meta, uint32 dimensions)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	FlashSpan unread = {0, meta.sequence};
	bool finished = false;

	while (!finished && (meta.shape.dimensions == 0 || !span_has_value(index, &meta, unread, NULL)))
	{
		const FlashMetaPage *metapage;

		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		metapage = flash_metapage(index, BufferGetPage(buffer));
		if (metapage->meta.shape.dimensions != meta.shape.dimensions ||
			metapage->meta.build_id != meta.build_id)
			finished = true;
		else if (metapage->meta.sequence != unread.last)
			unread = (FlashSpan){Max(unread.last, 1) - 1, metapage->meta.sequence};
		else
		{
			if (!open_page_has_value(index, metapage))
				set_dimensions(index, buffer, dimensions);
			finished = true;
		}
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	ReleaseBuffer(buffer);
}

FlashMeta
flash_admit_value(Relation index, const FlashValue *value)
{
	uint32 option = flash_options(index)->dimensions;
	bool obeys_option = option == 0 || option == value->dimensions;

	for (;;)
	{
		FlashMeta meta = flash_read_meta(index);
		bool fits = meta.shape.dimensions == value->dimensions;

		/*
		 * Once the dimensions fit, read no more pages, or another process could change them again.
		 */
		CHECK_FOR_INTERRUPTS();
		if (!fits || !obeys_option)
			check_value(index, &meta, value);
		if (fits)
			return meta;

		if (meta.shape.dimensions != 0)
			remove_dead_records(index);
		try_to_change(index, meta, value->dimensions);
	}
}
