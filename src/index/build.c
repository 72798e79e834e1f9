/*
 * build.c
 *	  CREATE INDEX: hashes the table's rows in batches, writes the pages, and makes the image.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xloginsert.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "index/am.h"
#include "index/column.h"
#include "index/label.h"
#include "index/options.h"
#include "index/settings.h"
#include "index/upkeep.h"

#define BATCH_ROWS 4096
#define BATCH_BYTES ((size_t) 4 << 20)

typedef enum Phase
{
	PHASE_HASH = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1,
	PHASE_LOG,
	PHASE_IMAGE
} Phase;

typedef struct Build
{
	Relation index;
	const FlashColumnType *type;
	FlashResources resources;
	double records;

	PGAlignedBlock metapage; /* both are copied to buffers when they are complete */
	PGAlignedBlock page;
	FlashMeta *meta;

	MemoryContext batch_context;
	size_t count;
	FlashValue values[BATCH_ROWS];
	FlashRecord heads[BATCH_ROWS];
} Build;

char *
flash_build_phase_name(int64 phase)
{
	switch (phase)
	{
		case PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE:
			return "initializing";
		case PHASE_HASH:
			return "hashing rows";
		case PHASE_LOG:
			return "writing WAL";
		case PHASE_IMAGE:
			return "building image";
		default:
			return NULL;
	}
}

/* No one else can see the index yet, so it is extended without a lock and logged at the end. */
static void
write_page(Relation index, ForkNumber fork, BlockNumber block, const PGAlignedBlock *page)
{
	Buffer buffer = ReadBufferExtended(index, fork, block, RBM_ZERO_AND_LOCK, NULL);

	memcpy(BufferGetPage(buffer), page->data, BLCKSZ);
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
}

static void
add_record(Build *build, FlashRecord *record, size_t size)
{
	Page page = build->page.data;

	if (!flash_page_has_room(page, size))
	{
		write_page(build->index, MAIN_FORKNUM, P_NEW, &build->page);
		memset(page, 0, BLCKSZ);
	}
	if (PageIsNew(page))
		flash_open_page((FlashMetaPage *) build->meta, build->meta->blocks);

	flash_page_add(page, record, size, build->meta->sequence);
	build->records++;
}

static void
flush_batch(Build *build)
{
	const FlashDevice *device = build->resources.device;
	FlashBatch batch = {build->meta->shape, build->count, build->values};
	size_t hash_size = flash_hash_size(&batch.shape);
	PGAlignedBlock space;
	FlashRecord *record = (FlashRecord *) space.data;

	batch.hashes = MemoryContextAlloc(build->batch_context, batch.count * hash_size);
	if (batch.count > 0 && !(device && device->hash(&batch)))
		flash_hash_batch(&batch, build->resources.threads);

	for (size_t i = 0; i < batch.count; i++)
	{
		*record = build->heads[i];
		memcpy(flash_record_hash(build->meta, record), batch.hashes + i * hash_size, hash_size);
		add_record(build, record, flash_record_size(build->meta, false));
	}

	build->count = 0;
	MemoryContextReset(build->batch_context);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, (int64) build->records);
}

static void
add_row(Relation index, ItemPointer tid, Datum *values, bool *isnull, bool alive, void *argument)
{
	Build *build = argument;
	FlashShape *shape = &build->meta->shape;
	FlashValue *value = &build->values[build->count];
	FlashRecord *head = &build->heads[build->count];
	MemoryContext caller = MemoryContextSwitchTo(build->batch_context);

	head->heap_tid = *tid;
	flash_label_record(index, values, isnull, head);
	if (isnull[0])
	{
		build->meta->has_nulls = true;
		add_record(build, head, flash_record_size(build->meta, true));
	}
	else
	{
		/* The value has to outlast the heap tuple. */
		*value = build->type->read(PointerGetDatum(PG_DETOAST_DATUM_COPY(values[0])));
		flash_check_shape(index, shape, value);
		shape->dimensions = value->dimensions;
		build->count++;
	}

	if (build->count == BATCH_ROWS ||
		MemoryContextMemAllocated(build->batch_context, false) > BATCH_BYTES)
		flush_batch(build);
	MemoryContextSwitchTo(caller);
}

IndexBuildResult *
flash_build(Relation heap, Relation index, IndexInfo *info)
{
	IndexBuildResult *result = palloc0(sizeof(IndexBuildResult));
	Build *build = palloc0(sizeof(Build));
	FlashMeta meta = flash_initial_meta(index);

	if (RelationGetNumberOfBlocks(index) != 0)
		elog(ERROR, "index \"%s\" already contains data", RelationGetRelationName(index));

	build->index = index;
	build->type = flash_column_type(index);
	build->resources = flash_resources();
	build->batch_context = AllocSetContextCreate(CurrentMemoryContext, "flash batch", 0,
												 ALLOCSET_DEFAULT_INITSIZE, BATCH_BYTES / 4);
	flash_init_metapage(build->metapage.data, &meta);
	build->meta = &flash_metapage(index, build->metapage.data)->meta;
	write_page(index, MAIN_FORKNUM, P_NEW, &build->metapage);

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_HASH);
	result->heap_tuples =
		table_index_build_scan(heap, index, info, false, true, add_row, build, NULL);
	flush_batch(build);
	if (!PageIsNew(build->page.data))
		write_page(index, MAIN_FORKNUM, P_NEW, &build->page);
	write_page(index, MAIN_FORKNUM, FLASH_META_BLOCK, &build->metapage);
	result->index_tuples = build->records;

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_LOG);
	if (RelationNeedsWAL(index))
		log_newpage_range(index, MAIN_FORKNUM, 0, build->meta->blocks, true);

	MemoryContextDelete(build->batch_context);
	pfree(build);

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_IMAGE);
	flash_complete_image(index, WARNING);
	return result;
}

void
flash_build_empty(Relation index)
{
	FlashMeta meta = flash_initial_meta(index);
	PGAlignedBlock metapage;

	flash_init_metapage(metapage.data, &meta);
	write_page(index, INIT_FORKNUM, P_NEW, &metapage);
	log_newpage_range(index, INIT_FORKNUM, 0, 1, true);
}
