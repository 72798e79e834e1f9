/*
 * locate.c
 *	  Reads a slot's TID, and looks up the visible version of its row.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "pg/diagnostics/locate.h"

FlashLocator
flash_locator_begin(Oid index_oid)
{
	Relation index = index_open(index_oid, NoLock);
	Relation table = table_open(index->rd_index->indrelid, NoLock);

	PredicateLockRelation(index, GetActiveSnapshot());
	return (FlashLocator){flash_fetcher_begin(table, index, GetActiveSnapshot()),
						  flash_read_meta(index)};
}

void
flash_locator_end(FlashLocator *locator)
{
	Relation index = locator->fetcher->index;
	Relation table = locator->fetcher->table;

	flash_fetcher_end(locator->fetcher);
	table_close(table, NoLock);
	index_close(index, NoLock);
}

ItemPointerData
flash_locate(FlashLocator *locator, FlashSpan span, uint64 slot)
{
	FlashReader reader = flash_reader(locator->fetcher->index, &locator->meta, span);
	ItemPointerData tid;

	if (!flash_read_slot(&reader, slot, &tid) || !flash_fetch_if_visible(locator->fetcher, &tid))
		ItemPointerSetInvalid(&tid);
	return tid;
}
