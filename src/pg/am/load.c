/*
 * load.c
 *	  Scans the table for CREATE INDEX, hashes its values in batches, and writes their records.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/tableam.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "pg/am/load.h"
#include "pg/common/settings.h"
#include "pg/gpu/device.h"
#include "pg/storage/record.h"
#include "pg/storage/tally.h"
#include "pg/storage/writer.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"

#define BATCH_ROWS 4096
#define BATCH_BYTES ((size_t) 4 << 20)
#define BATCH_BLOCK ((size_t) 64 << 10)

/* A build turns to LSH tables early if they would be due with this share of its rows. */
#define EARLY_SHARE 0.0625

typedef struct Loader
{
	const FlashLoad *load;
	const FlashColumnType *type;
	FlashResources resources;
	FlashMeta meta; /* as this process last saw it */
	FlashWriter writer;

	BlockNumber table_blocks;
	BlockNumber last_block; /* of the table, in which this process has had a row */
	uint64 blocks_read;
	uint64 rows_read;

	MemoryContext batch_context;
	size_t batch_rows;
	size_t batch_bytes;
	size_t count;
	FlashValue values[BATCH_ROWS];
	FlashRecord heads[BATCH_ROWS];
} Loader;

/* Gives the index these dimensions, unless another process came first. */
static void
fix_dimensions(Loader *loader, uint32 dimensions)
{
	Buffer buffer;
	FlashShape *shape = &flash_lock_new_metapage(loader->load->index, &buffer)->meta.shape;

	if (shape->dimensions == 0)
		shape->dimensions = dimensions;
	loader->meta.shape.dimensions = shape->dimensions;
	UnlockReleaseBuffer(buffer);
}

/* Adds the records written since the last call to the total of all processes. */
static void
count_records(Loader *loader)
{
	uint64 total = pg_atomic_add_fetch_u64(loader->load->records, (int64) loader->writer.records);

	loader->writer.records = 0;
	if (!IsParallelWorker())
		pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, (int64) total);
}

static void
add_record(Loader *loader, FlashRecord *record, size_t size)
{
	flash_write_record(&loader->writer, record, size);
	if (loader->writer.records > 0)
		count_records(loader);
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
		flash_set_record_type(record, FLASH_RECORD_HASH);
		memcpy(flash_record_hash(&loader->meta, record), batch.hashes + i * hash_size, hash_size);
		add_record(loader, record, flash_record_size(&loader->meta, false));
	}

	loader->count = 0;
	MemoryContextReset(loader->batch_context);
}

/* For a NULL, or for features, which take too little work to share among threads. */
static void
add_at_once(Loader *loader, const FlashRecord *head, const FlashValue *value)
{
	PGAlignedBlock space;
	FlashRecord *record = (FlashRecord *) space.data;

	*record = *head;
	add_record(loader, record,
			   flash_make_record(&loader->meta, value, record, flash_write_part, &loader->writer));
}

/*
 * If the index would go on with features anyway, its structure is chosen from all rows.  If not,
 * the table's rows are estimated from the blocks so far.  The planner's estimate would be far too
 * high for long rows that have not been analyzed.
 */
static double
unseen_rows(Loader *loader, BlockNumber block)
{
	if (flash_would_keep_features(loader->load->index, &loader->meta))
		return INFINITY;

	loader->blocks_read += loader->rows_read++ == 0 || block != loader->last_block;
	loader->last_block = block;
	return EARLY_SHARE * loader->table_blocks * (double) loader->rows_read /
		   (double) loader->blocks_read;
}

static void
add_row(Relation index, ItemPointer tid, Datum *values, bool *isnull, bool alive, void *argument)
{
	Loader *loader = argument;
	FlashShape *shape = &loader->meta.shape;
	FlashValue *value = &loader->values[loader->count];
	FlashRecord *head = &loader->heads[loader->count];
	MemoryContext caller = MemoryContextSwitchTo(loader->batch_context);

	loader->writer.unseen = unseen_rows(loader, ItemPointerGetBlockNumber(tid));
	head->heap_tid = *tid;
	head->nulls = flash_make_filter_keys(index, values, isnull, head->filter_keys);
	if (isnull[0])
	{
		loader->meta.has_nulls = true;
		add_at_once(loader, head, NULL);
	}
	else
	{
		/* The value has to outlast the heap tuple. */
		*value = loader->type->read(PointerGetDatum(PG_DETOAST_DATUM_COPY(values[0])));
		if (shape->dimensions == 0)
			fix_dimensions(loader, value->dimensions);
		flash_check_shape(index, shape, value);
		if (loader->meta.keeps_features)
			add_at_once(loader, head, value);
		else
			loader->count++;
	}

	if (loader->count == 0 || loader->count == loader->batch_rows ||
		MemoryContextMemAllocated(loader->batch_context, false) > loader->batch_bytes)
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
	loader->writer.index = load->index;
	loader->writer.meta = &loader->meta;
	loader->table_blocks = RelationGetNumberOfBlocks(load->heap);
	loader->type = flash_column_type(load->index);
	loader->meta = flash_read_meta(load->index);
	*resources = flash_resources();
	resources->threads = Max(1, resources->threads / load->processes);

	/* A single thread is fastest if it hashes each value while that is still in its cache. */
	loader->batch_rows = resources->threads == 1 && !flash_device_is_required() ? 1 : BATCH_ROWS;
	loader->batch_bytes = Min(BATCH_BYTES, resources->memory / 2 / load->processes);
	loader->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "flash batch", 0, BATCH_BLOCK, BATCH_BLOCK);

	rows = table_index_build_scan(load->heap, load->index, load->info, load->scan != NULL,
								  !IsParallelWorker(), add_row, loader, load->scan);
	flush_batch(loader);
	flash_flush_pages(&loader->writer);
	count_records(loader);

	flash_lock_new_metapage(load->index, &buffer)->meta.has_nulls |= loader->meta.has_nulls;
	UnlockReleaseBuffer(buffer);

	MemoryContextDelete(loader->batch_context);
	pfree(loader);
	return rows;
}
