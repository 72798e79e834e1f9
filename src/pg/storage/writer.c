/*
 * writer.c
 *	  Fills the pages of a new index in private memory.
 *
 * The metapage is locked only to assign blocks and sequence numbers to a run of full pages.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"

#include "pg/common/compat.h"
#include "pg/storage/tally.h"
#include "pg/storage/writer.h"

/* Stands for a link to the record that was written just before. */
#define PREVIOUS_SLOT PG_UINT64_MAX

void
flash_write_page(Relation index, ForkNumber fork, BlockNumber block, const PGAlignedBlock *page)
{
	Buffer buffer = ReadBufferExtended(index, fork, block, RBM_ZERO_AND_LOCK, NULL);

	memcpy(BufferGetPage(buffer), page->data, BLCKSZ);
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
}

FlashMetaPage *
flash_lock_new_metapage(Relation index, Buffer *buffer)
{
	*buffer = ReadBuffer(index, FLASH_META_BLOCK);
	LockBuffer(*buffer, BUFFER_LOCK_EXCLUSIVE);
	MarkBufferDirty(*buffer);
	return flash_metapage(index, BufferGetPage(*buffer));
}

static FlashValueTally
tally_pages(FlashWriter *writer)
{
	FlashValueTally total = {0};

	for (int i = 0; i < writer->count && writer->meta->keeps_features; i++)
	{
		FlashValueTally tally = flash_tally_page(writer->meta, writer->pages[i].data, 0);

		total.values += tally.values;
		total.features += tally.features;
	}
	return total;
}

/*
 * Appends blocks, and returns the first of them and its sequence number.  The metapage's lock
 * serves as the relation extension lock.
 */
static BlockNumber
open_pages(FlashWriter *writer, uint64 *sequence)
{
	Relation index = writer->index;
	int count = writer->count;
	FlashValueTally tally = tally_pages(writer);
	Buffer buffer;
	FlashMetaPage *metapage = flash_lock_new_metapage(index, &buffer);
	BlockNumber first = metapage->meta.blocks;

	(void) flash_add_tally(index, &metapage->meta, tally, writer->unseen);
	flash_copy_record_kind(writer->meta, &metapage->meta);
	*sequence = metapage->meta.sequence + 1;
	for (int added = 0; added < count;)
	{
		Buffer buffers[FLASH_RUN_PAGES];
		uint32 more = flash_extend_relation(index, count - added, buffers);

		for (uint32 i = 0; i < more; i++, added++)
		{
			flash_open_page(metapage, BufferGetBlockNumber(buffers[i]));
			ReleaseBuffer(buffers[i]);
		}
	}
	UnlockReleaseBuffer(buffer);
	return first;
}

/* Gives a page's records their sequence number and their links. */
static void
finish_records(FlashWriter *writer, Page page, BlockNumber block, uint64 sequence)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		FlashRecord *record = (FlashRecord *) PageGetItem(page, item);
		FlashRecordType type = flash_record_type(record);

		flash_set_record_sequence(record, sequence);
		if ((type == FLASH_RECORD_LONG || type == FLASH_RECORD_PART) &&
			flash_record_link(record, ItemIdGetLength(item)) == PREVIOUS_SLOT)
			flash_set_record_link(record, ItemIdGetLength(item), writer->last_slot);
		writer->last_slot = flash_slot_number(block, offset);
		writer->records += type != FLASH_RECORD_PART;
	}
}

void
flash_flush_pages(FlashWriter *writer)
{
	BlockNumber first;
	uint64 sequence;

	if (writer->count == 0)
		return;

	first = open_pages(writer, &sequence);
	for (int i = 0; i < writer->count; i++)
	{
		finish_records(writer, writer->pages[i].data, first + i, sequence + i);
		flash_write_page(writer->index, MAIN_FORKNUM, first + i, &writer->pages[i]);
	}
	if (RelationNeedsWAL(writer->index))
	{
		log_newpage_range(writer->index, MAIN_FORKNUM, first, first + writer->count, true);

		/*
		 * Wake the WAL writer.  Otherwise the WAL buffers fill up, and all processes of the build
		 * wait while one of them flushes.
		 */
		XLogSetAsyncXactLSN(XactLastRecEnd);
	}
	writer->count = 0;
}

void
flash_write_record(FlashWriter *writer, FlashRecord *record, size_t size)
{
	if (writer->count == 0 || !flash_page_has_room(writer->pages[writer->count - 1].data, size))
	{
		if (writer->count == FLASH_RUN_PAGES)
			flash_flush_pages(writer);
		PageInit(writer->pages[writer->count++].data, BLCKSZ, 0);
	}
	(void) flash_page_add(writer->pages[writer->count - 1].data, record, size, 0);
}

uint64
flash_write_part(void *writer, FlashRecord *part, size_t size)
{
	flash_write_record(writer, part, size);
	return PREVIOUS_SLOT;
}
