/*
 * mapping.c
 *	  Maps a segment file, and decides whether to trust it.
 *
 * A backend verifies the checksums of just the blocks that it reads, until some process has
 * verified them all.  That process leaves a mark, which is an empty file among the server's
 * temporary files.  The mark's name has the version of the segment file, so it lapses when that
 * file is written to, and at a restart.
 */
#include "postgres.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/util/read_ahead.h"
#include "pg/segments/mapping.h"
#include "pg/segments/origin.h"

#define NOT_A_SEGMENT "It is incomplete, or was made by another release of flash."
#define WRONG_CHECKSUM "It has a wrong checksum, or could not be read."

/* Every mapping of this process. */
static List *mappings;

static FlashFileVersion
file_version(const struct stat *status)
{
	return (FlashFileVersion){status->st_ino, status->st_ctim.tv_sec * INT64CONST(1000000000) +
												  status->st_ctim.tv_nsec};
}

static char *
mark_path(FlashFileVersion version)
{
	return psprintf("%s/verified.%" PRIx64 ".%" PRIx64, flash_directory(), version.inode,
					(uint64) version.changed);
}

/* Without the mark, each backend verifies what it reads, so a failure is not worth reporting. */
static void
leave_mark(FlashFileVersion version)
{
	int mark = -1;

	if (flash_make_directory())
		mark = OpenTransientFile(mark_path(version), O_WRONLY | O_CREAT | PG_BINARY);
	if (mark >= 0)
		CloseTransientFile(mark);
}

void
flash_mark_verified(const FlashImageFile *file)
{
	struct stat status;

	if (stat(file->path, &status) == 0)
		leave_mark(file_version(&status));
}

void
flash_unmark_verified(const FlashImageFile *file)
{
	struct stat status;

	if (stat(file->path, &status) == 0)
		unlink(mark_path(file_version(&status)));
}

void
flash_adopt_verification(FlashMapping *mapping)
{
	if (!mapping->verifier.is_complete && !mapping->verifier.is_damaged)
		mapping->verifier.is_complete = access(mark_path(mapping->version), F_OK) == 0;
}

void
flash_discard_mapping_for(const FlashMapping *mapping, const char *fault)
{
	FlashImageFile file = mapping->file;

	flash_unmark_verified(&file);
	flash_discard_file(&mapping->id, &file, mapping->index, fault);
}

void
flash_discard_mapping(const FlashMapping *mapping)
{
	flash_discard_mapping_for(mapping, WRONG_CHECKSUM);
}

void
flash_require_intact(const FlashMapping *mapping)
{
	if (!flash_is_damaged(&mapping->segment))
		return;
	flash_discard_mapping(mapping);
	ereport(
		ERROR, errcode(ERRCODE_IO_ERROR),
		errmsg("could not read file \"%s\" of a flash index", mapping->file.path),
		errdetail("It was truncated, or its storage failed, while it was in use."),
		errhint("The file has been discarded, and the index is intact. Run the statement again."));
}

bool
flash_verify_mapping(FlashMapping *mapping, int threads)
{
	bool was_complete;

	flash_adopt_verification(mapping);
	was_complete = mapping->verifier.is_complete;
	if (!flash_verify_segment(&mapping->segment, threads))
	{
		flash_discard_mapping(mapping);
		return false;
	}
	if (!was_complete)
	{
		leave_mark(mapping->version);
		flash_announce_change(&mapping->id);
	}
	return true;
}

/* Returns NULL if the file has gone, or resources are short. */
static void *
map_file(FlashMapping *mapping, size_t *size)
{
	int file = OpenTransientFile(mapping->file.path, O_RDONLY | PG_BINARY);
	struct stat status;
	void *memory = MAP_FAILED;

	if (file < 0)
		return NULL;

	/* This lock lasts as long as the mapping.  It only tells reclaim.c that the file is mapped. */
	(void) flock(file, LOCK_SH | LOCK_NB);

	/* An empty file could not be mapped, and would not be seen to be damaged. */
	if (fstat(file, &status) == 0)
	{
		mapping->version = file_version(&status);
		*size = Max(status.st_size, 1);
		memory = mmap(NULL, *size, PROT_READ, MAP_SHARED, file, 0);
	}
	CloseTransientFile(file);
	return memory == MAP_FAILED ? NULL : memory;
}

static const char *
find_fault(Relation index, const FlashMeta *meta, FlashMapping *mapping, void *memory, size_t size)
{
	FlashSegment *segment = &mapping->segment;

	mapping->guard = flash_guard_begin(memory, size);
	if (!flash_segment_open(segment, memory, size) || !segment->header->directories.has_tid_map)
		return NOT_A_SEGMENT;

	flash_sample_mapping(memory, size);
	flash_adopt_verification(mapping);
	if (!mapping->verifier.is_complete)
		mapping->verifier.verified = MemoryContextAllocExtended(
			TopMemoryContext, flash_verifier_size(segment), MCXT_ALLOC_ZERO | MCXT_ALLOC_HUGE);
	segment->verifier = &mapping->verifier;
	if (!flash_verify_head(segment) || !flash_verify(segment, segment->origin, FLASH_ORIGIN_SIZE))
		return WRONG_CHECKSUM;
	return flash_origin_fault(index, meta, &mapping->file, segment->origin);
}

static void
unmap(FlashMapping *mapping, void *memory, size_t size)
{
	mappings = list_delete_ptr(mappings, mapping);
	if (mapping->guard != NULL)
		flash_guard_end(mapping->guard);
	munmap(memory, size);
	if (mapping->verifier.verified != NULL)
		pfree(mapping->verifier.verified);
	flash_free_deletions(&mapping->deletions);
}

/* Moves a mapping to lasting memory, in which the segment must point to the same fields. */
static FlashMapping *
keep(const FlashMapping *trusted)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	FlashMapping *mapping = palloc(sizeof(FlashMapping));

	*mapping = *trusted;
	mapping->segment.name = mapping->file.path;
	mapping->segment.verifier = &mapping->verifier;
	flash_guard_segment(mapping->guard, &mapping->segment);
	mappings = lappend(mappings, mapping);
	MemoryContextSwitchTo(caller);
	return mapping;
}

FlashMapping *
flash_map_segment(Relation index, const FlashMeta *meta, const FlashImageFile *file)
{
	FlashMapping *trial = palloc(sizeof(FlashMapping));
	FlashMapping *volatile mapping = NULL;
	size_t size = 0;
	void *memory;

	*trial = (FlashMapping){flash_image_id(index, meta), RelationGetRelid(index), *file,
							.references = 1};
	memory = map_file(trial, &size);
	if (memory == NULL)
		return NULL;

	PG_TRY();
	{
		const char *fault = find_fault(index, meta, trial, memory, size);

		if (fault == NULL)
			mapping = keep(trial);
		else
			flash_discard_mapping_for(trial, fault);
	}
	PG_FINALLY();
	{
		if (mapping == NULL)
			unmap(trial, memory, size);
	}
	PG_END_TRY();

	return mapping;
}

void
flash_release_mapping(FlashMapping *mapping)
{
	if (--mapping->references > 0)
		return;
	unmap(mapping, mapping->segment.header, mapping->segment.layout.size);
	pfree(mapping);
}

bool
flash_mapping_is_outdated(const FlashMapping *mapping)
{
	struct stat status;
	FlashFileVersion version;

	if (stat(mapping->file.path, &status) != 0)
		return true;
	version = file_version(&status);
	return version.inode != mapping->version.inode || version.changed != mapping->version.changed;
}

bool
flash_is_being_searched(uint64 created)
{
	ListCell *cell;

	foreach (cell, mappings)
	{
		const FlashMapping *mapping = lfirst(cell);

		if (mapping->searches > 0 && mapping->file.created == created)
			return true;
	}
	return false;
}
