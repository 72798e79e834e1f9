/*
 * reader.c
 *	  Finds the pages of a span, and reads their records.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "pg/storage/buffer_hints.h"
#include "pg/storage/record.h"

FlashReader
flash_reader(Relation index, const FlashMeta *meta, FlashSpan span)
{
	return (FlashReader){
		.index = index,
		.span = span,
		.head_size = flash_record_size(meta, true),
		.record_size = meta->shape.dimensions > 0 ? flash_record_size(meta, false) : 0,
		.shape = meta->shape,
		.may_have_hashes = !meta->keeps_features,
		.may_have_features = meta->version == FLASH_FEATURES_FORMAT,
	};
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

static inline bool
parse_slot(const FlashReader *reader, FlashSlot *slot)
{
	FlashRecordType type = flash_record_type(slot->record);
	size_t rest = slot->size - reader->head_size;

	slot->hash = rest == 0 ? NULL : (FlashHash *) ((char *) slot->record + reader->head_size);
	slot->features = NULL;
	if (type == FLASH_RECORD_HASH)
		return rest == 0 || (slot->size == reader->record_size && reader->may_have_hashes);

	if (!reader->may_have_features || type == FLASH_RECORD_PART ||
		slot->size < reader->head_size + sizeof(FlashFeatures))
		return false;
	slot->features = flash_hash_features(slot->hash);
	return flash_features_are_valid(&reader->shape, slot->features) &&
		   rest == (type == FLASH_RECORD_LONG ? sizeof(FlashFeatures) + FLASH_LINK_SIZE
											  : flash_features_size(slot->features));
}

bool
flash_parse_slot(const FlashReader *reader, FlashSlot *slot)
{
	return parse_slot(reader, slot);
}

static void
report_bad_record(const FlashReader *reader, const FlashSlot *slot)
{
	const char *name = RelationGetRelationName(reader->index);
	BlockNumber block = flash_slot_block(slot->number);
	OffsetNumber offset = flash_slot_offset(slot->number);

	ereport(
		ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
		reader->may_have_features
			? errmsg("index \"%s\" has an invalid record of %zu bytes at (%u,%u)", name, slot->size,
					 block, offset)
			: errmsg("index \"%s\" has a record of %zu bytes at (%u,%u), where %zu are expected",
					 name, slot->size, block, offset, reader->record_size),
		errhint("Please REINDEX it."));
}

/* Fills in the slot, if it holds the record of a row of the reader's span. */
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
	if (sequence <= reader->span.after || sequence > reader->span.last ||
		(flash_record_type(slot->record) == FLASH_RECORD_PART && reader->may_have_features))
		return false;

	/* A value in an index that had no dimensions was inserted after our snapshot. */
	if (size > reader->head_size && reader->record_size == 0)
		return false;

	slot->number = flash_slot_number(block, offset);
	slot->size = size;
	if (!parse_slot(reader, slot))
		report_bad_record(reader, slot);
	return true;
}

static inline bool
passes(const FlashFilter *filter, const FlashRecord *record)
{
	return filter == NULL || flash_filter_passes(filter, record->nulls, record->filter_keys);
}

Buffer
flash_lock_block(const FlashReader *reader, BlockNumber block)
{
	Buffer buffer;
	XLogRecPtr lsn;

	CHECK_FOR_INTERRUPTS();
	buffer = ReadBufferExtended(reader->index, MAIN_FORKNUM, block, RBM_NORMAL, reader->strategy);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	lsn = PageGetLSN(BufferGetPage(buffer));
	if (reader->newest != NULL && lsn > reader->newest->lsn)
		*reader->newest = (FlashPageVersion){lsn, block};
	return buffer;
}

static int
list_slots(const FlashReader *reader, Page page, BlockNumber block, FlashSlot *slots)
{
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	int count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		if (find_record(reader, page, block, offset, &slots[count]) &&
			passes(reader->filter, slots[count].record))
			count++;
	return count;
}

static bool
has_long_value(const FlashSlot *slots, int count)
{
	for (int i = 0; i < count; i++)
		if (flash_record_type(slots[i].record) == FLASH_RECORD_LONG)
			return true;
	return false;
}

static void
visit_whole(const FlashReader *reader, FlashSlot *slot, FlashVisitor visit, void *argument)
{
	FlashFeatures *features;

	if (flash_record_type(slot->record) != FLASH_RECORD_LONG)
	{
		visit(argument, slot, 1);
		return;
	}

	features = flash_assemble_features(reader, slot);
	if (features == NULL)
		return;
	slot->features = features;
	slot->hash = flash_features_hash(features);
	visit(argument, slot, 1);
	pfree(features);
}

void
flash_visit_block(const FlashReader *reader, BlockNumber block, FlashVisitor visit, void *argument)
{
	FlashSlot slots[MaxHeapTuplesPerPage];
	Buffer buffer = flash_lock_block(reader, block);
	int count = list_slots(reader, BufferGetPage(buffer), block, slots);
	PGAlignedBlock copy;

	if (!reader->wants_features || !has_long_value(slots, count))
	{
		visit(argument, slots, count);
		UnlockReleaseBuffer(buffer);
		return;
	}

	/* The parts may be on other pages, and no two pages are locked at once. */
	memcpy(copy.data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
	count = list_slots(reader, copy.data, block, slots);
	for (int i = 0; i < count; i++)
		visit_whole(reader, &slots[i], visit, argument);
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
