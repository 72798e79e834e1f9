/*
 * origin.c
 *	  Records and checks the origin of a file.
 */
#include "postgres.h"

#include "access/timeline.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "common/hashfn.h"

#include "pg/segments/origin.h"

/* A record of a page: the last of the span, or the one in a given slot. */
typedef struct Sample
{
	uint64 wanted; /* 0 for the last */
	uint64 slot;   /* 0 if there is none */
	uint64 hash;
} Sample;

/* The timeline of the WAL record that ends at this position, in this server's history. */
static TimeLineID
timeline_of(XLogRecPtr lsn)
{
	TimeLineID current;

	if (XLogRecPtrIsInvalid(lsn))
		return 0;
	if (RecoveryInProgress())
		(void) GetXLogReplayRecPtr(&current);
	else
		current = GetWALInsertionTimeLine();
	return tliOfPointInHistory(lsn - 1, readTimeLineHistory(current));
}

static void
take_sample(void *argument, const FlashSlot *slots, int count)
{
	Sample *sample = argument;

	for (const FlashSlot *slot = slots + count; slot-- > slots;)
	{
		if (sample->wanted == 0 || sample->wanted == slot->number)
		{
			sample->slot = slot->number;
			sample->hash = hash_bytes_extended((unsigned char *) slot->record, (int) slot->size, 0);
			return;
		}
	}
}

static Sample
sample_page(const FlashReader *reader, BlockNumber block, uint64 wanted)
{
	Sample sample = {wanted};

	flash_visit_block(reader, block, take_sample, &sample);
	return sample;
}

static void
note_slots(void *argument, const FlashSlot *slots, int count)
{
	FlashPageSlots *page = argument;

	for (int i = 0; i < count; i++)
	{
		OffsetNumber offset = flash_slot_offset(slots[i].number);

		if (offset / BITS_PER_BYTE < sizeof(page->used))
			page->used[offset / BITS_PER_BYTE] |= 1 << offset % BITS_PER_BYTE;
	}
}

FlashPageSlots
flash_used_slots(const FlashReader *reader, BlockNumber block)
{
	FlashPageSlots page = {block};

	if (block != FLASH_META_BLOCK)
		flash_visit_block(reader, block, note_slots, &page);
	return page;
}

static FlashOrigin
identify(Relation index, const FlashMeta *meta, const FlashImageFile *file)
{
	return (FlashOrigin){GetSystemIdentifier(), flash_image_id(index, meta), file->span,
						 file->removed, file->created};
}

FlashOrigin
flash_make_origin(Relation index, const FlashMeta *meta, const FlashImageFile *file,
				  FlashPageVersion newest)
{
	FlashOrigin origin = identify(index, meta, file);
	FlashReader reader = flash_reader(index, meta, file->span);
	FlashBlockList last =
		flash_span_blocks(index, (FlashSpan){file->span.last - 1, file->span.last});
	FlashPageVersion metapage = flash_page_version(index, FLASH_META_BLOCK);

	reader.newest = &newest;
	origin.changed = flash_used_slots(&reader, newest.block);
	reader.newest = NULL;

	/* The metapage tells that the span has ended, and how many records had been removed. */
	if (metapage.lsn >= newest.lsn)
		newest = metapage;
	origin.lsn = newest.lsn;
	origin.block = newest.block;
	origin.timeline = timeline_of(newest.lsn);

	if (last.count == 1)
	{
		Sample sample = sample_page(&reader, flash_nth_block(&last, 0), 0);

		origin.last_slot = sample.slot;
		origin.last_record_hash = sample.hash;
	}

	/* On a standby, this makes a restart replay that far before it accepts queries. */
	if (!XLogRecPtrIsInvalid(newest.lsn))
		XLogFlush(newest.lsn);
	return origin;
}

/* VACUUM may have removed the record, but its slot cannot hold another record of the span. */
static bool
has_other_last_record(Relation index, const FlashMeta *meta, const FlashOrigin *origin)
{
	FlashReader reader = flash_reader(index, meta, origin->span);
	Sample sample;

	if (origin->last_slot == 0)
		return false;
	sample = sample_page(&reader, flash_slot_block(origin->last_slot), origin->last_slot);
	return sample.slot != 0 && sample.hash != origin->last_record_hash;
}

/* If the page has a record that the file's builder found removed, another VACUUM removed that. */
static bool
has_removed_record(Relation index, const FlashMeta *meta, const FlashOrigin *origin)
{
	FlashReader reader = flash_reader(index, meta, origin->span);
	FlashPageSlots now = flash_used_slots(&reader, origin->changed.block);

	for (size_t i = 0; i < sizeof(now.used); i++)
		if ((now.used[i] & ~origin->changed.used[i]) != 0)
			return true;
	return false;
}

const char *
flash_origin_fault(Relation index, const FlashMeta *meta, const FlashImageFile *file,
				   const FlashOrigin *origin)
{
	FlashOrigin expected = identify(index, meta, file);

	/* The file may be newer than the caller's copy of the metapage. */
	FlashMeta now = flash_read_meta(index);

	if (origin->system_identifier != expected.system_identifier)
		return "It was made by another cluster.";
	if (memcmp(origin, &expected, offsetof(FlashOrigin, lsn)) != 0)
		return "It was made for another index, or under another name.";
	if (origin->span.last >= now.sequence || origin->removed > now.removed ||
		Max(origin->block, flash_slot_block(origin->last_slot)) >= now.blocks ||
		origin->changed.block >= now.blocks ||
		flash_page_version(index, origin->block).lsn < origin->lsn)
		return "It is newer than the index.";
	if (timeline_of(origin->lsn) != origin->timeline)
		return "It was made in another timeline.";
	if (has_other_last_record(index, meta, origin) || has_removed_record(index, meta, origin))
		return "It was made from other records than the index has.";
	return NULL;
}
