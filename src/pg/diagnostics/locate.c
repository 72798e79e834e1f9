/*
 * locate.c
 *	  Reads a slot's TID, and follows its HOT chain to the visible version.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "pg/diagnostics/locate.h"

FlashLocator
flash_locator_begin(Oid index)
{
	FlashLocator locator = {index_open(index, NoLock)};

	locator.table = table_open(locator.index->rd_index->indrelid, NoLock);
	locator.meta = flash_read_meta(locator.index);
	locator.fetch = table_index_fetch_begin(locator.table);
	locator.row = table_slot_create(locator.table, NULL);
	PredicateLockRelation(locator.index, GetActiveSnapshot());
	return locator;
}

void
flash_locator_end(FlashLocator *locator)
{
	ExecDropSingleTupleTableSlot(locator->row);
	table_index_fetch_end(locator->fetch);
	table_close(locator->table, NoLock);
	index_close(locator->index, NoLock);
}

ItemPointerData
flash_locate(FlashLocator *locator, FlashSpan span, uint64 slot)
{
	FlashReader reader = flash_reader(locator->index, &locator->meta, span);
	bool call_again = false;
	ItemPointerData tid;

	if (!flash_read_slot(&reader, slot, &tid) ||
		!table_index_fetch_tuple(locator->fetch, &tid, GetActiveSnapshot(), locator->row,
								 &call_again, NULL))
		ItemPointerSetInvalid(&tid);
	return tid;
}
