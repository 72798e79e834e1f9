/*
 * store.c
 *	  Names, lists, creates and renames the files of images.
 *
 * Base backups and pg_rewind skip every file and directory whose name begins with "pgsql_tmp".  All
 * names have that prefix, except those of a permanent index's current files.  A path that is too
 * long for a tar archive would make a base backup fail, so such a file has the prefix too.
 */
#include "postgres.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_utils.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/segments/store.h"

#define SKIPPED PG_TEMP_FILE_PREFIX "_"
#define IMAGE_NAME "%u.%u.%u.%d"

/* The build id, the span, the count of removed records, and the time of creation. */
#define FILE_NAME "%" PRIx64 ".%" PRIu64 "-%" PRIu64 ".%" PRIu64 ".%" PRIx64

/* The server's nonce, a number, and the writer's process id. */
#define DRAFT_NAME SKIPPED "%" PRIx64 ".%u.draft.%d"

#define MAX_TAR_PATH 99

/* The empty directory of an image may be removed just after we have made it. */
#define CREATE_ATTEMPTS 3

static const char *const extensions[] = {
	[FLASH_FILE_SEGMENT] = "segment", [FLASH_FILE_DELETIONS] = "deletions",
	[FLASH_FILE_DRAFT] = "draft",	  [FLASH_FILE_REPLACED] = "replaced",
	[FLASH_FILE_UNUSED] = "unused",
};

FlashImageId
flash_image_id(Relation index, const FlashMeta *meta)
{
	FlashImageId id = {.backend = index->rd_backend,
					   .is_permanent = RelationIsPermanent(index),
					   .build_id = meta->build_id};

	flash_relation_file(index, &id.tablespace, &id.database, &id.file_number);
	return id;
}

FlashCounters *
flash_image_counters(const FlashImageId *id)
{
	uint32 hash = hash_bytes((const unsigned char *) id, offsetof(FlashImageId, build_id));

	return &flash_shared()->counters[hash % FLASH_COUNTER_SETS];
}

void
flash_announce_change(const FlashImageId *id)
{
	pg_atomic_fetch_add_u32(&flash_image_counters(id)->generation, 1);
}

char *
flash_image_directory(const FlashImageId *id)
{
	return psprintf(FLASH_STORE_DIRECTORY "/%s" IMAGE_NAME, id->is_permanent ? "" : SKIPPED,
					id->tablespace, id->database, id->file_number, id->backend);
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

List *
flash_list_images(void)
{
	List *images = NIL;
	ListCell *cell;

	foreach (cell, list_directory(FLASH_STORE_DIRECTORY))
	{
		const char *name = lfirst(cell);
		FlashImageId *id = palloc0(sizeof(FlashImageId));

		id->is_permanent = strncmp(name, SKIPPED, strlen(SKIPPED)) != 0;
		if (sscanf(id->is_permanent ? name : name + strlen(SKIPPED), IMAGE_NAME, &id->tablespace,
				   &id->database, &id->file_number, &id->backend) == 4)
			images = lappend(images, id);
	}
	return images;
}

static char *
file_name(const char *directory, const FlashImageFile *file, FlashFileKind kind, Oid index)
{
	bool is_current = kind == FLASH_FILE_SEGMENT || kind == FLASH_FILE_DELETIONS;
	char *name = psprintf(FILE_NAME ".%s", file->build_id, file->span.after, file->span.last,
						  file->removed, file->created, extensions[kind]);

	if (is_current && strlen(directory) + strlen("/") + strlen(name) <= MAX_TAR_PATH)
		return name;
	return psprintf(SKIPPED "%u.%s", is_current ? InvalidOid : index, name);
}

char *
flash_file_path(const FlashImageId *id, const FlashImageFile *segment, FlashFileKind kind,
				Oid index)
{
	char *directory = flash_image_directory(id);

	return psprintf("%s/%s", directory, file_name(directory, segment, kind, index));
}

static bool
is_running_draft(const char *name)
{
	uint64 nonce;
	uint32 number;
	int process;

	return sscanf(name, DRAFT_NAME, &nonce, &number, &process) == 3 &&
		   nonce == flash_shared()->nonce;
}

/* A name is of a kind only if it is exactly what file_name() gives. */
static FlashImageFile
parse_name(const char *directory, const char *name)
{
	FlashImageFile file = {0};
	int prefix = 0;

	if (is_running_draft(name))
		return (FlashImageFile){FLASH_FILE_DRAFT};
	if (sscanf(name, SKIPPED "%u.%n", &file.index, &prefix) != 1)
		prefix = 0;
	if (sscanf(name + prefix, FILE_NAME, &file.build_id, &file.span.after, &file.span.last,
			   &file.removed, &file.created) == 5)
		for (; file.kind < FLASH_FILE_OTHER; file.kind++)
			if (strcmp(name, file_name(directory, &file, file.kind, file.index)) == 0)
				return file;
	return (FlashImageFile){FLASH_FILE_OTHER};
}

List *
flash_list_files(const FlashImageId *id)
{
	char *directory = flash_image_directory(id);
	List *files = NIL;
	ListCell *cell;

	foreach (cell, list_directory(directory))
	{
		FlashImageFile *file = palloc(sizeof(FlashImageFile));

		*file = parse_name(directory, lfirst(cell));
		snprintf(file->path, FLASH_MAX_PATH, "%s/%s", directory, (char *) lfirst(cell));
		files = lappend(files, file);
	}
	return files;
}

/* Orders files by the start of their span, then the longest first, then the newest first. */
static int
compare_files(const ListCell *a, const ListCell *b)
{
	const FlashImageFile *left = lfirst(a);
	const FlashImageFile *right = lfirst(b);

	if (left->span.after != right->span.after)
		return left->span.after < right->span.after ? -1 : 1;
	if (left->span.last != right->span.last)
		return left->span.last > right->span.last ? -1 : 1;
	return (left->created < right->created) - (left->created > right->created);
}

List *
flash_choose_segments(const FlashImageId *id, List *files)
{
	List *chain = NIL;
	uint64 end = 0;
	ListCell *cell;

	list_sort(files, compare_files);
	foreach (cell, files)
	{
		FlashImageFile *file = lfirst(cell);

		if (file->kind == FLASH_FILE_SEGMENT && file->build_id == id->build_id &&
			file->span.after == end && file->span.last > end)
		{
			chain = lappend(chain, file);
			end = file->span.last;
		}
	}
	return chain;
}

FlashImageFile *
flash_choose_deletions(const FlashImageFile *segment, List *files)
{
	FlashImageFile *latest = NULL;
	ListCell *cell;

	foreach (cell, files)
	{
		FlashImageFile *file = lfirst(cell);

		if (file->kind == FLASH_FILE_DELETIONS && file->build_id == segment->build_id &&
			file->created == segment->created && file->span.after == segment->span.after &&
			file->span.last == segment->span.last &&
			file->removed > (latest ? latest : segment)->removed)
			latest = file;
	}
	return latest;
}

/* A dropped relation's file is emptied at once, and removed at the next checkpoint. */
bool
flash_index_is_gone(const FlashImageId *id)
{
	struct stat status;

	if (stat(flash_relation_path(id->tablespace, id->database, id->file_number, id->backend),
			 &status) != 0)
		return errno == ENOENT;
	return status.st_size == 0;
}

FlashImageFile
flash_new_segment_file(const FlashMeta *meta, FlashSpan span)
{
	return (FlashImageFile){FLASH_FILE_SEGMENT, .build_id = meta->build_id, .span = span,
							.removed = meta->removed, .created = GetCurrentTimestamp()};
}

/* A failure costs at most the time to build a file again, so it is only logged. */
static void
sync_directory(const char *path)
{
	(void) fsync_fname_ext(path, true, false, DEBUG1);
}

void
flash_sync_directory(const FlashImageId *id)
{
	if (id->backend < 0)
		sync_directory(flash_image_directory(id));
}

static bool
make_directory(const char *path, const char *parent)
{
	if (MakePGDirectory(path) != 0)
		return errno == EEXIST;
	sync_directory(parent);
	return true;
}

int
flash_create_draft(const FlashImageId *id, FlashImageFile *file)
{
	static uint32 drafts;
	char *directory = flash_image_directory(id);
	int descriptor = -1;

	snprintf(file->path, FLASH_MAX_PATH, "%s/" DRAFT_NAME, directory, flash_shared()->nonce,
			 drafts++, MyProcPid);
	for (int attempt = 0; attempt < CREATE_ATTEMPTS && descriptor < 0; attempt++)
		if (make_directory(FLASH_STORE_DIRECTORY, ".") &&
			make_directory(directory, FLASH_STORE_DIRECTORY))
			descriptor = OpenTransientFile(file->path, O_RDWR | O_CREAT | O_TRUNC | PG_BINARY);
	return descriptor;
}

static bool
rename_file(const FlashImageId *id, FlashImageFile *file, FlashFileKind kind, Oid index)
{
	char *path = flash_file_path(id, file, kind, index);

	if (rename(file->path, path) != 0)
		return false;
	strlcpy(file->path, path, FLASH_MAX_PATH);
	file->kind = kind;
	file->index = index;
	return true;
}

bool
flash_rename_draft(const FlashImageId *id, FlashImageFile *file, int descriptor)
{
	if ((id->is_permanent && pg_fsync(descriptor) != 0) ||
		!rename_file(id, file, file->kind, InvalidOid))
		return false;
	flash_sync_directory(id);
	return true;
}

bool
flash_retire_file(const FlashImageId *id, FlashImageFile *file, FlashFileKind kind, Oid index)
{
	/* A new name may need space that the disk does not have. */
	if ((file->kind == FLASH_FILE_SEGMENT || file->kind == FLASH_FILE_REPLACED) &&
		rename_file(id, file, kind, index))
		return true;
	return unlink(file->path) == 0;
}

void
flash_discard_file(const FlashImageId *id, FlashImageFile *file, Oid index, const char *fault)
{
	char *path = pstrdup(file->path);

	if (!flash_retire_file(id, file, FLASH_FILE_UNUSED, index))
		return;

	/* The file must not come back, because the index may later look as if it described it. */
	flash_sync_directory(id);
	flash_announce_change(id);
	ereport(LOG, errmsg("discarded file \"%s\" of a flash index", path),
			errdetail_internal("%s", fault));
}
