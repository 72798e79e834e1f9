/*
 * page.c
 *	  Reads and writes the metapage and the pages of records.
 *
 * Record pages are managed like heap pages, because there too an item must keep its line pointer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "core/lsh/tables.h"
#include "core/quantize/family.h"
#include "pg/storage/buffer_hints.h"
#include "pg/storage/page.h"
#include "pg/types/column.h"

void
flash_init_metapage(Page page, const FlashMeta *meta)
{
	FlashMetaPage *metapage = (FlashMetaPage *) PageGetContents(page);

	PageInit(page, BLCKSZ, 0);
	metapage->meta = *meta;

	/* WAL leaves out whatever lies beyond pd_lower. */
	((PageHeader) page)->pd_lower = (char *) (metapage + 1) - (char *) page;
}

static bool
has_valid_dimensions(const FlashShape *shape)
{
	const FlashFamily *family = flash_family(shape);

	if (family->has_fixed_dimensions)
		return shape->dimensions == 0 || shape->dimensions == family->max_dimensions;
	return shape->dimensions <= family->max_dimensions;
}

static bool
has_valid_options(const FlashMeta *meta)
{
	const FlashFamily *family = flash_family(&meta->shape);
	const FlashTableOptions *tables = &meta->tables;

	return meta->buckets <= (family->has_signatures ? FLASH_BUCKETS_LEARNED : FLASH_BUCKETS_LSH) &&
		   tables->count <= FLASH_MAX_TABLES &&
		   tables->hashes * (uint64) family->hash_bits <= FLASH_KEY_BITS &&
		   tables->bucket_bits <= FLASH_MAX_BUCKET_BITS &&
		   tables->reservoir_size <= FLASH_MAX_RESERVOIR_SIZE &&
		   tables->insert_probes <= FLASH_MAX_INSERT_PROBES && tables->reservoir_fraction >= 0 &&
		   tables->reservoir_fraction <= 1;
}

const char *
flash_metapage_fault(Relation index, const FlashMetaPage *metapage)
{
	const FlashMeta *meta = &metapage->meta;

	if (!flash_is_valid_kind(meta->shape.kind) ||
		meta->columns != (uint32) IndexRelationGetNumberOfKeyAttributes(index) - 1)
		return FLASH_OTHER_COLUMNS;
	if (!has_valid_dimensions(&meta->shape))
		return "its dimensions are out of range";
	if (!has_valid_options(meta))
		return "an option is out of range";
	if (meta->appended >= meta->blocks)
		return "it counts too few blocks";

	/* An insert would wait for its own lock. */
	if (meta->sequence > 0 && metapage->ring[meta->sequence % FLASH_RING_SIZE] == FLASH_META_BLOCK)
		return "it names itself as the open page";
	return NULL;
}

bool
flash_meta_uses_reserved(const FlashMeta *meta)
{
	static const FlashMeta blank;

	return memcmp(meta->reserved, blank.reserved, sizeof(blank.reserved)) != 0;
}

static void
report_fault(Relation index, const char *fault)
{
	ereport(
		ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
		errmsg("index \"%s\" has a damaged metapage: %s", RelationGetRelationName(index), fault),
		errhint("Please REINDEX it."));
}

FlashMetaPage *
flash_metapage(Relation index, Page page)
{
	FlashMetaPage *metapage = (FlashMetaPage *) PageGetContents(page);
	const char *fault;

	if (metapage->meta.magic != FLASH_MAGIC)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index \"%s\" has no valid metapage", RelationGetRelationName(index)),
				errhint("Please REINDEX it."));
	if (metapage->meta.version != FLASH_FORMAT_VERSION)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("index \"%s\" has format version %u, but this build of flash reads version %d",
				   RelationGetRelationName(index), metapage->meta.version, FLASH_FORMAT_VERSION),
			errhint("Install the release of flash that wrote the index, or REINDEX it."));

	/* Check this first: a later release may put values in other fields that look like damage. */
	if (flash_meta_uses_reserved(&metapage->meta))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("index \"%s\" uses a feature of a later release of flash",
					   RelationGetRelationName(index)),
				errdetail("The reserved bytes of its metapage are not zero."),
				errhint("Install the release of flash that wrote the index, or REINDEX it."));

	fault = flash_metapage_fault(index, metapage);
	if (fault != NULL)
		report_fault(index, fault);
	return metapage;
}

FlashMeta
flash_read_meta(Relation index)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	FlashMeta meta;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	meta = flash_metapage(index, BufferGetPage(buffer))->meta;
	UnlockReleaseBuffer(buffer);

	/* This may read the catalogs, so no page can be locked. */
	if (meta.shape.kind != flash_column_type(index)->kind)
		report_fault(index, FLASH_OTHER_COLUMNS);
	return meta;
}

void
flash_open_page(FlashMetaPage *metapage, BlockNumber block)
{
	FlashMeta *meta = &metapage->meta;

	meta->sequence++;
	meta->appended = block == meta->blocks ? meta->appended + 1 : 0;
	meta->blocks = Max(meta->blocks, block + 1);
	metapage->ring[meta->sequence % FLASH_RING_SIZE] = block;
}

size_t
flash_record_size(const FlashMeta *meta, bool isnull)
{
	size_t head = meta->columns == 0
					  ? offsetof(FlashRecord, nulls)
					  : offsetof(FlashRecord, filter_keys) + meta->columns * sizeof(uint64);

	return head + (isnull ? 0 : flash_hash_size(&meta->shape));
}

int
flash_records_per_page(const FlashMeta *meta)
{
	size_t each = MAXALIGN(flash_record_size(meta, false)) + sizeof(ItemIdData);

	return (int) Min((BLCKSZ - SizeOfPageHeaderData) / each, MaxHeapTuplesPerPage);
}

bool
flash_page_has_room(Page page, size_t size)
{
	return PageIsNew(page) || PageGetHeapFreeSpace(page) >= MAXALIGN(size);
}

void
flash_page_add(Page page, FlashRecord *record, size_t size, uint64 sequence)
{
	if (PageIsNew(page))
		PageInit(page, BLCKSZ, 0);

	flash_set_record_sequence(record, sequence);
	if (PageAddItem(page, (Item) record, size, InvalidOffsetNumber, false, true) ==
		InvalidOffsetNumber)
		elog(ERROR, "could not add a record of %zu bytes to a flash page", size);
}

FlashPageVersion
flash_page_version(Relation index, BlockNumber block)
{
	Buffer buffer = ReadBuffer(index, block);
	FlashPageVersion version = {.block = block};

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	version.lsn = PageGetLSN(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	return version;
}

FlashReader
flash_reader(Relation index, const FlashMeta *meta, FlashSpan span)
{
	return (FlashReader){index, span, flash_record_size(meta, true),
						 meta->shape.dimensions > 0 ? flash_record_size(meta, false) : 0};
}

static int
compare_blocks(const void *a, const void *b)
{
	BlockNumber left = *(const BlockNumber *) a;
	BlockNumber right = *(const BlockNumber *) b;

	return (left > right) - (left < right);
}

FlashBlockList
flash_span_blocks(Relation index, FlashSpan span)
{
	FlashBlockList list = {0};
	Buffer buffer;
	FlashMetaPage *metapage;

	if (span.last <= span.after)
		return list;

	buffer = ReadBuffer(index, FLASH_META_BLOCK);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	metapage = flash_metapage(index, BufferGetPage(buffer));
	list.first = flash_appended_block(&metapage->meta, span.after + 1);
	if (BlockNumberIsValid(list.first))
		list.count = span.last - span.after;
	else if (metapage->meta.sequence - span.after > FLASH_RING_SIZE)
		list = (FlashBlockList){metapage->meta.blocks - 1, .first = FLASH_META_BLOCK + 1};
	else
	{
		list.numbers = palloc((span.last - span.after) * sizeof(BlockNumber));
		for (uint64 sequence = span.after + 1; sequence <= span.last; sequence++)
			list.numbers[list.count++] = metapage->ring[sequence % FLASH_RING_SIZE];
	}
	UnlockReleaseBuffer(buffer);

	if (list.numbers)
	{
		qsort(list.numbers, list.count, sizeof(BlockNumber), compare_blocks);
		list.count = qunique(list.numbers, list.count, sizeof(BlockNumber), compare_blocks);
	}
	return list;
}

/* Fills in the slot, if it holds a record of the reader's span. */
static inline bool
find_record(const FlashReader *reader, Page page, BlockNumber block, OffsetNumber offset,
			FlashSlot *slot)
{
	ItemId item = PageGetItemId(page, offset);
	size_t size = ItemIdGetLength(item);
	uint64 sequence;

	if (!ItemIdIsNormal(item))
		return false;

	slot->record = (FlashRecord *) PageGetItem(page, item);
	sequence = flash_record_sequence(slot->record);
	if (sequence <= reader->span.after || sequence > reader->span.last)
		return false;

	/* A value in an index that had no dimensions was inserted after our snapshot. */
	if (size > reader->head_size && reader->record_size == 0)
		return false;

	if (size != reader->head_size && size != reader->record_size)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index \"%s\" has a record of %zu bytes at (%u,%u), where %zu are expected",
					   RelationGetRelationName(reader->index), size, block, offset,
					   reader->record_size),
				errhint("Please REINDEX it."));

	slot->number = flash_slot_number(block, offset);
	slot->hash = size == reader->head_size
					 ? NULL
					 : (FlashHash *) ((char *) slot->record + reader->head_size);
	return true;
}

static inline bool
passes(const FlashFilter *filter, const FlashRecord *record)
{
	return filter == NULL || flash_filter_passes(filter, record->nulls, record->filter_keys);
}

void
flash_visit_block(const FlashReader *reader, BlockNumber block, FlashVisitor visit, void *argument)
{
	FlashSlot slots[MaxHeapTuplesPerPage];
	int count = 0;
	Buffer buffer;
	Page page;
	OffsetNumber last;

	CHECK_FOR_INTERRUPTS();
	buffer = ReadBufferExtended(reader->index, MAIN_FORKNUM, block, RBM_NORMAL, reader->strategy);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	if (reader->newest != NULL && PageGetLSN(page) > reader->newest->lsn)
		*reader->newest = (FlashPageVersion){PageGetLSN(page), block};

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		if (find_record(reader, page, block, offset, &slots[count]) &&
			passes(reader->filter, slots[count].record))
			count++;
	visit(argument, slots, count);
	UnlockReleaseBuffer(buffer);
}

bool
flash_read_slot(const FlashReader *reader, uint64 slot, ItemPointer heap_tid)
{
	BlockNumber block = flash_slot_block(slot);
	OffsetNumber offset = flash_slot_offset(slot);
	Buffer buffer = ReadBuffer(reader->index, block);
	Page page = BufferGetPage(buffer);
	FlashSlot found;
	bool present;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	present =
		offset <= PageGetMaxOffsetNumber(page) && find_record(reader, page, block, offset, &found);
	if (present)
		*heap_tid = found.record->heap_tid;
	UnlockReleaseBuffer(buffer);
	return present;
}

static void
read_page_slots(const FlashReader *reader, Buffer buffer, FlashSortItem *first,
				const FlashSortItem *end)
{
	Page page = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (FlashSortItem *item = first; item < end; item++)
	{
		ItemPointerData tid;
		FlashSlot found;

		ItemPointerSetInvalid(&tid);
		if (item->detail <= PageGetMaxOffsetNumber(page) &&
			find_record(reader, page, item->key, item->detail, &found))
			tid = found.record->heap_tid;
		item->key = ItemPointerGetBlockNumberNoCheck(&tid);
		item->detail = ItemPointerGetOffsetNumberNoCheck(&tid);
	}
	UnlockReleaseBuffer(buffer);
}

/*
 * This is a pipeline of three pages.  While one is read, the records of the next and the line
 * pointers of the one after it are prefetched.  Those pages are pinned but not locked, so they may
 * change, but prefetching a wrong address does no harm.
 */
void
flash_read_slots(const FlashReader *reader, FlashSortItem *items, size_t count)
{
	Buffer buffers[3] = {InvalidBuffer, InvalidBuffer, InvalidBuffer};
	FlashSortItem *starts[4] = {items, items, items, items};

	while (starts[0] < items + count)
	{
		CHECK_FOR_INTERRUPTS();
		if (starts[2] < items + count)
			buffers[2] = flash_read_hinted_buffer(reader->index, starts[2]->key);
		for (; starts[3] < items + count && starts[3]->key == starts[2]->key; starts[3]++)
			__builtin_prefetch(PageGetItemId(BufferGetPage(buffers[2]), starts[3]->detail));
		for (const FlashSortItem *item = starts[1]; item < starts[2]; item++)
		{
			Page page = BufferGetPage(buffers[1]);

			__builtin_prefetch(page);
			__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(page, item->detail)));
		}
		if (starts[0] < starts[1])
			read_page_slots(reader, buffers[0], starts[0], starts[1]);

		memmove(buffers, buffers + 1, sizeof(buffers) - sizeof(Buffer));
		memmove(starts, starts + 1, sizeof(starts) - sizeof(FlashSortItem *));
	}
}
