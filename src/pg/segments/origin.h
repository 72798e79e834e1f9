/*
 * origin.h
 *	  The proof that a file of an image describes the index's pages.
 *
 * A file may outlive the history that it was made in: the server may have been restored, rewound or
 * upgraded, or the file may have been copied.  So it records where it came from, and is trusted
 * only if this server has been through the same changes to the index.  src/pg/README has the
 * argument.
 */
#ifndef FLASH_SEGMENTS_ORIGIN_H
#define FLASH_SEGMENTS_ORIGIN_H

#include "pg/segments/store.h"

/* The slots of one page that hold records of a span.  Larger pages have slots that are left out. */
typedef struct FlashPageSlots
{
	BlockNumber block; /* that of the metapage if there is no such page */
	uint8 used[44];	   /* a bit for each offset */
} FlashPageSlots;

typedef struct FlashOrigin
{
	/* These say which file this is, and so repeat its path. */
	uint64 system_identifier;
	FlashImageId id;
	FlashSpan span;
	uint64 removed;
	uint64 created;

	/* The latest change to the pages that were read, and the timeline in which it was made. */
	XLogRecPtr lsn;
	BlockNumber block;
	TimeLineID timeline;

	/* The span's last record, unless the slot is 0. */
	uint64 last_slot;
	uint64 last_record_hash;

	/* A page that had changed lately.  Since then, it can only have lost records of the span. */
	FlashPageSlots changed;
} FlashOrigin;

static_assert(sizeof(FlashOrigin) == FLASH_ORIGIN_SIZE, "FlashOrigin is in segment files");

/*
 * Call this once the pages have been read.  'newest' comes from their reader.  The WAL is flushed
 * that far, so that no crash can undo a change that the file reflects.
 */
extern FlashOrigin flash_make_origin(Relation index, const FlashMeta *meta,
									 const FlashImageFile *file, FlashPageVersion newest);

extern FlashPageSlots flash_used_slots(const FlashReader *reader, BlockNumber block);

/* Says why a file with this origin cannot be trusted, or returns NULL if it can. */
extern const char *flash_origin_fault(Relation index, const FlashMeta *meta,
									  const FlashImageFile *file, const FlashOrigin *origin);

#endif /* FLASH_SEGMENTS_ORIGIN_H */
