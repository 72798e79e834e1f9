/*
 * insert.c
 *	  Hashes a row and appends its record to the open page.
 *
 * An inserter holds the metapage's lock in share mode until its record is in the WAL.  So whoever
 * sees the sequence advanced, here or on a standby, also sees every record with an earlier stamp.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "storage/indexfsm.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "index/am.h"
#include "index/column.h"
#include "index/label.h"

/* Lasts for a statement, in ii_AmCache. */
typedef struct Inserter
{
	const FlashColumnType *type;
	FlashMeta meta; /* as last seen */
	MemoryContext row_context;
} Inserter;

static Inserter *
get_inserter(Relation index, IndexInfo *info)
{
	if (info->ii_AmCache == NULL)
	{
		Inserter *inserter = MemoryContextAlloc(info->ii_Context, sizeof(Inserter));

		inserter->type = flash_column_type(index);
		inserter->meta = flash_read_meta(index);
		inserter->row_context =
			AllocSetContextCreate(info->ii_Context, "flash insert", ALLOCSET_DEFAULT_SIZES);
		info->ii_AmCache = inserter;
	}
	return info->ii_AmCache;
}

/*
 * Notes the index's first value, which fixes its dimensions, or its first NULL.  Another inserter
 * may have come first.  Returns the metapage as it is then.
 */
static FlashMeta
note_first(Relation index, const FlashValue *value)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	GenericXLogState *log;
	FlashMeta *meta;
	FlashMeta result;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	log = GenericXLogStart(index);
	meta = &flash_metapage(index, GenericXLogRegisterBuffer(log, buffer, 0))->meta;
	if (value == NULL)
		meta->has_nulls = true;
	else if (meta->shape.dimensions == 0)
		meta->shape.dimensions = value->dimensions;
	result = *meta;
	GenericXLogFinish(log);
	UnlockReleaseBuffer(buffer);
	return result;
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
	uint64 stamp = metapage->meta.sequence;
	Buffer buffer;
	GenericXLogState *log;

	if (stamp == 0)
		return false;
	buffer = lock_if_room(index, metapage->ring[stamp % FLASH_RING_SIZE], size);
	if (!BufferIsValid(buffer))
		return false;

	log = GenericXLogStart(index);
	flash_page_add(GenericXLogRegisterBuffer(log, buffer, 0), record, size, stamp);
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

static void
append(Relation index, FlashRecord *record, size_t size)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	FlashMetaPage *metapage;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	metapage = flash_metapage(index, BufferGetPage(buffer));
	if (!add_to_open_page(index, metapage, record, size))
	{
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

		/* Another inserter may have opened a page meanwhile. */
		if (!add_to_open_page(index, metapage, record, size))
			add_to_another_page(index, buffer, record, size);
	}
	UnlockReleaseBuffer(buffer);
}

bool
flash_insert(Relation index, Datum *values, bool *isnull, ItemPointer heap_tid, Relation heap,
			 IndexUniqueCheck unique, bool unchanged, IndexInfo *info)
{
	Inserter *inserter = get_inserter(index, info);
	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	FlashMeta *meta = &inserter->meta;
	PGAlignedBlock space;
	FlashRecord *record = (FlashRecord *) space.data;

	record->heap_tid = *heap_tid;
	flash_label_record(index, values, isnull, record);
	if (!isnull[0])
	{
		FlashValue value = inserter->type->read(values[0]);

		if (meta->shape.dimensions == 0)
			*meta = note_first(index, &value);
		flash_check_shape(index, &meta->shape, &value);
		flash_hash(&meta->shape, &value, flash_record_hash(meta, record));
	}
	else if (!meta->has_nulls)
		*meta = note_first(index, NULL);
	append(index, record, flash_record_size(meta, isnull[0]));

	/* Our caller has checked too, but a scan that began since then may have missed the record. */
	CheckForSerializableConflictIn(index, NULL, InvalidBlockNumber);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(inserter->row_context);
	return false;
}
