/*
 * vacuum.c
 *	  Removes the records of dead rows in one pass, and offers their space to inserts.
 *
 * Scans need no interlock with this.  They use MVCC snapshots, which cannot see a row that has
 * taken over a removed row's TID.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "commands/vacuum.h"
#include "storage/indexfsm.h"

#include "pg/common/compat.h"
#include "pg/storage/page.h"
#include "pg/storage/vacuum.h"

/* A page with less free space than this is not worth opening for inserts again. */
#define MIN_ROOM (BLCKSZ / 8)

static void
remove_records(Relation index, Buffer buffer, const OffsetNumber *offsets, int count)
{
	GenericXLogState *log = GenericXLogStart(index);
	Page page = GenericXLogRegisterBuffer(log, buffer, 0);

	for (int i = 0; i < count; i++)
		ItemIdSetUnused(PageGetItemId(page, offsets[i]));
	PageRepairFragmentation(page);
	GenericXLogFinish(log);
}

/* Returns the number of rows removed.  The page is reused if it has this much room. */
static int
vacuum_page(const FlashVacuum *vacuum, BlockNumber block, size_t room)
{
	Relation index = vacuum->info->index;
	Buffer buffer =
		ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_NORMAL, vacuum->info->strategy);
	Page page = BufferGetPage(buffer);
	OffsetNumber dead[MaxOffsetNumber];
	OffsetNumber last;
	int count = 0;
	int rows = 0;
	bool reusable;

	LockBuffer(buffer, vacuum->is_dead ? BUFFER_LOCK_EXCLUSIVE : BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		FlashRecord *record;
		bool is_row;

		if (!ItemIdIsNormal(item))
			continue;
		record = (FlashRecord *) PageGetItem(page, item);
		is_row = flash_record_type(record) != FLASH_RECORD_PART;
		if (vacuum->is_dead && vacuum->is_dead(&record->heap_tid, vacuum->state))
		{
			dead[count++] = offset;
			rows += is_row;
		}
		else
			vacuum->stats->num_index_tuples += is_row;
	}
	if (count > 0)
		remove_records(index, buffer, dead, count);
	reusable = flash_page_has_room(page, room);
	UnlockReleaseBuffer(buffer);

	if (reusable)
		RecordFreeIndexPage(index, block);
	return rows;
}

/*
 * Raises the metapage's count of removed records.  Scans use the count to tell that the TIDs in a
 * segment may have been reused, so it rises even if this pass removed nothing: an earlier pass may
 * have been cancelled before it got here.
 */
static void
count_removed(Relation index, uint64 removed)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	GenericXLogState *log;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	log = GenericXLogStart(index);
	flash_metapage(index, GenericXLogRegisterBuffer(log, buffer, 0))->meta.removed +=
		Max(removed, 1);
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
}

/* Pages that are added during the pass hold only rows that are too new to be found dead. */
IndexBulkDeleteResult *
flash_vacuum_pages(FlashVacuum *vacuum)
{
	Relation index = vacuum->info->index;
	FlashMeta meta = flash_read_meta(index);
	size_t room = Max(MIN_ROOM, flash_record_size(&meta, false));
	uint64 removed = 0;

	if (vacuum->stats == NULL)
		vacuum->stats = palloc0(sizeof(IndexBulkDeleteResult));
	vacuum->stats->num_index_tuples = 0;
	for (BlockNumber block = FLASH_META_BLOCK + 1; block < meta.blocks; block++)
	{
		flash_vacuum_delay_point();
		removed += vacuum_page(vacuum, block, room);
		if (vacuum->after_page != NULL)
			vacuum->after_page(vacuum->argument, block);
	}

	if (vacuum->is_dead != NULL)
		count_removed(index, removed);
	IndexFreeSpaceMapVacuum(index);
	vacuum->stats->tuples_removed += (double) removed;
	vacuum->stats->num_pages = RelationGetNumberOfBlocks(index);
	return vacuum->stats;
}
