/*
 * record.c
 *	  Writes a value's hash or features into records, and follows the links between parts.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/storage/record.h"

#define PART_HEAD_SIZE offsetof(FlashRecord, nulls)
#define PART_CAPACITY (FLASH_MAX_FEATURES_RECORD - PART_HEAD_SIZE - FLASH_LINK_SIZE)

/* Returns the slot of the last part. */
static uint64
add_parts(const FlashRecord *record, const FlashFeatures *features, FlashPartSink add_part,
		  void *argument)
{
	size_t total = flash_features_size(features) - sizeof(FlashFeatures);
	uint64 link = 0;
	PGAlignedBlock space;
	FlashRecord *part = (FlashRecord *) space.data;

	part->heap_tid = record->heap_tid;
	flash_set_record_type(part, FLASH_RECORD_PART);
	for (size_t start = 0; start < total; start += PART_CAPACITY)
	{
		size_t length = Min(total - start, PART_CAPACITY);
		size_t size = PART_HEAD_SIZE + length + FLASH_LINK_SIZE;

		CHECK_FOR_INTERRUPTS();
		memcpy(space.data + PART_HEAD_SIZE, features->bytes + start, length);
		flash_set_record_link(part, size, link);
		link = add_part(argument, part, size);
	}
	return link;
}

size_t
flash_make_record(const FlashMeta *meta, const FlashValue *value, FlashRecord *record,
				  FlashPartSink add_part, void *argument)
{
	size_t head_size = flash_record_size(meta, true);
	FlashShape shape = flash_features_shape(meta->shape);
	FlashFeatures *features;
	size_t size;

	if (value == NULL || !meta->keeps_features)
	{
		flash_set_record_type(record, FLASH_RECORD_HASH);
		if (value != NULL)
			flash_hash(&meta->shape, value, flash_record_hash(meta, record));
		return flash_record_size(meta, value == NULL);
	}

	features = (FlashFeatures *) flash_make_hash(&shape, value);
	size = head_size + flash_features_size(features);
	if (size <= FLASH_MAX_FEATURES_RECORD)
	{
		flash_set_record_type(record, FLASH_RECORD_FEATURES);
		memcpy(flash_record_hash(meta, record), features, size - head_size);
	}
	else
	{
		size = head_size + sizeof(FlashFeatures) + FLASH_LINK_SIZE;
		flash_set_record_type(record, FLASH_RECORD_LONG);
		memcpy(flash_record_hash(meta, record), features, sizeof(FlashFeatures));
		flash_set_record_link(record, size, add_parts(record, features, add_part, argument));
	}
	flash_free(features);
	return size;
}

/* Returns the record in a slot of a locked page, if it is a part of this length of that row. */
static const FlashRecord *
find_part(Page page, OffsetNumber offset, const FlashRecord *row, size_t length)
{
	const FlashRecord *part;
	ItemId item;

	if (offset == InvalidOffsetNumber ||
		offset > Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage))
		return NULL;
	item = PageGetItemId(page, offset);
	if (!ItemIdIsNormal(item) ||
		ItemIdGetLength(item) != PART_HEAD_SIZE + length + FLASH_LINK_SIZE ||
		ItemIdGetOffset(item) + ItemIdGetLength(item) > BLCKSZ)
		return NULL;

	/* A later row that has taken over both the slot and the TID has a later sequence number. */
	part = (FlashRecord *) PageGetItem(page, item);
	if (flash_record_type(part) != FLASH_RECORD_PART ||
		memcmp(&part->heap_tid, &row->heap_tid, sizeof(ItemPointerData)) != 0 ||
		flash_record_sequence(part) > flash_record_sequence(row))
		return NULL;
	return part;
}

bool
flash_is_part_size(size_t size)
{
	return size > PART_HEAD_SIZE + FLASH_LINK_SIZE && size <= FLASH_MAX_FEATURES_RECORD;
}

static bool
may_follow(const FlashReader *reader, uint64 link)
{
	BlockNumber block = flash_slot_block(link);

	return block != FLASH_META_BLOCK && (reader->blocks == 0 || block < reader->blocks);
}

FlashFeatures *
flash_assemble_features(const FlashReader *reader, const FlashSlot *slot)
{
	size_t left = flash_features_size(slot->features) - sizeof(FlashFeatures);
	FlashFeatures *features = flash_alloc(sizeof(FlashFeatures) + left);
	uint64 link = flash_record_link(slot->record, slot->size);
	bool is_whole = true;

	*features = *slot->features;
	while (left > 0 && is_whole && may_follow(reader, link))
	{
		BlockNumber block = flash_slot_block(link);
		Buffer buffer = flash_lock_block(reader, block);

		while (left > 0 && is_whole && flash_slot_block(link) == block)
		{
			size_t length = (left - 1) % PART_CAPACITY + 1;
			const FlashRecord *part =
				find_part(BufferGetPage(buffer), flash_slot_offset(link), slot->record, length);

			is_whole = part != NULL;
			if (is_whole)
			{
				left -= length;
				memcpy(features->bytes + left, (const char *) part + PART_HEAD_SIZE, length);
				link = flash_record_link(part, PART_HEAD_SIZE + length + FLASH_LINK_SIZE);
			}
		}
		UnlockReleaseBuffer(buffer);
	}

	if (left == 0)
		return features;
	flash_free(features);
	return NULL;
}
