/*
 * insert.c
 *	  Makes a row's record and appends it to the open page.
 *
 * An inserter holds the metapage's lock in share mode until its record is in the WAL.  So whoever
 * sees a page sequence number, here or on a standby, also sees every record with a lower one.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "storage/indexfsm.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/am/am.h"
#include "pg/compaction/compaction.h"
#include "pg/compaction/compaction_request.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/storage/record.h"
#include "pg/storage/tally.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"

/* Lasts for a statement, in ii_AmCache. */
typedef struct Inserter
{
	Relation index;
	const FlashColumnType *type;
	FlashMeta meta; /* as last seen; zero dimensions force a check of the next value */
	MemoryContext row_context;
} Inserter;

static Inserter *
get_inserter(Relation index, IndexInfo *info)
{
	if (info->ii_AmCache == NULL)
	{
		Inserter *inserter = MemoryContextAlloc(info->ii_Context, sizeof(Inserter));
		uint32 option = flash_options(index)->dimensions;

		inserter->type = flash_column_type(index);
		inserter->meta = flash_read_meta(index);
		flash_check_image_files(index, &inserter->meta);
		if (option != 0 && option != inserter->meta.shape.dimensions)
			inserter->meta.shape.dimensions = 0;
		inserter->row_context =
			AllocSetContextCreate(info->ii_Context, "flash insert", ALLOCSET_DEFAULT_SIZES);
		info->ii_AmCache = inserter;
	}
	return info->ii_AmCache;
}

static void
note_first_null(Relation index)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	GenericXLogState *log;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	log = GenericXLogStart(index);
	flash_metapage(index, GenericXLogRegisterBuffer(log, buffer, 0))->meta.has_nulls = true;
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
}

/* Returns the block's buffer, locked, if it has room. */
static Buffer
lock_if_room(Relation index, BlockNumber block, size_t size)
{
	Buffer buffer = ReadBuffer(index, block);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	if (flash_page_has_room(BufferGetPage(buffer), size))
		return buffer;
	UnlockReleaseBuffer(buffer);
	return InvalidBuffer;
}

/* The metapage is locked, in either mode.  Returns the slot, or 0 if there is no room. */
static uint64
add_to_open_page(Relation index, const FlashMetaPage *metapage, FlashRecord *record, size_t size)
{
	uint64 sequence = metapage->meta.sequence;
	BlockNumber block = metapage->ring[sequence % FLASH_RING_SIZE];
	Buffer buffer = sequence > 0 ? lock_if_room(index, block, size) : InvalidBuffer;
	GenericXLogState *log;
	OffsetNumber offset;

	if (!BufferIsValid(buffer))
		return 0;

	log = GenericXLogStart(index);
	offset = flash_page_add(GenericXLogRegisterBuffer(log, buffer, 0), record, size, sequence);
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
	return flash_slot_number(block, offset);
}

/* The caller has locked the metapage exclusively, which also stands in for the extension lock. */
static Buffer
find_page(Relation index, size_t size)
{
	BlockNumber block;

	/* The free space map is not logged, so after a crash it may name any block. */
	while ((block = GetFreeIndexPage(index)) != InvalidBlockNumber)
	{
		if (block != FLASH_META_BLOCK && block < RelationGetNumberOfBlocks(index))
		{
			Buffer buffer = lock_if_room(index, block, size);

			if (BufferIsValid(buffer))
				return buffer;
		}
	}
	return lock_if_room(index, P_NEW, size);
}

/* The caller has locked the metapage exclusively, so the page can gain no record. */
static FlashValueTally
tally_open_page(Relation index, const FlashMetaPage *metapage)
{
	const FlashMeta *meta = &metapage->meta;
	FlashValueTally tally = {0};
	Buffer buffer;

	if (!meta->keeps_features || meta->sequence == 0)
		return tally;
	buffer = ReadBuffer(index, metapage->ring[meta->sequence % FLASH_RING_SIZE]);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	tally = flash_tally_page(meta, BufferGetPage(buffer), meta->sequence);
	UnlockReleaseBuffer(buffer);
	return tally;
}

/* Returns the slot. */
static uint64
add_to_another_page(Relation index, Buffer meta_buffer, FlashRecord *record, size_t size)
{
	FlashValueTally tally =
		tally_open_page(index, flash_metapage(index, BufferGetPage(meta_buffer)));
	Buffer buffer = find_page(index, size);
	BlockNumber block = BufferGetBlockNumber(buffer);
	int flags = PageIsNew(BufferGetPage(buffer)) ? GENERIC_XLOG_FULL_IMAGE : 0;
	GenericXLogState *log = GenericXLogStart(index);
	FlashMetaPage *metapage = flash_metapage(index, GenericXLogRegisterBuffer(log, meta_buffer, 0));
	OffsetNumber offset;

	(void) flash_add_tally(index, &metapage->meta, tally, 0);
	flash_open_page(metapage, block);
	offset = flash_page_add(GenericXLogRegisterBuffer(log, buffer, flags), record, size,
							metapage->meta.sequence);
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
	return flash_slot_number(block, offset);
}

static bool
still_has_dimensions(const FlashMetaPage *metapage, const FlashValue *value)
{
	return value == NULL || value->dimensions == metapage->meta.shape.dimensions;
}

/*
 * Adds a record, and returns its slot.  If it is that of a value, and the index's dimensions have
 * been changed, this returns 0 instead.
 */
static uint64
append(Inserter *inserter, FlashRecord *record, size_t size, const FlashValue *value)
{
	Relation index = inserter->index;
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	FlashMetaPage *metapage;
	uint64 opened = 0;
	uint64 slot = 0;
	bool has_turned;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	metapage = flash_metapage(index, BufferGetPage(buffer));
	if (still_has_dimensions(metapage, value) &&
		(slot = add_to_open_page(index, metapage, record, size)) == 0)
	{
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

		/* Another inserter may have opened a page meanwhile. */
		if (still_has_dimensions(metapage, value) &&
			(slot = add_to_open_page(index, metapage, record, size)) == 0)
		{
			slot = add_to_another_page(index, buffer, record, size);
			opened = metapage->meta.sequence;
		}
	}
	has_turned = inserter->meta.shape.kind != metapage->meta.shape.kind;
	flash_copy_record_kind(&inserter->meta, &metapage->meta);
	UnlockReleaseBuffer(buffer);

	if (has_turned)
		(void) flash_request_compaction(index);
	else if (opened != 0)
		flash_note_opened_page(index, opened);
	return slot;
}

static uint64
append_part(void *inserter, FlashRecord *part, size_t size)
{
	return append(inserter, part, size, NULL);
}

/* 'value' is NULL for a NULL. */
static void
insert_record(Inserter *inserter, FlashRecord *record, const FlashValue *value)
{
	FlashMeta *meta = &inserter->meta;
	size_t size;

	if (value == NULL && !meta->has_nulls)
	{
		note_first_null(inserter->index);
		meta->has_nulls = true;
	}
	if (value != NULL && value->dimensions != meta->shape.dimensions)
		*meta = flash_admit_value(inserter->index, value);

	size = flash_make_record(meta, value, record, append_part, inserter);
	while (append(inserter, record, size, value) == 0)
		*meta = flash_admit_value(inserter->index, value);
}

bool
flash_insert(Relation index, Datum *values, bool *isnull, ItemPointer heap_tid, Relation heap,
			 IndexUniqueCheck unique, bool unchanged, IndexInfo *info)
{
	Inserter *inserter = get_inserter(index, info);
	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	PGAlignedBlock space;
	FlashRecord *record = (FlashRecord *) space.data;

	inserter->index = index;
	record->heap_tid = *heap_tid;
	record->nulls = flash_make_filter_keys(index, values, isnull, record->filter_keys);
	if (isnull[0])
		insert_record(inserter, record, NULL);
	else
	{
		FlashValue value = inserter->type->read(values[0]);

		insert_record(inserter, record, &value);
	}

	/* Our caller has checked too, but a scan that began since then may have missed the record. */
	CheckForSerializableConflictIn(index, NULL, InvalidBlockNumber);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(inserter->row_context);
	return false;
}
