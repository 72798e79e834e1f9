/*
 * check.c
 *	  flash_check(): verifies the metapage and the pages of records.
 *
 * It holds only the locks of a SELECT.  Each page is copied before the metapage is.  An insert
 * updates the metapage no later than it adds its record, so concurrent inserts cause no false
 * reports.
 *
 * In the reports that users see, a page sequence number is called a stamp, and filter keys are
 * called labels.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "utils/snapmgr.h"

#include "core/util/host.h"
#include "pg/call/open.h"
#include "pg/diagnostics/check.h"
#include "pg/storage/record.h"
#include "pg/types/column.h"

#define MAX_PROBLEM_SIZE 256

/* The pass over the pages. */
typedef struct Pass
{
	FlashCheck *check;
	BufferAccessStrategy strategy;
	FlashTableCheck *table;
	List *segments;
	BlockNumber blocks; /* at the start of the pass */
	FlashMeta before;	/* as read with the previous page */
	FlashReader reader; /* for the records of this page */
	bool has_missed_nulls;
	PGAlignedBlock metapage;

	BlockNumber block;
	PGAlignedBlock page;
	bool taken[BLCKSZ / MAXIMUM_ALIGNOF]; /* the bytes that the records so far occupy */
	uint64 sequence;					  /* of the previous record on the page */
} Pass;

PG_FUNCTION_INFO_V1(flash_check);

void
flash_check_report(FlashCheck *check, FlashSite site, const char *format, ...)
{
	FlashOutput *output = &check->output;
	char problem[MAX_PROBLEM_SIZE];
	ItemPointerData slot;
	va_list arguments;
	text *texts[2];

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	texts[0] = cstring_to_text(site.part);
	texts[1] = cstring_to_text(problem);
	ItemPointerSet(&slot, flash_slot_block(site.slot), flash_slot_offset(site.slot));

	flash_put(output, ObjectIdGetDatum(RelationGetRelid(check->index)));
	flash_put(output, PointerGetDatum(texts[0]));
	flash_put_if(output, site.segment > 0, Int32GetDatum(site.segment));
	flash_put_if(output, site.slot > 0, PointerGetDatum(&slot));
	flash_put_tid(output, &site.heap_tid);
	flash_put(output, PointerGetDatum(texts[1]));
	flash_end_row(output);
	pfree(texts[0]);
	pfree(texts[1]);
}

static void
copy_block(const Pass *pass, BlockNumber block, PGAlignedBlock *copy)
{
	Buffer buffer =
		ReadBufferExtended(pass->check->index, MAIN_FORKNUM, block, RBM_NORMAL, pass->strategy);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(copy->data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
}

static FlashMetaPage *
metapage_of(Pass *pass)
{
	return (FlashMetaPage *) PageGetContents(pass->metapage.data);
}

static void
read_metapage(Pass *pass)
{
	copy_block(pass, FLASH_META_BLOCK, &pass->metapage);
	pass->check->meta = metapage_of(pass)->meta;
}

/* Returns a fault of the metapage that makes the records unreadable, or NULL. */
static const char *
fatal_fault(Pass *pass)
{
	Relation index = pass->check->index;
	const FlashMeta *meta = &pass->check->meta;

	if (meta->magic != FLASH_MAGIC)
		return "its magic number is wrong";

	/* Another format is no damage, and gets its usual error. */
	if (!flash_meta_has_known_version(meta))
		(void) flash_metapage(index, pass->metapage.data);

	if (flash_meta_uses_reserved(meta))
		return "its reserved bytes are not zero: it is damaged, or from a later release";
	if (flash_value_kind(&meta->shape) != flash_column_type(index)->kind)
		return FLASH_OTHER_COLUMNS;
	return flash_metapage_fault(index, metapage_of(pass));
}

static void
check_metapage(Pass *pass)
{
	FlashCheck *check = pass->check;
	const FlashMetaPage *metapage = metapage_of(pass);
	const FlashMeta *meta = &metapage->meta;
	BlockNumber blocks = RelationGetNumberOfBlocks(check->index);
	FlashSite site = {"metapage"};

	if (((PageHeader) pass->metapage.data)->pd_lower !=
		(const char *) (metapage + 1) - pass->metapage.data)
		flash_check_report(check, site, "its header does not cover its contents");
	if (meta->blocks > blocks)
		flash_check_report(check, site, "it counts %u blocks, but the index has %u", meta->blocks,
						   blocks);

	for (uint64 age = 0; age < Min(meta->sequence, FLASH_RING_SIZE); age++)
	{
		uint64 sequence = meta->sequence - age;
		BlockNumber block = metapage->ring[sequence % FLASH_RING_SIZE];

		if (block == FLASH_META_BLOCK || block >= blocks)
			flash_check_report(check, site,
							   "the ring has block %u for stamp " UINT64_FORMAT
							   ", which is no page of records",
							   block, sequence);
	}
}

/* Completes a slot that has its record and its size.  Returns a fault or NULL. */
static const char *
record_fault(const FlashReader *reader, FlashSlot *slot)
{
	static const char *const wrong_size = "the record has the wrong size";
	FlashRecordType type;

	if (slot->size < offsetof(FlashRecord, nulls))
		return wrong_size;
	type = flash_record_type(slot->record);
	if (type == FLASH_RECORD_HASH)
		return flash_parse_slot(reader, slot) ? NULL : wrong_size;
	if (!reader->may_have_features || reader->record_size == 0)
		return "the record is of a type that the index cannot have";
	if (type == FLASH_RECORD_PART)
		return flash_is_part_size(slot->size) ? NULL : wrong_size;
	return flash_parse_slot(reader, slot) ? NULL : "the record's features are malformed";
}

/*
 * Checks where a record lies on its page, fills in its slot, and marks its bytes as taken.  Returns
 * a fault or NULL.
 */
static const char *
item_fault(Pass *pass, const ItemIdData *item, FlashSlot *slot)
{
	size_t start = ItemIdGetOffset(item);
	size_t size = ItemIdGetLength(item);
	const char *fault;
	bool overlaps = false;

	if (!ItemIdIsNormal(item))
		return "the line pointer is neither used nor unused";
	if (start < ((PageHeader) pass->page.data)->pd_upper || start + size > BLCKSZ ||
		start != MAXALIGN(start))
		return "the line pointer leads to no record";

	slot->record = (FlashRecord *) (pass->page.data + start);
	slot->size = size;
	fault = record_fault(&pass->reader, slot);
	if (fault != NULL)
		return fault;

	for (size_t at = start; at < start + size; at += MAXIMUM_ALIGNOF)
	{
		overlaps |= pass->taken[at / MAXIMUM_ALIGNOF];
		pass->taken[at / MAXIMUM_ALIGNOF] = true;
	}
	return overlaps ? "the record overlaps another" : NULL;
}

/*
 * A wrong sequence number hides a record from searches.  Consecutive records with the same number
 * are reported once.
 */
static void
check_sequence(Pass *pass, FlashSite site, uint64 sequence)
{
	const FlashMetaPage *metapage = metapage_of(pass);
	uint64 current = metapage->meta.sequence;
	BlockNumber opened = metapage->ring[sequence % FLASH_RING_SIZE];
	BlockNumber appended = flash_appended_block(&metapage->meta, sequence);

	if (sequence == pass->sequence)
		return;
	pass->sequence = sequence;
	if (sequence == 0 || sequence > current)
		flash_check_report(pass->check, site,
						   "stamp " UINT64_FORMAT
						   " is not between 1 and the sequence, " UINT64_FORMAT,
						   sequence, current);
	else if (current - sequence < FLASH_RING_SIZE && opened != pass->block)
		flash_check_report(pass->check, site, "the ring has block %u for stamp " UINT64_FORMAT,
						   opened, sequence);
	else if (BlockNumberIsValid(appended) && appended != pass->block)
		flash_check_report(pass->check, site,
						   "the metapage's counts give block %u for stamp " UINT64_FORMAT, appended,
						   sequence);
}

static void
check_row_record(Pass *pass, FlashSlot *slot)
{
	FlashFeatures *whole = NULL;

	if (slot->hash == NULL && !pass->check->meta.has_nulls && !pass->has_missed_nulls)
	{
		pass->has_missed_nulls = true;
		flash_check_report(pass->check, (FlashSite){"metapage"}, "it says that no value is NULL");
	}
	if (flash_record_type(slot->record) == FLASH_RECORD_LONG)
		slot->features = whole = flash_assemble_features(&pass->reader, slot);

	flash_table_check_add(pass->table, slot);
	flash_image_check_add(pass->segments, slot);
	if (whole != NULL)
		flash_free(whole);
}

static void
check_record(Pass *pass, OffsetNumber offset)
{
	FlashCheck *check = pass->check;
	ItemId item = PageGetItemId(pass->page.data, offset);
	FlashSlot slot = {flash_slot_number(pass->block, offset)};
	FlashSite site = {"page", .slot = slot.number};
	const char *fault = item_fault(pass, item, &slot);

	if (fault != NULL)
	{
		flash_check_report(check, site, "%s", fault);
		return;
	}

	site.heap_tid = slot.record->heap_tid;
	check_sequence(pass, site, flash_record_sequence(slot.record));
	if (flash_record_type(slot.record) == FLASH_RECORD_PART)
		flash_table_check_add(pass->table, &slot);
	else
		check_row_record(pass, &slot);
}

static bool
has_valid_header(const PageHeaderData *header)
{
	size_t most = SizeOfPageHeaderData + MaxHeapTuplesPerPage * sizeof(ItemIdData);

	return header->pd_lower >= SizeOfPageHeaderData && header->pd_lower <= most &&
		   (header->pd_lower - SizeOfPageHeaderData) % sizeof(ItemIdData) == 0 &&
		   header->pd_lower <= header->pd_upper && header->pd_upper <= BLCKSZ &&
		   header->pd_special == BLCKSZ &&
		   header->pd_pagesize_version == (BLCKSZ | PG_PAGE_LAYOUT_VERSION);
}

/*
 * An insert may give an index of dead rows other dimensions, after which no page is comparable. The
 * turn to LSH tables changes the build id too, but leaves every record valid.
 */
static void
follow_metapage(Pass *pass)
{
	const FlashMeta *meta = &pass->check->meta;
	const FlashShape *before = &pass->before.shape;
	bool has_turned = meta->shape.kind != before->kind &&
					  (meta->shape.dimensions == before->dimensions || before->dimensions == 0);

	if (meta->build_id != pass->before.build_id && !has_turned)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("dimensions of index \"%s\" changed while it was being checked",
					   RelationGetRelationName(pass->check->index)));

	pass->before = *meta;
	pass->reader = flash_reader(pass->check->index, meta, (FlashSpan){0, meta->sequence});
	pass->reader.strategy = pass->strategy;

	/* A row that has parts in a later block is newer than the snapshot and the segments. */
	pass->reader.blocks = pass->blocks;
}

static void
check_page(Pass *pass)
{
	FlashSite site = {"page", .slot = flash_slot_number(pass->block, InvalidOffsetNumber)};
	Page page = pass->page.data;
	OffsetNumber last;

	copy_block(pass, pass->block, &pass->page);
	read_metapage(pass);
	follow_metapage(pass);

	/* An insert that fails, or a crash, leaves a block that was added and never written. */
	if (PageIsNew(page))
		return;
	if (!has_valid_header((PageHeader) page))
	{
		flash_check_report(pass->check, site, "the page's header is invalid");
		return;
	}
	if (pass->block >= pass->check->meta.blocks)
		flash_check_report(pass->check, site, "the page is beyond the metapage's %u blocks",
						   pass->check->meta.blocks);

	memset(pass->taken, 0, sizeof(pass->taken));
	pass->sequence = PG_UINT64_MAX;
	last = PageGetMaxOffsetNumber(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		if (ItemIdIsUsed(PageGetItemId(page, offset)))
			check_record(pass, offset);
}

static void
check_contents(FlashCheck *check)
{
	Pass *pass = palloc0(sizeof(Pass));
	const char *fault = "the index has none";

	pass->check = check;
	pass->strategy = GetAccessStrategy(BAS_BULKREAD);
	if (RelationGetNumberOfBlocks(check->index) > FLASH_META_BLOCK)
	{
		read_metapage(pass);
		fault = fatal_fault(pass);
	}
	if (fault != NULL)
	{
		flash_check_report(check, (FlashSite){"metapage"}, "%s", fault);
		return;
	}
	check_metapage(pass);
	pass->before = check->meta;

	/* A segment that is listed now has only records that are on the pages now. */
	pass->segments = flash_image_check_begin(check);
	pass->table = flash_table_check_begin(check);
	pass->blocks = RelationGetNumberOfBlocks(check->index);
	for (pass->block = FLASH_META_BLOCK + 1; pass->block < pass->blocks; pass->block++)
	{
		CHECK_FOR_INTERRUPTS();
		check_page(pass);
	}
	flash_table_check_end(pass->table);
	flash_image_check_end(pass->segments);
}

/* A build leaves out the old versions of rows whose HOT chains it has broken. */
static void
refuse_older_snapshot(Relation index, Snapshot snapshot)
{
	if (IsolationUsesXactSnapshot() && index->rd_index->indcheckxmin &&
		!TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
							   snapshot->xmin))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("index \"%s\" is newer than the transaction's snapshot",
					   RelationGetRelationName(index)));
}

/* The index's expressions run as they do in a build: as the table's owner, and restricted. */
static void
check_index(Relation index, void *argument)
{
	FlashCheck *check = argument;
	int guc_level = NewGUCNestLevel();
	int security;
	Oid user;

	check->index = index;
	check->table = table_open(check->index->rd_index->indrelid, NoLock);
	check->snapshot = RegisterSnapshot(GetTransactionSnapshot());
	refuse_older_snapshot(check->index, check->snapshot);

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(check->table->rd_rel->relowner,
						   security | SECURITY_RESTRICTED_OPERATION);
	flash_restrict_search_path();
	check_contents(check);
	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(user, security);

	UnregisterSnapshot(check->snapshot);
	table_close(check->table, NoLock);
}

Datum
flash_check(PG_FUNCTION_ARGS)
{
	FlashCheck check = {flash_output_begin(fcinfo)};

	flash_visit_leaves(flash_index_leaves(PG_GETARG_OID(0), FLASH_READ_ALL), check_index, &check);
	return (Datum) 0;
}
