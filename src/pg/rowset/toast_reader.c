/*
 * toast_reader.c
 *	  Finds a value's chunks through the TOAST table's index, as heap_fetch_toast_slice() does.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "core/util/numeric.h"
#include "pg/common/compat.h"
#include "pg/rowset/toast_reader.h"
#include "pg/storage/buffer_hints.h"

/* The most chunks that flash_read_toasted() pins at once, whatever the size of the buffers. */
#define MAX_PINNED_CHUNKS 12

/* A row of a TOAST table.  It has no NULL, and its data is never compressed or packed. */
typedef struct ChunkRow
{
	Oid value;
	int32 sequence;
	int32 vl_len_;
	char data[FLEXIBLE_ARRAY_MEMBER];
} ChunkRow;

struct FlashToastReader
{
	Relation toast;
	Relation *indexes;
	int index_count;
	SnapshotData snapshot;
	IndexScanDesc scan;
	ScanKeyData key;
};

FlashToastReader *
flash_toast_reader_begin(Relation table)
{
	FlashToastReader *reader = palloc(sizeof(FlashToastReader));
	int valid;

	reader->toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	valid =
		toast_open_indexes(reader->toast, AccessShareLock, &reader->indexes, &reader->index_count);
	flash_init_toast_snapshot(&reader->snapshot);
	reader->scan =
		flash_index_beginscan(reader->toast, reader->indexes[valid], &reader->snapshot, 1, 0);
	ScanKeyInit(&reader->key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(InvalidOid));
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

/* Returns the number of the index's entries for a value, and lists the first 'most' of them. */
static int
find_chunks(FlashToastReader *reader, Oid value, ItemPointerData *tids, int most)
{
	ItemPointer tid;
	int count = 0;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(reader));

	/* The scan allocates its working space when it is first used. */
	reader->key.sk_argument = ObjectIdGetDatum(value);
	index_rescan(reader->scan, &reader->key, 1, NULL, 0);
	for (; (tid = index_getnext_tid(reader->scan, ForwardScanDirection)) != NULL; count++)
	{
		if (count >= most)
			continue;
		tids[count] = *tid;
		flash_prefetch_hinted_page(reader->toast, ItemPointerGetBlockNumber(tid));
	}
	MemoryContextSwitchTo(caller);
	return count;
}

/* Whether a tuple is the nth chunk of a value.  If so, sets the chunk's data. */
static bool
read_chunk(const HeapTupleData *tuple, const varatt_external *pointer, int n,
		   FlashToastChunk *chunk)
{
	const ChunkRow *row = (const ChunkRow *) GETSTRUCT(tuple);

	chunk->data = row->data;
	chunk->size =
		Min(TOAST_MAX_CHUNK_SIZE, VARATT_EXTERNAL_GET_EXTSIZE(*pointer) - n * TOAST_MAX_CHUNK_SIZE);
	return tuple->t_len == tuple->t_data->t_hoff + sizeof(ChunkRow) + chunk->size &&
		   row->value == pointer->va_valueid && row->sequence == n &&
		   VARATT_IS_4B_U(&row->vl_len_) && VARSIZE(&row->vl_len_) == VARHDRSZ + chunk->size;
}

int
flash_pin_chunks(FlashToastReader *reader, Datum datum, FlashToastChunk *chunks, int most)
{
	ItemPointerData tids[FLASH_MAX_TOAST_CHUNKS];
	Buffer buffer = InvalidBuffer;
	varatt_external pointer;
	int count;

	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(datum));
	count = (int) flash_divide_up(VARATT_EXTERNAL_GET_EXTSIZE(pointer), TOAST_MAX_CHUNK_SIZE);
	if (count > Min(most, FLASH_MAX_TOAST_CHUNKS) ||
		pointer.va_toastrelid != RelationGetRelid(reader->toast) ||
		reader->toast->rd_tableam != GetHeapamTableAmRoutine() ||
		find_chunks(reader, pointer.va_valueid, tids, count) != count)
		return 0;

	for (int n = 0; n < count; n++)
	{
		BlockNumber block = ItemPointerGetBlockNumber(&tids[n]);
		HeapTupleData tuple;
		bool is_found;

		chunks[n].pin = InvalidBuffer;
		if (n == 0 || block != ItemPointerGetBlockNumber(&tids[n - 1]))
			chunks[n].pin = buffer = flash_read_hinted_buffer(reader->toast, block);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		is_found = heap_hot_search_buffer(&tids[n], reader->toast, buffer, &reader->snapshot,
										  &tuple, NULL, true);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		if (!is_found || !read_chunk(&tuple, &pointer, n, &chunks[n]))
		{
			flash_unpin_chunks(chunks, n + 1);
			return 0;
		}
	}
	return count;
}

void
flash_unpin_chunks(const FlashToastChunk *chunks, size_t count)
{
	for (const FlashToastChunk *chunk = chunks; chunk < chunks + count; chunk++)
		if (BufferIsValid(chunk->pin))
			ReleaseBuffer(chunk->pin);
}

size_t
flash_copy_chunks(const FlashToastChunk *chunks, size_t count, char *copy)
{
	size_t size = 0;

	for (const FlashToastChunk *chunk = chunks; chunk < chunks + count; chunk++)
	{
		memcpy(copy + size, chunk->data, chunk->size);
		size += chunk->size;
	}
	return size;
}

Datum
flash_read_toasted(FlashToastReader *reader, Datum datum)
{
	FlashToastChunk chunks[MAX_PINNED_CHUNKS];
	int count = flash_pin_chunks(reader, datum, chunks, MAX_PINNED_CHUNKS);
	varatt_external pointer;
	struct varlena *value;
	size_t size;

	if (count == 0)
		return PointerGetDatum(PG_DETOAST_DATUM(datum));

	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(datum));
	value = palloc(VARHDRSZ + VARATT_EXTERNAL_GET_EXTSIZE(pointer));
	size = VARHDRSZ + flash_copy_chunks(chunks, count, VARDATA(value));
	flash_unpin_chunks(chunks, count);

	if (VARATT_EXTERNAL_IS_COMPRESSED(pointer))
		SET_VARSIZE_COMPRESSED(value, size);
	else
		SET_VARSIZE(value, size);
	return PointerGetDatum(pg_detoast_datum(value));
}
