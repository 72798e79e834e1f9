/*
 * page.h
 *	  The stored format of an index: a metapage, and pages of records.
 *
 * There is one record for each indexed row.  It keeps its slot (its block and line pointer) until
 * VACUUM removes it.  In format 1, it has the hash of the row's value.  In format 2, it may have
 * the value's features instead; see record.h.
 *
 * One page at a time is open for inserts.  Opening a page increments the page sequence number in
 * the metapage, and each record stores the number that was current when it was inserted.  A range
 * of sequence numbers is called a span.  A span that ends before the current number can lose
 * records but never gain any, so a segment file can be built for it once.  src/pg/README has the
 * whole argument.
 */
#ifndef FLASH_STORAGE_PAGE_H
#define FLASH_STORAGE_PAGE_H

#include "storage/bufmgr.h"
#include "storage/bufpage.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

#include "core/segment/segment.h"
#include "core/util/radix_sort.h"

#define FLASH_MAGIC 0xF1A54001
#define FLASH_META_BLOCK 0

/* An index is written in the older format if it will never have features. */
#define FLASH_HASH_FORMAT 1
#define FLASH_FEATURES_FORMAT 2

/* The values of the pages that have been closed.  See tally.h. */
typedef struct FlashValueTally
{
	uint64 values;
	uint64 features;
} FlashValueTally;

typedef struct FlashMeta
{
	uint32 magic;
	uint32 version;
	uint64 build_id;  /* random, to tell this build from others in the same file */
	FlashShape shape; /* 'dimensions' is 0 until the first value; see dimensions.h */
	FlashTableOptions tables;
	uint32 buckets;		/* a FlashBuckets */
	BlockNumber blocks; /* no record is in this block or a later one */
	uint64 sequence;	/* the sequence number of the open page; 0 before the first */
	uint64 removed;		/* the records that VACUUM has removed, and at least 1 for each pass */
	uint32 columns;		/* the number of filter columns */
	uint32 has_nulls;	/* whether a NULL value has ever been indexed */
	uint32 appended;	/* how many of the latest pages were appended consecutively */

	/* These two are zero in format 1. */
	uint32 keeps_features; /* whether new records get features; if so, all records have them */
	FlashValueTally tally;

	uint8 reserved[16]; /* must be zero; a later release may use them */
} FlashMeta;

static_assert(sizeof(FlashMeta) == 128, "FlashMeta is stored");

#define FLASH_RING_SIZE                                                                            \
	((BLCKSZ - MAXALIGN(SizeOfPageHeaderData) - sizeof(FlashMeta)) / sizeof(BlockNumber))

typedef struct FlashMetaPage
{
	FlashMeta meta;
	BlockNumber ring[FLASH_RING_SIZE]; /* the latest pages, by sequence number modulo the size */
} FlashMetaPage;

/* What follows the head of a record.  A link is the slot of a part, or 0 if there is none. */
typedef enum FlashRecordType
{
	FLASH_RECORD_HASH,	   /* a FlashHash, or nothing if the value is NULL */
	FLASH_RECORD_FEATURES, /* a FlashFeatures */
	FLASH_RECORD_LONG,	   /* the head of a FlashFeatures, and a link to its last part */
	FLASH_RECORD_PART	   /* bytes of a FlashFeatures, and a link to the part before */
} FlashRecordType;

#define FLASH_LINK_SIZE sizeof(uint64)

/* Eight fit in a page, so any page that VACUUM offers to inserts has room for one. */
#define FLASH_MAX_FEATURES_RECORD                                                                  \
	MAXALIGN_DOWN((BLCKSZ - SizeOfPageHeaderData) / 8 - sizeof(ItemIdData))

/* 'sequence_high' has the type above this many bits. */
#define FLASH_SEQUENCE_HIGH_BITS 14

/*
 * The head of a record.  Only as many filter keys are stored as the index has filter columns.  If
 * it has none, or if the record is a part, 'nulls' is left out too.
 */
typedef struct FlashRecord
{
	ItemPointerData heap_tid;
	uint16 sequence_high;
	uint32 sequence_low;
	uint32 nulls; /* a bit for each filter column */
	uint64 filter_keys[FLASH_MAX_COLUMNS];
} FlashRecord;

static_assert(offsetof(FlashRecord, filter_keys) == 16, "FlashRecord is stored");

/* The records whose sequence numbers are greater than 'after', and no greater than 'last'. */
typedef struct FlashSpan
{
	uint64 after;
	uint64 last;
} FlashSpan;

/* The blocks that may hold records of a span. */
typedef struct FlashBlockList
{
	BlockNumber count;
	BlockNumber *numbers; /* ascending, or NULL if the blocks are consecutive */
	BlockNumber first;	  /* the first block, if they are consecutive */
} FlashBlockList;

/* The record of a row.  Parts are not visited. */
typedef struct FlashSlot
{
	uint64 number;
	FlashRecord *record;
	size_t size;

	/* NULL for a NULL value.  If the record has features, this is those, whatever the shape. */
	const FlashHash *hash;

	/* NULL unless it has.  Only their head is there, unless the reader 'wants_features'. */
	const FlashFeatures *features;
} FlashSlot;

/* A page, and the position in the WAL of its latest change. */
typedef struct FlashPageVersion
{
	XLogRecPtr lsn;
	BlockNumber block;
} FlashPageVersion;

/* What is needed to read the records of a span. */
typedef struct FlashReader
{
	Relation index;
	FlashSpan span;
	size_t head_size;
	size_t record_size; /* with a hash; 0 if the index had no dimensions yet */
	FlashShape shape;
	bool may_have_hashes;
	bool may_have_features;
	bool wants_features; /* if the caller sets it, a visitor gets all of each value's features */
	const FlashFilter *filter; /* if the caller sets it, a visitor gets only records that pass */
	FlashPageVersion *newest;  /* if the caller sets it, it gets the latest of the visited pages */
	BlockNumber blocks;		   /* if the caller sets it, a link beyond so many leads nowhere */
	BufferAccessStrategy strategy; /* if the caller sets it, pages are visited through it */
} FlashReader;

/*
 * Receives the records of one page, which is share-locked during the call.  But if the reader wants
 * features and the page has a long value, the records come one at a time, from a copy of the page.
 * A row that VACUUM has begun to remove may then be left out.
 */
typedef void (*FlashVisitor)(void *argument, const FlashSlot *slots, int count);

extern void flash_init_metapage(Page page, const FlashMeta *meta);

/* The contents of a locked metapage.  Raises an error if this build cannot read the index. */
extern FlashMetaPage *flash_metapage(Relation index, Page page);

/*
 * Returns a copy of the metapage's fields.  This is the only function that checks the stored kind
 * of value against the column's type, so call it before hashing a value.
 */
extern FlashMeta flash_read_meta(Relation index);

/* Describes what makes the metapage unsafe to use, or returns NULL.  It reads no catalog. */
extern const char *flash_metapage_fault(Relation index, const FlashMetaPage *metapage);
extern bool flash_meta_has_known_version(const FlashMeta *meta);
extern bool flash_meta_uses_reserved(const FlashMeta *meta);

#define FLASH_OTHER_COLUMNS "it is for other columns than the index has"

/* Makes a page the open one, under the next sequence number.  The caller logs the change. */
extern void flash_open_page(FlashMetaPage *metapage, BlockNumber block);

/* The size of a FLASH_RECORD_HASH. */
extern size_t flash_record_size(const FlashMeta *meta, bool isnull);

/* The rows with a value that a page has: typically, and at most.  Both are at least 1. */
extern int flash_records_per_page(const FlashMeta *meta);
extern int flash_most_records_per_page(const FlashMeta *meta);

extern bool flash_page_has_room(Page page, size_t size);

/* Sets the record's sequence number, and copies it to a page that has room. */
extern OffsetNumber flash_page_add(Page page, FlashRecord *record, size_t size, uint64 sequence);

/* Updates a copy of the metapage's fields with the kind of record that the index has turned to. */
static inline void
flash_copy_record_kind(FlashMeta *copy, const FlashMeta *meta)
{
	copy->shape.kind = meta->shape.kind;
	copy->keeps_features = meta->keeps_features;
}

extern FlashPageVersion flash_page_version(Relation index, BlockNumber block);

/* These are in reader.c. */
extern FlashReader flash_reader(Relation index, const FlashMeta *meta, FlashSpan span);
extern FlashBlockList flash_span_blocks(Relation index, FlashSpan span);

/* Returns a block's buffer, share-locked, and notes its version if the reader asks for that. */
extern Buffer flash_lock_block(const FlashReader *reader, BlockNumber block);

/* Sets a slot's hash and features from its record and size.  Returns false if those are invalid. */
extern bool flash_parse_slot(const FlashReader *reader, FlashSlot *slot);

extern void flash_visit_block(const FlashReader *reader, BlockNumber block, FlashVisitor visit,
							  void *argument);

/* Gives the heap TID in a slot, unless the slot no longer holds a record of the span. */
extern bool flash_read_slot(const FlashReader *reader, uint64 slot, ItemPointer heap_tid);

/*
 * The same for many slots.  On entry, an item's key and detail are the block and offset of a slot.
 * On return they are those of its TID, which is invalid if there is none.  Consecutive items in one
 * block are read under one lock.
 */
extern void flash_read_slots(const FlashReader *reader, FlashSortItem *items, size_t count);

static inline uint64
flash_slot_number(BlockNumber block, OffsetNumber offset)
{
	return (uint64) block << 16 | offset;
}

static inline BlockNumber
flash_slot_block(uint64 slot)
{
	return (BlockNumber) (slot >> 16);
}

static inline OffsetNumber
flash_slot_offset(uint64 slot)
{
	return (OffsetNumber) slot;
}

static inline FlashRecordType
flash_record_type(const FlashRecord *record)
{
	return record->sequence_high >> FLASH_SEQUENCE_HIGH_BITS;
}

static inline bool
flash_record_has_features(const FlashRecord *record)
{
	return flash_record_type(record) == FLASH_RECORD_FEATURES ||
		   flash_record_type(record) == FLASH_RECORD_LONG;
}

/* This must precede the setting of the sequence number. */
static inline void
flash_set_record_type(FlashRecord *record, FlashRecordType type)
{
	record->sequence_high = (uint16) (type << FLASH_SEQUENCE_HIGH_BITS);
}

static inline uint64
flash_record_sequence(const FlashRecord *record)
{
	return (uint64) (record->sequence_high % (1U << FLASH_SEQUENCE_HIGH_BITS)) << 32 |
		   record->sequence_low;
}

static inline void
flash_set_record_sequence(FlashRecord *record, uint64 sequence)
{
	flash_set_record_type(record, flash_record_type(record));
	record->sequence_high |= (uint16) (sequence >> 32);
	record->sequence_low = (uint32) sequence;
}

/* A link is the last bytes of its record. */
static inline uint64
flash_record_link(const FlashRecord *record, size_t size)
{
	uint64 link;

	memcpy(&link, (const char *) record + size - FLASH_LINK_SIZE, FLASH_LINK_SIZE);
	return link;
}

static inline void
flash_set_record_link(FlashRecord *record, size_t size, uint64 link)
{
	memcpy((char *) record + size - FLASH_LINK_SIZE, &link, FLASH_LINK_SIZE);
}

static inline FlashSegmentOptions
flash_segment_options(const FlashMeta *meta)
{
	return (FlashSegmentOptions){meta->shape, meta->tables, meta->buckets, meta->columns};
}

/*
 * The block that was opened under a sequence number, which must not be in the future.  Returns
 * InvalidBlockNumber unless it is one of the consecutively appended pages.
 */
static inline BlockNumber
flash_appended_block(const FlashMeta *meta, uint64 sequence)
{
	uint64 age = meta->sequence - sequence;

	return age < meta->appended ? meta->blocks - 1 - (BlockNumber) age : InvalidBlockNumber;
}

static inline BlockNumber
flash_nth_block(const FlashBlockList *list, BlockNumber n)
{
	return list->numbers ? list->numbers[n] : list->first + n;
}

static inline FlashHash *
flash_record_hash(const FlashMeta *meta, FlashRecord *record)
{
	return (FlashHash *) ((char *) record + flash_record_size(meta, true));
}

#endif /* FLASH_STORAGE_PAGE_H */
