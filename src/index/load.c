/*
 * load.c
 *	  Hashes rows in batches, and writes their records a page at a time.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/tableam.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "index/column.h"
#include "index/label.h"
#include "index/load.h"
#include "index/settings.h"

#define BATCH_ROWS 4096
#define BATCH_BYTES ((size_t) 4 << 20)

typedef struct Loader
{
	const FlashLoad *load;
	const FlashColumnType *type;
	FlashResources resources;
	FlashMeta meta; /* as this process last saw it, so 'sequence' is the stamp of its page */

	BlockNumber block; /* that the page is for, unless that is new */
	PGAlignedBlock page;

	MemoryContext batch_context;
	size_t batch_rows;
	size_t count;
	FlashValue values[BATCH_ROWS];
	FlashRecord heads[BATCH_ROWS];
} Loader;

void
flash_write_page(Relation index, ForkNumber fork, BlockNumber block, const PGAlignedBlock *page)
{
	Buffer buffer = ReadBufferExtended(index, fork, block, RBM_ZERO_AND_LOCK, NULL);

	memcpy(BufferGetPage(buffer), page->data, BLCKSZ);
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
}

/* The metapage is all that the processes share.  Its lock also stands in for the extension lock. */
static FlashMetaPage *
lock_metapage(const Loader *loader, Buffer *buffer)
{
	*buffer = ReadBuffer(loader->load->index, FLASH_META_BLOCK);
	LockBuffer(*buffer, BUFFER_LOCK_EXCLUSIVE);
	MarkBufferDirty(*buffer);
	return flash_metapage(loader->load->index, BufferGetPage(*buffer));
}

/* Gives the index these dimensions, unless another process came first. */
static void
fix_dimensions(Loader *loader, uint32 dimensions)
{
	Buffer buffer;
	FlashShape *shape = &lock_metapage(loader, &buffer)->meta.shape;

	if (shape->dimensions == 0)
		shape->dimensions = dimensions;
	loader->meta.shape = *shape;
	UnlockReleaseBuffer(buffer);
}

static void
begin_page(Loader *loader)
{
	Buffer buffer;
	FlashMetaPage *metapage = lock_metapage(loader, &buffer);
	Buffer added = ReadBuffer(loader->load->index, P_NEW);

	loader->block = BufferGetBlockNumber(added);
	flash_open_page(metapage, loader->block);
	loader->meta.sequence = metapage->meta.sequence;
	ReleaseBuffer(added);
	UnlockReleaseBuffer(buffer);
}

static void
end_page(Loader *loader)
{
	uint64 total =
		pg_atomic_add_fetch_u64(loader->load->records, PageGetMaxOffsetNumber(loader->page.data));

	flash_write_page(loader->load->index, MAIN_FORKNUM, loader->block, &loader->page);
	memset(loader->page.data, 0, BLCKSZ);
	if (!IsParallelWorker())
		pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, (int64) total);
}

static void
add_record(Loader *loader, FlashRecord *record, size_t size)
{
	Page page = loader->page.data;

	if (!flash_page_has_room(page, size))
		end_page(loader);
	if (PageIsNew(page))
		begin_page(loader);
	flash_page_add(page, record, size, loader->meta.sequence);
}

static void
flush_batch(Loader *loader)
{
	const FlashDevice *device = loader->resources.device;
	FlashBatch batch = {loader->meta.shape, loader->count, loader->values};
	size_t hash_size = flash_hash_size(&batch.shape);
	PGAlignedBlock space;
	FlashRecord *record = (FlashRecord *) space.data;

	batch.hashes = MemoryContextAlloc(loader->batch_context, batch.count * hash_size);
	if (batch.count > 0 && !(device && device->hash(&batch)))
		flash_hash_batch(&batch, loader->resources.threads);

	for (size_t i = 0; i < batch.count; i++)
	{
		*record = loader->heads[i];
		memcpy(flash_record_hash(&loader->meta, record), batch.hashes + i * hash_size, hash_size);
		add_record(loader, record, flash_record_size(&loader->meta, false));
	}

	loader->count = 0;
	MemoryContextReset(loader->batch_context);
}

static void
add_row(Relation index, ItemPointer tid, Datum *values, bool *isnull, bool alive, void *argument)
{
	Loader *loader = argument;
	FlashShape *shape = &loader->meta.shape;
	FlashValue *value = &loader->values[loader->count];
	FlashRecord *head = &loader->heads[loader->count];
	MemoryContext caller = MemoryContextSwitchTo(loader->batch_context);

	head->heap_tid = *tid;
	flash_label_record(index, values, isnull, head);
	if (isnull[0])
	{
		loader->meta.has_nulls = true;
		add_record(loader, head, flash_record_size(&loader->meta, true));
	}
	else
	{
		/* The value has to outlast the heap tuple. */
		*value = loader->type->read(PointerGetDatum(PG_DETOAST_DATUM_COPY(values[0])));
		if (shape->dimensions == 0)
			fix_dimensions(loader, value->dimensions);
		flash_check_shape(index, shape, value);
		loader->count++;
	}

	if (loader->count == loader->batch_rows ||
		MemoryContextMemAllocated(loader->batch_context, false) > BATCH_BYTES)
		flush_batch(loader);
	MemoryContextSwitchTo(caller);
}

double
flash_load_rows(const FlashLoad *load)
{
	Loader *loader = palloc0(sizeof(Loader));
	FlashResources *resources = &loader->resources;
	Buffer buffer;
	double rows;

	loader->load = load;
	loader->type = flash_column_type(load->index);
	loader->meta = flash_read_meta(load->index);
	*resources = flash_resources();
	resources->threads = Max(1, resources->threads / load->processes);

	/* One thread on its own does best to hash each value while that is in its cache. */
	loader->batch_rows = resources->threads == 1 && !flash_device_is_required() ? 1 : BATCH_ROWS;
	loader->batch_context = AllocSetContextCreate(CurrentMemoryContext, "flash batch", 0,
												  BATCH_BYTES / 64, BATCH_BYTES / 4);

	rows = table_index_build_scan(load->heap, load->index, load->info, load->scan != NULL,
								  !IsParallelWorker(), add_row, loader, load->scan);
	flush_batch(loader);
	if (!PageIsNew(loader->page.data))
		end_page(loader);

	lock_metapage(loader, &buffer)->meta.has_nulls |= loader->meta.has_nulls;
	UnlockReleaseBuffer(buffer);

	MemoryContextDelete(loader->batch_context);
	pfree(loader);
	return rows;
}
