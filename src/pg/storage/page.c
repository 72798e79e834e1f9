/*
 * page.c
 *	  Reads and writes the metapage, and adds records to pages.
 *
 * Record pages are managed like heap pages, because there too an item must keep its line pointer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/rel.h"

#include "core/lsh/tables.h"
#include "core/quantize/family.h"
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
has_valid_buckets(const FlashMeta *meta)
{
	if (flash_is_list_shape(&meta->shape))
		return meta->buckets == FLASH_BUCKETS_AUTO || meta->buckets == FLASH_BUCKETS_INVERTED;
	return meta->buckets != FLASH_BUCKETS_INVERTED &&
		   flash_kind_has_buckets(meta->shape.kind, meta->buckets);
}

static bool
suits_format(const FlashMeta *meta)
{
	if (flash_hashes_are_features(&meta->shape))
		return meta->version == FLASH_FEATURES_FORMAT && meta->keeps_features == 1;
	return meta->version == FLASH_HASH_FORMAT ||
		   (flash_is_listable_kind(meta->shape.kind) && meta->keeps_features <= 1);
}

static bool
has_valid_options(const FlashMeta *meta)
{
	const FlashFamily *family = flash_family(&meta->shape);
	const FlashTableOptions *tables = &meta->tables;

	return has_valid_buckets(meta) && tables->count <= FLASH_MAX_TABLES &&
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
	if (!suits_format(meta))
		return "its kind of record does not suit its format";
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
flash_meta_has_known_version(const FlashMeta *meta)
{
	return meta->version == FLASH_HASH_FORMAT || meta->version == FLASH_FEATURES_FORMAT;
}

bool
flash_meta_uses_reserved(const FlashMeta *meta)
{
	static const FlashMeta blank;
	size_t start = meta->version == FLASH_HASH_FORMAT ? offsetof(FlashMeta, keeps_features)
													  : offsetof(FlashMeta, reserved);

	return memcmp((const char *) meta + start, &blank, sizeof(FlashMeta) - start) != 0;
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
	if (!flash_meta_has_known_version(&metapage->meta))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("index \"%s\" has format version %u, but this build of flash reads up to "
					   "version %d",
					   RelationGetRelationName(index), metapage->meta.version,
					   FLASH_FEATURES_FORMAT),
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
	if (flash_value_kind(&meta.shape) != flash_column_type(index)->kind)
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

static int
records_that_fit(size_t size)
{
	size_t each = MAXALIGN(size) + sizeof(ItemIdData);

	return (int) Min((BLCKSZ - SizeOfPageHeaderData) / each, MaxHeapTuplesPerPage);
}

int
flash_records_per_page(const FlashMeta *meta)
{
	if (!meta->keeps_features)
		return records_that_fit(flash_record_size(meta, false));
	return (int) Max(Min(meta->tally.values / Max(meta->sequence, 1), MaxHeapTuplesPerPage), 1);
}

int
flash_most_records_per_page(const FlashMeta *meta)
{
	if (meta->version == FLASH_HASH_FORMAT)
		return flash_records_per_page(meta);
	return records_that_fit(flash_record_size(meta, true) + sizeof(FlashFeatures));
}

bool
flash_page_has_room(Page page, size_t size)
{
	return PageIsNew(page) || PageGetHeapFreeSpace(page) >= MAXALIGN(size);
}

OffsetNumber
flash_page_add(Page page, FlashRecord *record, size_t size, uint64 sequence)
{
	OffsetNumber offset;

	if (PageIsNew(page))
		PageInit(page, BLCKSZ, 0);

	flash_set_record_sequence(record, sequence);
	offset = PageAddItem(page, (Item) record, size, InvalidOffsetNumber, false, true);
	if (offset == InvalidOffsetNumber)
		elog(ERROR, "could not add a record of %zu bytes to a flash page", size);
	return offset;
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
