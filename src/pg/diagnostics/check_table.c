/*
 * check_table.c
 *	  Compares an index's records with its table's rows.
 *
 * Both are sorted together by TID, with digests of their values and of their filter keys.  A record
 * has either a hash or features, and a row has a digest of each that the index's records may have.
 *
 * A row that the snapshot sees had its record before the pages were read, and VACUUM cannot remove
 * that record, so exactly one must be found.  Any other record may come and go.  It only has to
 * point to a line pointer that is in use, so that VACUUM will find it.  So does every part.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/pg_operator.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "pg/diagnostics/check.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"

/* The fields of an entry, each a bigint.  A row has slot 0, so it comes before its records. */
typedef enum Field
{
	FIELD_TID,
	FIELD_SLOT,
	FIELD_HASH,
	FIELD_FEATURES,
	FIELD_FILTER_KEYS,
	FIELDS
} Field;

/* What a field has instead of a digest. */
typedef enum Mark
{
	MARK_NONE,
	MARK_NULL,			   /* as the hash of a row or of a record */
	MARK_WRONG_DIMENSIONS, /* as the hash of a row */
	MARK_PART,			   /* as the features of a record */
	MARK_LACKS_PARTS	   /* likewise */
} Mark;

typedef struct Entry
{
	uint64 fields[FIELDS];
} Entry;

struct FlashTableCheck
{
	FlashCheck *check;
	const FlashColumnType *type;
	MemoryContext row_context;
	Tuplesortstate *sort;
	TupleTableSlot *input;
	TupleTableSlot *output;
	BlockNumber table_blocks; /* at least so many */
};

static ItemPointerData
tid_of(const Entry *entry)
{
	ItemPointerData tid;

	BlockIdSet(&tid.ip_blkid, flash_slot_block(entry->fields[FIELD_TID]));
	tid.ip_posid = flash_slot_offset(entry->fields[FIELD_TID]);
	return tid;
}

static void
report(const FlashTableCheck *table, const Entry *entry, const char *problem)
{
	FlashSite site = {"table", .slot = entry->fields[FIELD_SLOT], tid_of(entry)};

	flash_check_report(table->check, site, "%s", problem);
}

FlashTableCheck *
flash_table_check_begin(FlashCheck *check)
{
	FlashTableCheck *table = palloc0(sizeof(FlashTableCheck));
	TupleDesc description = CreateTemplateTupleDesc(FIELDS);

	for (int field = 0; field < FIELDS; field++)
		TupleDescInitEntry(description, field + 1, NULL, INT8OID, -1, 0);

	table->check = check;
	table->type = flash_column_type(check->index);
	table->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "flash check row", ALLOCSET_DEFAULT_SIZES);
	table->sort = tuplesort_begin_heap(
		description, 2, (AttrNumber[]){FIELD_TID + 1, FIELD_SLOT + 1},
		(Oid[]){Int8LessOperator, Int8LessOperator}, (Oid[]){InvalidOid, InvalidOid},
		(bool[]){false, false}, maintenance_work_mem, NULL, TUPLESORT_NONE);
	table->input = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
	table->output = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
	return table;
}

static uint64
digest(const void *bytes, size_t size, uint64 seed)
{
	return hash_bytes_extended(bytes, (int) size, seed);
}

static uint64
features_digest(const FlashFeatures *features)
{
	return digest(features, flash_features_size(features), 0);
}

static Entry
describe(const FlashMeta *meta, const FlashSlot *slot)
{
	const FlashRecord *record = slot->record;
	Entry entry = {{flash_slot_number(ItemPointerGetBlockNumberNoCheck(&record->heap_tid),
									  ItemPointerGetOffsetNumberNoCheck(&record->heap_tid)),
					slot->number}};

	if (flash_record_type(record) == FLASH_RECORD_PART)
	{
		entry.fields[FIELD_FEATURES] = MARK_PART;
		return entry;
	}

	if (flash_slot_lacks_parts(slot))
		entry.fields[FIELD_FEATURES] = MARK_LACKS_PARTS;
	else if (slot->features != NULL)
		entry.fields[FIELD_FEATURES] = features_digest(slot->features);
	else
		entry.fields[FIELD_HASH] =
			slot->hash ? digest(slot->hash, flash_hash_size(&meta->shape), 0) : MARK_NULL;
	if (meta->columns > 0)
		entry.fields[FIELD_FILTER_KEYS] =
			digest(record->filter_keys, meta->columns * sizeof(uint64), record->nulls);
	return entry;
}

static void
put_entry(FlashTableCheck *table, Entry entry)
{
	ExecClearTuple(table->input);
	for (int field = 0; field < FIELDS; field++)
	{
		table->input->tts_values[field] = UInt64GetDatum(entry.fields[field]);
		table->input->tts_isnull[field] = false;
	}
	tuplesort_puttupleslot(table->sort, ExecStoreVirtualTuple(table->input));
}

static bool
get_entry(FlashTableCheck *table, Entry *entry)
{
	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(table->sort, true, false, table->output, NULL))
		return false;
	slot_getallattrs(table->output);
	for (int field = 0; field < FIELDS; field++)
		entry->fields[field] = DatumGetUInt64(table->output->tts_values[field]);
	return true;
}

void
flash_table_check_add(FlashTableCheck *table, const FlashSlot *slot)
{
	put_entry(table, describe(&table->check->meta, slot));
}

static void
describe_value(const FlashMeta *meta, const FlashValue *value, Entry *entry)
{
	FlashShape list_shape = flash_features_shape(meta->shape);

	if (value->dimensions != meta->shape.dimensions)
	{
		entry->fields[FIELD_HASH] = MARK_WRONG_DIMENSIONS;
		return;
	}

	entry->fields[FIELD_HASH] = meta->keeps_features ? MARK_NONE
													 : digest(flash_make_hash(&meta->shape, value),
															  flash_hash_size(&meta->shape), 0);
	if (meta->version == FLASH_FEATURES_FORMAT)
		entry->fields[FIELD_FEATURES] =
			features_digest(flash_hash_features(flash_make_hash(&list_shape, value)));
}

/* Describes the records that an insert may have made. */
static void
add_row(Relation index, ItemPointer tid, Datum *values, bool *isnull, bool alive, void *argument)
{
	FlashTableCheck *table = argument;
	const FlashMeta *meta = &table->check->meta;
	MemoryContext caller = MemoryContextSwitchTo(table->row_context);
	FlashRecord record = {*tid};
	Entry entry;

	record.nulls = flash_make_filter_keys(index, values, isnull, record.filter_keys);
	entry = describe(meta, &(FlashSlot){.record = &record});
	if (!isnull[0])
	{
		FlashValue value = table->type->read(values[0]);

		describe_value(meta, &value, &entry);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextReset(table->row_context);
	put_entry(table, entry);
}

static void
add_rows(FlashTableCheck *table)
{
	FlashCheck *check = table->check;
	IndexInfo *info = BuildIndexInfo(check->index);
	TableScanDesc scan = table_beginscan_strat(check->table, check->snapshot, 0, NULL, true, true);

	/* As in a concurrent build, the scan's snapshot decides which rows there are. */
	info->ii_Concurrent = true;
	table_index_build_scan(check->table, check->index, info, true, false, add_row, table, scan);
}

/* Whether a row or a HOT chain starts there, dead or alive. */
static bool
leads_to_row(FlashTableCheck *table, ItemPointer tid)
{
	Relation heap = table->check->table;
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);
	bool leads = false;
	Buffer buffer;
	Page page;

	if (block >= table->table_blocks)
		table->table_blocks = RelationGetNumberOfBlocks(heap);
	if (block >= table->table_blocks || offset == InvalidOffsetNumber)
		return false;

	buffer = ReadBuffer(heap, block);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	if (offset <= PageGetMaxOffsetNumber(page))
	{
		ItemId item = PageGetItemId(page, offset);

		leads = ItemIdIsNormal(item)
					? !HeapTupleHeaderIsHeapOnly((HeapTupleHeader) PageGetItem(page, item))
					: ItemIdIsUsed(item);
	}
	UnlockReleaseBuffer(buffer);
	return leads;
}

/* VACUUM frees a TID only after its record, so a record that stays locked keeps its TID in use. */
static bool
is_dangling(FlashTableCheck *table, const Entry *entry)
{
	ItemPointerData tid = tid_of(entry);
	OffsetNumber offset = flash_slot_offset(entry->fields[FIELD_SLOT]);
	bool dangles;
	Buffer buffer;
	Page page;
	ItemId item;

	if (table->check->table->rd_tableam != GetHeapamTableAmRoutine() || leads_to_row(table, &tid))
		return false;

	buffer = ReadBuffer(table->check->index, flash_slot_block(entry->fields[FIELD_SLOT]));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	item = PageGetItemId(page, offset);
	dangles =
		offset <= PageGetMaxOffsetNumber(page) && ItemIdIsNormal(item) &&
		memcmp(&((FlashRecord *) PageGetItem(page, item))->heap_tid, &tid, sizeof(tid)) == 0 &&
		!leads_to_row(table, &tid);
	UnlockReleaseBuffer(buffer);
	return dangles;
}

static void
compare(const FlashTableCheck *table, const Entry *row, const Entry *record)
{
	uint64 features = record->fields[FIELD_FEATURES];

	if (row->fields[FIELD_HASH] == MARK_WRONG_DIMENSIONS)
		report(table, record, "the row's value has other dimensions than the index");
	else if (features == MARK_LACKS_PARTS)
		report(table, record, "a part of the record's features is missing");
	else if (features != MARK_NONE && features != row->fields[FIELD_FEATURES])
		report(table, record, "the record's features are not those of the row's value");
	else if (features == MARK_NONE && record->fields[FIELD_HASH] != row->fields[FIELD_HASH])
		report(table, record, "the record's hash is not that of the row's value");
	if (record->fields[FIELD_FILTER_KEYS] != row->fields[FIELD_FILTER_KEYS])
		report(table, record, "the record's labels are not those of the row's filter columns");
}

static void
merge(FlashTableCheck *table)
{
	Entry entry;
	bool has_more = get_entry(table, &entry);

	while (has_more)
	{
		Entry first = entry;
		int records = 0;

		has_more = get_entry(table, &entry);
		if (first.fields[FIELD_SLOT] != 0)
		{
			if (is_dangling(table, &first))
				report(table, &first, "the record leads to no row");
			continue;
		}

		for (; has_more && entry.fields[FIELD_TID] == first.fields[FIELD_TID];
			 has_more = get_entry(table, &entry))
		{
			if (entry.fields[FIELD_FEATURES] == MARK_PART)
				continue;
			if (++records > 1)
				report(table, &entry, "the row has another record");
			compare(table, &first, &entry);
		}
		if (records == 0)
			report(table, &first, "the row has no record");
	}
}

void
flash_table_check_end(FlashTableCheck *table)
{
	add_rows(table);
	tuplesort_performsort(table->sort);
	merge(table);

	ExecDropSingleTupleTableSlot(table->input);
	ExecDropSingleTupleTableSlot(table->output);
	tuplesort_end(table->sort);
}
