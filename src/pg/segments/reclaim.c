/*
 * reclaim.c
 *	  Frees the space of retired files, and of the images of dropped indexes.
 *
 * Removing a file frees nothing while an idle backend has it mapped, so a hole is punched in it.
 * That must wait for the searches that are reading it.  Each of those holds a lock on the index, so
 * it is enough to wait for the transactions that hold one once no search can begin to use the file.
 * This is how DROP INDEX CONCURRENTLY waits, and it costs searches nothing.
 *
 * A long transaction would thus hold back every file that is retired while it lasts.  So a file
 * that no backend has mapped is removed without waiting.  It gets no hole, which makes that safe.
 */
#include "postgres.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "access/xlog.h"
#include "storage/fd.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "pg/common/settings.h"
#include "pg/segments/mapping.h"
#include "pg/segments/reclaim.h"

#define KILOBYTE ((uint64) 1 << 10)
#define MEGABYTE ((uint64) 1 << 20)

/* A replaced segment is kept this long after it was last needed; see FlashContinuation. */
#define CONTINUATION_SECONDS 60

/* An unused file, and the transactions that may still be reading it. */
typedef struct Wait
{
	char path[FLASH_MAX_PATH];
	int count;
	VirtualTransactionId readers[FLEXIBLE_ARRAY_MEMBER];
} Wait;

/* The Waits that the previous pass of this process has left, and their memory. */
static List *waits;
static MemoryContext waits_context;

typedef struct Pass
{
	bool is_urgent; /* space is short, so no file is kept for continued searches */
	List *waits;
	MemoryContext waits_context;
} Pass;

/* The file keeps its size, because reading a mapping past the end of its file raises SIGBUS. */
static void
free_file(const FlashImageFile *file)
{
	int descriptor = OpenTransientFile(file->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | PG_BINARY);
	struct stat status;

	flash_unmark_verified(file);
	unlink(file->path);
	if (descriptor < 0)
		return;

	/* Someone may have made a copy of the data directory from hard links. */
	if (fstat(descriptor, &status) == 0 && status.st_nlink == 0)
		(void) fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
						 (off_t) TYPEALIGN64(status.st_blksize, status.st_size));
	CloseTransientFile(descriptor);
}

/* Each mapping holds a shared lock on its file, except on overlayfs, which releases it early. */
static bool
may_be_mapped(const FlashImageFile *file)
{
	int descriptor = OpenTransientFile(file->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | PG_BINARY);
	struct statfs disk;
	bool result;

	if (descriptor < 0)
		return true;
	result = fstatfs(descriptor, &disk) != 0 || disk.f_type == OVERLAYFS_SUPER_MAGIC ||
			 flock(descriptor, LOCK_EX | LOCK_NB) != 0;
	CloseTransientFile(descriptor);
	return result;
}

static const Wait *
find_wait(const char *path)
{
	ListCell *cell;

	foreach (cell, waits)
		if (strcmp(((Wait *) lfirst(cell))->path, path) == 0)
			return lfirst(cell);
	return NULL;
}

static bool
is_awaited(const Wait *wait, VirtualTransactionId transaction)
{
	for (int i = 0; i < wait->count; i++)
		if (VirtualTransactionIdEquals(wait->readers[i], transaction))
			return true;
	return false;
}

/* Whether a transaction has held its lock ever since this process first saw the unused file. */
static bool
has_readers(Pass *pass, const FlashImageId *id, const FlashImageFile *file)
{
	const Wait *earlier = find_wait(file->path);
	VirtualTransactionId *holders;
	MemoryContext caller;
	LOCKTAG index;
	Wait *wait;
	int count;

	/* The process that renamed the file may not have got to this yet. */
	if (earlier == NULL)
		flash_announce_change(id);
	SET_LOCKTAG_RELATION(index, id->database, file->index);
	holders = GetLockConflicts(&index, AccessExclusiveLock, &count);

	caller = MemoryContextSwitchTo(pass->waits_context);
	wait = palloc0(offsetof(Wait, readers) + count * sizeof(VirtualTransactionId));
	pass->waits = lappend(pass->waits, wait);
	MemoryContextSwitchTo(caller);

	strlcpy(wait->path, file->path, FLASH_MAX_PATH);
	for (int i = 0; i < count; i++)
		if (!VirtualTransactionIdIsRecoveredPreparedXact(holders[i]) &&
			(earlier == NULL || is_awaited(earlier, holders[i])))
			wait->readers[wait->count++] = holders[i];
	return wait->count > 0 || flash_is_being_searched(file->created);
}

/* Renaming the file has set its time of change, and each continued search sets it again. */
static bool
may_be_continued(const FlashImageFile *file)
{
	struct stat status;

	return stat(file->path, &status) == 0 &&
		   labs(time(NULL) - status.st_ctime) < CONTINUATION_SECONDS;
}

/* Returns whether the image's directory is left. */
static bool
reclaim_image(Pass *pass, const FlashImageId *id)
{
	/* List the files first, so that none belongs to a build that has begun since the test. */
	List *files = flash_list_files(id);
	bool is_gone = flash_index_is_gone(id);
	int left = list_length(files);
	ListCell *cell;

	foreach (cell, files)
	{
		FlashImageFile *file = lfirst(cell);

		if (file->kind == FLASH_FILE_REPLACED && (pass->is_urgent || !may_be_continued(file)))
			(void) flash_retire_file(id, file, FLASH_FILE_UNUSED, file->index);

		if (is_gone || (file->kind == FLASH_FILE_UNUSED && !has_readers(pass, id, file)))
			free_file(file);
		else if (file->kind == FLASH_FILE_OTHER ||
				 (file->kind == FLASH_FILE_UNUSED && !may_be_mapped(file)))
			unlink(file->path);
		else
			continue;
		left--;
	}
	return left > 0 || rmdir(flash_image_directory(id)) != 0;
}

static bool
reclaim(bool is_urgent)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash reclaim", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Pass pass = {is_urgent, NIL,
				 AllocSetContextCreate(context, "flash unused files", ALLOCSET_SMALL_SIZES)};
	bool any_left = false;
	ListCell *cell;

	foreach (cell, flash_list_images())
		any_left |= reclaim_image(&pass, lfirst(cell));

	if (waits_context != NULL)
		MemoryContextDelete(waits_context);
	waits = pass.waits;
	waits_context = pass.waits_context;
	MemoryContextSetParent(waits_context, TopMemoryContext);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return any_left;
}

bool
flash_reclaim_space(void)
{
	return reclaim(false);
}

uint64
flash_image_disk_size(const FlashImageId *id)
{
	uint64 size = 0;
	ListCell *cell;
	struct stat status;

	foreach (cell, flash_list_files(id))
		if (stat(((FlashImageFile *) lfirst(cell))->path, &status) == 0)
			size += status.st_size;
	return size;
}

uint64
flash_total_disk_size(void)
{
	uint64 total = 0;
	ListCell *cell;

	foreach (cell, flash_list_images())
		total += flash_image_disk_size(lfirst(cell));
	return total;
}

/* The total size of the images of a backend's temporary indexes. */
static uint64
temporary_size(int32 backend)
{
	uint64 total = 0;
	ListCell *cell;

	foreach (cell, flash_list_images())
		if (((FlashImageId *) lfirst(cell))->backend == backend)
			total += flash_image_disk_size(lfirst(cell));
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

static FlashRoom
measure_room(const FlashImageId *id)
{
	FlashRoom room = {0, FLASH_LIMIT_DISK};
	struct statvfs disk;

	/* An image is never worth a failure to write WAL, which may be on the same file system. */
	if (statvfs(FLASH_STORE_DIRECTORY, &disk) == 0)
		room.bytes = remaining((uint64) disk.f_bavail * disk.f_frsize, max_wal_size_mb * MEGABYTE);
	if (id->backend >= 0 && temp_file_limit >= 0)
		apply_limit(&room, FLASH_LIMIT_TEMPORARY,
					remaining(temp_file_limit * KILOBYTE, temporary_size(id->backend)));
	if (flash_max_image_size >= 0)
		apply_limit(&room, FLASH_LIMIT_DISK,
					remaining(flash_max_image_size * MEGABYTE, flash_total_disk_size()));
	return room;
}

FlashRoom
flash_image_room(const FlashImageId *id, uint64 wanted)
{
	FlashRoom room = measure_room(id);

	if (room.bytes >= wanted)
		return room;
	(void) reclaim(true);
	return measure_room(id);
}
