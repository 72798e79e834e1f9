/*
 * store.c
 *	  Names, lists, publishes and removes segment files.
 */
#include "postgres.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "access/xlog.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/segments/store.h"

#define IMAGE_NAME "%u.%u.%u.%d.%" PRIx64
#define SEGMENT_NAME "%" PRIu64 "-%" PRIu64 ".%" PRIu64
#define KILOBYTE ((uint64) 1 << 10)
#define MEGABYTE ((uint64) 1 << 20)

FlashImageId
flash_image_id(Relation index, const FlashMeta *meta)
{
	FlashImageId id = {.backend = index->rd_backend, .build_id = meta->build_id};

	flash_relation_file(index, &id.tablespace, &id.database, &id.file_number);
	return id;
}

FlashCounters *
flash_image_counters(const FlashImageId *id)
{
	uint32 hash = hash_bytes((const unsigned char *) id, sizeof(FlashImageId));

	return &flash_shared()->counters[hash % FLASH_COUNTER_SETS];
}

char *
flash_image_directory(const FlashImageId *id)
{
	return psprintf("%s/" IMAGE_NAME, flash_directory(), id->tablespace, id->database,
					id->file_number, id->backend, id->build_id);
}

/* The names in a directory; none if it cannot be read. */
static List *
list_directory(const char *path)
{
	DIR *directory = AllocateDir(path);
	List *names = NIL;
	struct dirent *entry;

	while ((entry = ReadDirExtended(directory, path, DEBUG1)) != NULL)
		if (entry->d_name[0] != '.')
			names = lappend(names, pstrdup(entry->d_name));
	FreeDir(directory);
	return names;
}

static List *
list_images(void)
{
	List *images = NIL;
	ListCell *cell;

	foreach (cell, list_directory(flash_directory()))
	{
		FlashImageId *id = palloc(sizeof(FlashImageId));

		if (sscanf(lfirst(cell), IMAGE_NAME, &id->tablespace, &id->database, &id->file_number,
				   &id->backend, &id->build_id) == 5)
			images = lappend(images, id);
	}
	return images;
}

/* All files of an image.  One that is still being written has an empty span. */
static List *
list_files(const FlashImageId *id)
{
	char *directory = flash_image_directory(id);
	List *files = NIL;
	ListCell *cell;

	foreach (cell, list_directory(directory))
	{
		FlashSegmentFile *file = palloc(sizeof(FlashSegmentFile));

		if (sscanf(lfirst(cell), SEGMENT_NAME, &file->span.after, &file->span.last,
				   &file->removed) != 3)
			*file = (FlashSegmentFile){0};
		snprintf(file->path, FLASH_MAX_PATH, "%s/%s", directory, (char *) lfirst(cell));
		files = lappend(files, file);
	}
	return files;
}

/* Orders files by the start of their span, then the longest first, then the newest first. */
static int
compare_files(const ListCell *a, const ListCell *b)
{
	const FlashSegmentFile *left = lfirst(a);
	const FlashSegmentFile *right = lfirst(b);

	if (left->span.after != right->span.after)
		return left->span.after < right->span.after ? -1 : 1;
	if (left->span.last != right->span.last)
		return left->span.last > right->span.last ? -1 : 1;
	return (left->removed < right->removed) - (left->removed > right->removed);
}

List *
flash_list_segments(const FlashImageId *id)
{
	List *files = list_files(id);
	List *chain = NIL;
	uint64 end = 0;
	ListCell *cell;

	list_sort(files, compare_files);
	foreach (cell, files)
	{
		FlashSegmentFile *file = lfirst(cell);

		if (file->span.after == end && file->span.last > end)
		{
			chain = lappend(chain, file);
			end = file->span.last;
		}
	}
	return chain;
}

/*
 * Removes a file and frees its disk space, even if an idle backend still has it mapped.  Such a
 * backend will not use the contents again.  The file's size is kept, because reading a mapping past
 * the end of its file would raise SIGBUS.
 */
static void
remove_file(const char *path)
{
	int file = OpenTransientFile(path, O_WRONLY | PG_BINARY);
	struct stat status;

	unlink(path);
	if (file < 0)
		return;
	if (fstat(file, &status) == 0)
		(void) fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
						 (off_t) TYPEALIGN64(status.st_blksize, status.st_size));
	CloseTransientFile(file);
}

/* 'is_unused' says that no one can search this build any more. */
static void
remove_image(const FlashImageId *id, bool is_unused)
{
	ListCell *cell;

	foreach (cell, list_files(id))
	{
		const FlashSegmentFile *file = lfirst(cell);

		if (is_unused)
			remove_file(file->path);
		else
			unlink(file->path);
	}
	rmdir(flash_image_directory(id));
}

/*
 * TRUNCATE or a change of dimensions starts a new build in the same relation file, so the cleanup
 * worker cannot tell that the old image is obsolete.  A scan from before the change may still be
 * running, so the files are only unlinked, and keep their contents.
 */
static void
remove_earlier_builds(const FlashImageId *id)
{
	ListCell *cell;

	foreach (cell, list_images())
	{
		FlashImageId *other = lfirst(cell);

		if (memcmp(other, id, offsetof(FlashImageId, build_id)) == 0 &&
			other->build_id != id->build_id)
			remove_image(other, false);
	}
}

int
flash_create_segment_file(const FlashImageId *id, char path[FLASH_MAX_PATH])
{
	char *directory = flash_image_directory(id);

	if (!flash_make_directory())
		return -1;
	if (MakePGDirectory(directory) == 0)
		remove_earlier_builds(id);
	else if (errno != EEXIST)
		return -1;

	snprintf(path, FLASH_MAX_PATH, "%s/draft.%d", directory, MyProcPid);
	return OpenTransientFile(path, O_RDWR | O_CREAT | O_TRUNC | PG_BINARY);
}

bool
flash_publish_segment(const FlashImageId *id, const FlashSegmentFile *finished)
{
	List *older = list_files(id);
	FlashSpan span = finished->span;
	ListCell *cell;

	/* The random suffix ensures that a name is never reused for other contents. */
	char *path = psprintf("%s/" SEGMENT_NAME ".%" PRIx64, flash_image_directory(id), span.after,
						  span.last, finished->removed, pg_prng_uint64(&pg_global_prng_state));

	if (rename(finished->path, path) != 0)
		return false;

	foreach (cell, older)
	{
		FlashSegmentFile *file = lfirst(cell);

		if (file->span.after < span.last && file->span.last > span.after)
			unlink(file->path);
	}
	pg_atomic_fetch_add_u32(&flash_image_counters(id)->generation, 1);
	return true;
}

/* A dropped relation's file is emptied at once, and removed at the next checkpoint. */
static bool
index_is_gone(const FlashImageId *id)
{
	struct stat status;

	if (stat(flash_relation_path(id->tablespace, id->database, id->file_number, id->backend),
			 &status) != 0)
		return errno == ENOENT;
	return status.st_size == 0;
}

static uint64
image_size(const FlashImageId *id)
{
	uint64 size = 0;
	ListCell *cell;
	struct stat status;

	foreach (cell, list_files(id))
		if (stat(((FlashSegmentFile *) lfirst(cell))->path, &status) == 0)
			size += status.st_size;
	return size;
}

static uint64
total_size(void)
{
	uint64 total = 0;
	ListCell *cell;

	foreach (cell, list_images())
		total += image_size(lfirst(cell));
	return total;
}

/*
 * The total size of the images of a backend's temporary indexes.  Those of dropped indexes are
 * removed first, without waiting for the cleanup worker.
 */
static uint64
temporary_size(int32 backend)
{
	uint64 total = 0;
	ListCell *cell;

	foreach (cell, list_images())
	{
		const FlashImageId *id = lfirst(cell);

		if (id->backend != backend)
			continue;
		if (index_is_gone(id))
			remove_image(id, true);
		total += image_size(id);
	}
	return total;
}

static uint64
remaining(uint64 amount, uint64 taken)
{
	return amount > taken ? amount - taken : 0;
}

static void
apply_limit(FlashRoom *room, FlashSpaceLimit limit, uint64 bytes)
{
	if (bytes < room->bytes)
		*room = (FlashRoom){bytes, limit};
}

FlashRoom
flash_image_room(const FlashImageId *id)
{
	FlashRoom room = {0, FLASH_LIMIT_DISK};
	struct statvfs disk;

	/* An image is never worth a failure to write WAL, which may be on the same file system. */
	if (statvfs(flash_directory(), &disk) == 0)
		room.bytes = remaining((uint64) disk.f_bavail * disk.f_frsize, max_wal_size_mb * MEGABYTE);
	if (id->backend >= 0 && temp_file_limit >= 0)
		apply_limit(&room, FLASH_LIMIT_TEMPORARY,
					remaining(temp_file_limit * KILOBYTE, temporary_size(id->backend)));
	if (flash_max_image_size >= 0)
		apply_limit(&room, FLASH_LIMIT_DISK,
					remaining(flash_max_image_size * MEGABYTE, total_size()));
	return room;
}

bool
flash_remove_dropped_images(void)
{
	bool any_left = false;
	ListCell *cell;

	foreach (cell, list_images())
	{
		if (index_is_gone(lfirst(cell)))
			remove_image(lfirst(cell), true);
		else
			any_left = true;
	}
	return any_left;
}
