/*
 * deletion_file.c
 *	  Reads and writes a segment's deletions: a header, and a bitmap unless that would be empty.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/segment/allowed.h"
#include "pg/segments/deletion_file.h"
#include "pg/segments/origin.h"

#define DELETIONS_MAGIC 0x464c4431

typedef struct Header
{
	pg_crc32c checksum; /* of the rest of the file */
	uint32 magic;
	uint32 rows;
	uint32 count;
	FlashOrigin origin;
} Header;

static_assert(sizeof(Header) == 16 + FLASH_ORIGIN_SIZE, "Header is stored");

static size_t
bitmap_size(const Header *header)
{
	return header->count > 0 ? flash_bitmap_size(header->rows) : 0;
}

static pg_crc32c
compute_checksum(const Header *header, const uint32 *bitmap)
{
	pg_crc32c checksum;

	INIT_CRC32C(checksum);
	COMP_CRC32C(checksum, &header->magic, sizeof(Header) - offsetof(Header, magic));
	if (header->count > 0)
		COMP_CRC32C(checksum, bitmap, bitmap_size(header));
	FIN_CRC32C(checksum);
	return checksum;
}

/* Returns whether the file is whole.  The bitmap is allocated in the current memory context. */
static bool
read_file(int descriptor, uint32 rows, Header *header, uint32 **bitmap)
{
	if (read(descriptor, header, sizeof(Header)) != sizeof(Header) ||
		header->magic != DELETIONS_MAGIC || header->rows != rows)
		return false;
	*bitmap = palloc(bitmap_size(header));
	return read(descriptor, *bitmap, bitmap_size(header)) == (ssize_t) bitmap_size(header) &&
		   EQ_CRC32C(header->checksum, compute_checksum(header, *bitmap));
}

void
flash_read_deletions(Relation index, const FlashMeta *meta, FlashImageFile *file, uint32 rows,
					 FlashDeletions *deletions)
{
	int descriptor = OpenTransientFile(file->path, O_RDONLY | PG_BINARY);
	MemoryContext context;
	MemoryContext caller;
	uint32 *bitmap = NULL;
	const char *fault;
	Header header;
	bool is_whole;

	if (descriptor < 0)
		return;

	/* The context is given a lasting parent only once no error can occur. */
	context = AllocSetContextCreate(CurrentMemoryContext, "flash deletions", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	is_whole = read_file(descriptor, rows, &header, &bitmap);
	MemoryContextSwitchTo(caller);
	CloseTransientFile(descriptor);

	fault = is_whole ? flash_origin_fault(index, meta, file, &header.origin)
					 : "It is incomplete, or has a wrong checksum.";
	if (fault != NULL)
	{
		FlashImageId id = flash_image_id(index, meta);

		flash_discard_file(&id, file, RelationGetRelid(index), fault);
	}
	else
	{
		flash_free_deletions(deletions);
		*deletions =
			(FlashDeletions){file->removed, header.count, header.count > 0 ? bitmap : NULL};
	}

	if (fault == NULL && header.count > 0)
		MemoryContextSetParent(context, TopMemoryContext);
	else
		MemoryContextDelete(context);
}

void
flash_free_deletions(FlashDeletions *deletions)
{
	if (deletions->bitmap != NULL)
		MemoryContextDelete(GetMemoryChunkContext(deletions->bitmap));
	*deletions = (FlashDeletions){0};
}

/* A short write sets no error, and means that the disk is full. */
static bool
write_all(int descriptor, const void *bytes, size_t size)
{
	errno = ENOSPC;
	return size == 0 || write(descriptor, bytes, size) == (ssize_t) size;
}

bool
flash_write_deletions(Relation index, const FlashMeta *meta, const FlashImageFile *segment,
					  uint32 rows, const FlashDeletions *deletions, FlashPageVersion newest)
{
	FlashImageId id = flash_image_id(index, meta);
	FlashImageFile file = *segment;
	Header header = {.magic = DELETIONS_MAGIC, .rows = rows, .count = deletions->count};
	FlashReader reader = flash_reader(index, meta, file.span);
	int descriptor;
	bool is_written;
	int cause;

	file.kind = FLASH_FILE_DELETIONS;
	file.removed = deletions->removed;
	header.origin = flash_make_origin(index, meta, &file, newest);
	header.origin.changed = flash_used_slots(&reader, deletions->block);
	header.checksum = compute_checksum(&header, deletions->bitmap);

	descriptor = flash_create_draft(&id, &file);
	if (descriptor < 0)
		return false;
	is_written = write_all(descriptor, &header, sizeof(header)) &&
				 write_all(descriptor, deletions->bitmap, bitmap_size(&header)) &&
				 flash_rename_draft(&id, &file, descriptor);
	cause = errno;
	CloseTransientFile(descriptor);
	if (!is_written)
		unlink(file.path);
	errno = cause;
	return is_written;
}
