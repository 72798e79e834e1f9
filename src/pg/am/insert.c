/*
 * insert.c
 *	  Hashes a row and appends its record to the open page.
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
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"

/* Lasts for a statement, in ii_AmCache. */
typedef struct Inserter
{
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

/* The caller has locked the metapage, in either mode. */
static bool
add_to_open_page(Relation index, const FlashMetaPage *metapage, FlashRecord *record, size_t size)
{
	uint64 sequence = metapage->meta.sequence;
	Buffer buffer;
	GenericXLogState *log;

	if (sequence == 0)
		return false;
	buffer = lock_if_room(index, metapage->ring[sequence % FLASH_RING_SIZE], size);
	if (!BufferIsValid(buffer))
		return false;

	log = GenericXLogStart(index);
	flash_page_add(GenericXLogRegisterBuffer(log, buffer, 0), record, size, sequence);
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
	return true;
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

static void
add_to_another_page(Relation index, Buffer meta_buffer, FlashRecord *record, size_t size)
{
	Buffer buffer = find_page(index, size);
	int flags = PageIsNew(BufferGetPage(buffer)) ? GENERIC_XLOG_FULL_IMAGE : 0;
	GenericXLogState *log = GenericXLogStart(index);
	FlashMetaPage *metapage = flash_metapage(index, GenericXLogRegisterBuffer(log, meta_buffer, 0));

	flash_open_page(metapage, BufferGetBlockNumber(buffer));
	flash_page_add(GenericXLogRegisterBuffer(log, buffer, flags), record, size,
				   metapage->meta.sequence);
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
}

static bool
still_has_dimensions(const FlashMetaPage *metapage, const FlashValue *value)
{
	return value == NULL || value->dimensions == metapage->meta.shape.dimensions;
}

/* Adds the record of a value, or of a NULL.  Returns false if the dimensions have been changed. */
static bool
append(Relation index, FlashRecord *record, size_t size, const FlashValue *value)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	FlashMetaPage *metapage;
	uint64 opened = 0;
	bool fits;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	metapage = flash_metapage(index, BufferGetPage(buffer));
	fits = still_has_dimensions(metapage, value);
	if (fits && !add_to_open_page(index, metapage, record, size))
	{
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

		/* Another inserter may have opened a page meanwhile. */
		fits = still_has_dimensions(metapage, value);
		if (fits && !add_to_open_page(index, metapage, record, size))
		{
			add_to_another_page(index, buffer, record, size);
			opened = metapage->meta.sequence;
		}
	}
	UnlockReleaseBuffer(buffer);
	if (opened != 0)
		flash_note_opened_page(index, opened);
	return fits;
}

static void
insert_null(Relation index, FlashMeta *meta, FlashRecord *record)
{
	if (!meta->has_nulls)
		note_first_null(index);
	meta->has_nulls = true;
	append(index, record, flash_record_size(meta, true), NULL);
}

static void
insert_value(Relation index, FlashMeta *meta, FlashRecord *record, const FlashValue *value)
{
	if (value->dimensions != meta->shape.dimensions)
		*meta = flash_admit_value(index, value);
	flash_hash(&meta->shape, value, flash_record_hash(meta, record));
	while (!append(index, record, flash_record_size(meta, false), value))
		*meta = flash_admit_value(index, value);
}

bool
flash_insert(Relation index, Datum *values, bool *isnull, ItemPointer heap_tid, Relation heap,
			 IndexUniqueCheck unique, bool unchanged, IndexInfo *info)
{
	Inserter *inserter = get_inserter(index, info);
	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	PGAlignedBlock space;
	FlashRecord *record = (FlashRecord *) space.data;

	record->heap_tid = *heap_tid;
	record->nulls = flash_make_filter_keys(index, values, isnull, record->filter_keys);
	if (isnull[0])
		insert_null(index, &inserter->meta, record);
	else
	{
		FlashValue value = inserter->type->read(values[0]);

		insert_value(index, &inserter->meta, record, &value);
	}

	/* Our caller has checked too, but a scan that began since then may have missed the record. */
	CheckForSerializableConflictIn(index, NULL, InvalidBlockNumber);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(inserter->row_context);
	return false;
}
