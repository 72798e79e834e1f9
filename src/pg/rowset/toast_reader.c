/*
 * toast_reader.c
 *	  Finds a value's chunks through the TOAST table's index, as heap_fetch_toast_slice() does.
 *
 * The chunks of a row that a snapshot sees cannot be removed, and no other value has their
 * identifier.  So if the index has just as many entries as the value has chunks, those are its own,
 * and their visibility need not be tested.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/toast_internals.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/util/numeric.h"
#include "pg/rowset/toast_reader.h"
#include "pg/storage/buffer_hints.h"

/* The most chunks that flash_read_toasted() pins at once, whatever the size of the buffers. */
#define MAX_PINNED_CHUNKS 12

/* Reading the entries of so many other values takes as long as a descent of the index. */
#define MAX_GAP 8

/* A row of a TOAST table.  It has no NULL, and its data is never compressed or packed. */
typedef struct ChunkRow
{
	Oid value;
	uint32 sequence;
	int32 vl_len_;
	char data[FLEXIBLE_ARRAY_MEMBER];
} ChunkRow;

#define CHUNK_HEAD_SIZE (MAXALIGN(SizeofHeapTupleHeader) + sizeof(ChunkRow))

struct FlashToastReader
{
	Relation toast;
	Relation *indexes;
	int index_count;
	IndexScanDesc scan;
	ScanKeyData keys[2]; /* the least and the greatest identifier */
};

FlashToastReader *
flash_toast_reader_begin(Relation table)
{
	FlashToastReader *reader = palloc(sizeof(FlashToastReader));
	int valid;

	reader->toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	valid =
		toast_open_indexes(reader->toast, AccessShareLock, &reader->indexes, &reader->index_count);
	reader->scan = flash_index_beginscan(reader->toast, reader->indexes[valid], SnapshotAny, 2, 0);
	reader->scan->xs_want_itup = true;
	ScanKeyInit(&reader->keys[0], 1, BTGreaterEqualStrategyNumber, F_OIDGE, 0);
	ScanKeyInit(&reader->keys[1], 1, BTLessEqualStrategyNumber, F_OIDLE, 0);
	return reader;
}

void
flash_toast_reader_end(FlashToastReader *reader)
{
	index_endscan(reader->scan);
	toast_close_indexes(reader->indexes, reader->index_count, AccessShareLock);
	table_close(reader->toast, AccessShareLock);
	pfree(reader);
}

uint32
flash_count_chunks(const FlashToastReader *reader, const varatt_external *pointer)
{
	size_t count = flash_divide_up(VARATT_EXTERNAL_GET_EXTSIZE(*pointer), TOAST_MAX_CHUNK_SIZE);
	bool is_usual = pointer->va_toastrelid == RelationGetRelid(reader->toast) &&
					reader->toast->rd_tableam == GetHeapamTableAmRoutine();

	return is_usual && count <= FLASH_MAX_TOAST_CHUNKS ? (uint32) count : 0;
}

/* Reads the index's entries from the first of the values to the last. */
static void
find_range(FlashToastReader *reader, FlashToastedValue *value, const FlashToastedValue *end)
{
	IndexScanDesc scan = reader->scan;
	uint32 found = 0;

	reader->keys[0].sk_argument = ObjectIdGetDatum(value->pointer.va_valueid);
	reader->keys[1].sk_argument = ObjectIdGetDatum(end[-1].pointer.va_valueid);
	index_rescan(scan, reader->keys, lengthof(reader->keys), NULL, 0);

	while (value < end)
	{
		ItemPointer tid = index_getnext_tid(scan, ForwardScanDirection);
		bool isnull;
		Oid id =
			tid == NULL
				? InvalidOid
				: DatumGetObjectId(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull));

		for (; value < end && (tid == NULL || value->pointer.va_valueid < id); value++, found = 0)
			value->count = found == value->count ? found : 0;
		if (value < end && value->pointer.va_valueid == id && found++ < value->count)
			value->tids[found - 1] = *tid;
	}
}

/* The scan allocates its working space when it is first used. */
void
flash_find_chunks(FlashToastReader *reader, FlashToastedValue *values, size_t count)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(reader));

	for (size_t first = 0, end = 1; first < count; first = end++)
	{
		CHECK_FOR_INTERRUPTS();
		while (end < count &&
			   values[end].pointer.va_valueid - values[end - 1].pointer.va_valueid <= MAX_GAP)
			end++;
		find_range(reader, values + first, values + end);
	}
	MemoryContextSwitchTo(caller);
}

static bool
starts_page(const FlashToastedValue *value, uint32 n)
{
	return n == 0 || ItemPointerGetBlockNumber(&value->tids[n]) !=
						 ItemPointerGetBlockNumber(&value->tids[n - 1]);
}

void
flash_prefetch_chunks(const FlashToastReader *reader, const FlashToastedValue *value)
{
	for (uint32 n = 0; n < value->count; n++)
		if (starts_page(value, n))
			flash_prefetch_hinted_page(reader->toast, ItemPointerGetBlockNumber(&value->tids[n]));
}

/* Sets a chunk from its line pointer, in a locked page.  The tuple itself is not read yet. */
static bool
locate_chunk(Page page, const FlashToastedValue *value, uint32 n, FlashToastChunk *chunk)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(&value->tids[n]);
	ItemId item;

	if (offset > PageGetMaxOffsetNumber(page))
		return false;
	item = PageGetItemId(page, offset);
	chunk->data = (const char *) page + ItemIdGetOffset(item) + CHUNK_HEAD_SIZE;
	chunk->size = Min(TOAST_MAX_CHUNK_SIZE,
					  VARATT_EXTERNAL_GET_EXTSIZE(value->pointer) - n * TOAST_MAX_CHUNK_SIZE);
	return ItemIdIsNormal(item) && ItemIdGetLength(item) == CHUNK_HEAD_SIZE + chunk->size &&
		   ItemIdGetOffset(item) + ItemIdGetLength(item) <= BLCKSZ;
}

bool
flash_pin_chunks(const FlashToastReader *reader, const FlashToastedValue *value,
				 FlashToastChunk *chunks)
{
	bool is_whole = value->count > 0;
	uint32 n = 0;

	while (n < value->count && is_whole)
	{
		Buffer buffer =
			flash_read_hinted_buffer(reader->toast, ItemPointerGetBlockNumber(&value->tids[n]));

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		do
		{
			chunks[n].pin = starts_page(value, n) ? buffer : InvalidBuffer;
			is_whole &= locate_chunk(BufferGetPage(buffer), value, n, &chunks[n]);
		} while (++n < value->count && !starts_page(value, n));
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	if (!is_whole)
		flash_unpin_chunks(chunks, n);
	return is_whole;
}

void
flash_unpin_chunks(const FlashToastChunk *chunks, size_t count)
{
	for (const FlashToastChunk *chunk = chunks; chunk < chunks + count; chunk++)
		if (BufferIsValid(chunk->pin))
			ReleaseBuffer(chunk->pin);
}

size_t
flash_copy_chunks(const FlashToastChunk *chunks, size_t count, Oid value, char *copy)
{
	size_t size = 0;

	for (size_t n = 0; n < count; n++)
		__builtin_prefetch(chunks[n].data - sizeof(ChunkRow));
	for (size_t n = 0; n < count; n++)
	{
		const ChunkRow *row = (const ChunkRow *) (chunks[n].data - sizeof(ChunkRow));

		if (row->value != value || row->sequence != n)
			return 0;
		memcpy(copy + size, row->data, chunks[n].size);
		size += chunks[n].size;
	}
	return size;
}

Datum
flash_read_toasted(FlashToastReader *reader, Datum datum)
{
	FlashToastChunk chunks[MAX_PINNED_CHUNKS];
	ItemPointerData tids[MAX_PINNED_CHUNKS];
	FlashToastedValue value = {.tids = tids};
	struct varlena *copy;
	size_t size;

	VARATT_EXTERNAL_GET_POINTER(value.pointer, DatumGetPointer(datum));
	value.count = flash_count_chunks(reader, &value.pointer);
	if (value.count == 0 || value.count > MAX_PINNED_CHUNKS)
		return PointerGetDatum(PG_DETOAST_DATUM(datum));

	flash_find_chunks(reader, &value, 1);
	if (!flash_pin_chunks(reader, &value, chunks))
		return PointerGetDatum(PG_DETOAST_DATUM(datum));
	copy = palloc(VARHDRSZ + VARATT_EXTERNAL_GET_EXTSIZE(value.pointer));
	size = flash_copy_chunks(chunks, value.count, value.pointer.va_valueid, VARDATA(copy));
	flash_unpin_chunks(chunks, value.count);
	if (size == 0)
		return PointerGetDatum(PG_DETOAST_DATUM(datum));

	if (VARATT_EXTERNAL_IS_COMPRESSED(value.pointer))
		SET_VARSIZE_COMPRESSED(copy, VARHDRSZ + size);
	else
		SET_VARSIZE(copy, VARHDRSZ + size);
	return PointerGetDatum(pg_detoast_datum(copy));
}
